import type { Writable } from 'node:stream'
import { pino } from 'pino'
import { describeError, type Logger } from './logger.ts'
import { textLine, type LogRecord } from './text-line.ts'

export interface LoggerOptions {
  readonly level: 'debug' | 'info' | 'warn' | 'error' | 'silent'
  readonly format: 'json' | 'text'
  /** Default: standard error. */
  readonly stream?: Writable & { readonly isTTY?: boolean }
}

/** Node keeps in memory what a full pipe does not take. Past this many bytes, lines are dropped. */
const LONGEST_BACKLOG = 2 ** 20

function ignore(): void {}

/** Keeps a stream's errors, such as the EPIPE of a reader that has gone, from ending the process. */
export function ignoreErrors(stream: Writable): void {
  if (!stream.listeners('error').includes(ignore)) stream.on('error', ignore)
}

/** A logger that writes one line a call, holds nothing open, and drops lines that its stream cannot take. */
export function createLogger({ level, format, stream = process.stderr }: LoggerOptions): Logger {
  ignoreErrors(stream)
  const send = (json: string): void =>
    void stream.write(`${format === 'json' ? json.trimEnd() : textLine(JSON.parse(json) as LogRecord, stream)}\n`)
  let dropped = 0
  const write = (json: string): void => {
    if (stream.writableLength > LONGEST_BACKLOG) {
      dropped++
      return
    }
    if (dropped > 0) {
      const msg = `Dropped ${dropped} lines, because the log was not being read.`
      send(JSON.stringify({ level: 'warn', time: new Date().toISOString(), msg }))
      dropped = 0
    }
    send(json)
  }
  return pino(
    {
      level,
      base: null,
      timestamp: pino.stdTimeFunctions.isoTime,
      formatters: { level: (label) => ({ level: label }) },
      serializers: { err: describeError, error: describeError },
    },
    { write },
  )
}
