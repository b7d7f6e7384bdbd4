/**
 * Results go to stdout, and everything else to stderr, so that a pipe gets only results.
 * Node decides whether a stream gets colour, and only such a stream gets redrawn lines.
 */
import { styleText } from 'node:util'

export { shellExport, shellProgram, shellWord } from '../project/shell.ts'

type TextStyle = 'bold' | 'dim' | 'red' | 'green' | 'yellow' | 'cyan'

const CLEAR_LINE = '\r\x1b[K'
let statusShown = false

/** Styles text that is bound for `stream`. */
export function paint(style: TextStyle, text: string, stream: NodeJS.WriteStream = process.stdout): string {
  return styleText(style, text, { stream })
}

function clearStatus(): void {
  if (statusShown) process.stderr.write(CLEAR_LINE)
  statusShown = false
}

/** Writes a line of the command's result. */
export function print(line: string = ''): void {
  clearStatus()
  process.stdout.write(`${line}\n`)
}

/** Writes a line for the person watching. */
export function note(line: string = ''): void {
  clearStatus()
  process.stderr.write(`${line}\n`)
}

export function warn(message: string): void {
  note(`${paint('yellow', 'warning:', process.stderr)} ${message}`)
}

/**
 * Says what is going on while `work` runs. It may report details as often as it likes:
 * a terminal shows the latest in place, and a pipe gets at most one line every five seconds.
 */
export async function progress<T>(label: string, work: (update: (detail: string) => void) => Promise<T>): Promise<T> {
  const plain = !process.stderr.isTTY || !process.stderr.hasColors()
  const started = performance.now()
  let detail = ''
  const show = (): void => {
    const line = `${label}... ${detail && `${detail} `}(${Math.round((performance.now() - started) / 1000)}s)`
    if (plain) return note(line)
    process.stderr.write(CLEAR_LINE + line.slice(0, (process.stderr.columns || 80) - 1))
    statusShown = true
  }
  if (plain) note(`${label}...`)
  else show()
  const timer = setInterval(show, plain ? 5000 : 250)
  try {
    return await work((text) => void (detail = text))
  } finally {
    clearInterval(timer)
    clearStatus()
  }
}

const closed = new AbortController()

/** A reader such as `head` may leave early. Later output is dropped, and the command still finishes its work. */
export function surviveClosedPipes(): void {
  for (const stream of [process.stdout, process.stderr])
    stream.on('error', (error: NodeJS.ErrnoException) => {
      // EIO is a terminal that was closed.
      if (error.code !== 'EPIPE' && error.code !== 'EIO') throw error
      closed.abort()
    })
}

/**
 * For a command that runs until told to stop: fires on Ctrl-C, SIGTERM, SIGHUP or a closed pipe.
 * A later signal ends the process at once.
 */
export function interruption(): AbortSignal {
  const stop = new AbortController()
  let firstAt = Infinity
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const)
    process.on(signal, () => {
      // Under npm one Ctrl-C arrives several times: from the terminal, and from each parent.
      if (performance.now() - firstAt > 1000) process.exit(130)
      firstAt = Math.min(firstAt, performance.now())
      stop.abort()
    })
  closed.signal.addEventListener('abort', () => stop.abort())
  return stop.signal
}
