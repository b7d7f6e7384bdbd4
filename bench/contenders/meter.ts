/** The measuring that every contender carries, so that all are timed at the same points by the same code. */
import { peakRss } from './peak-rss.ts'
import { EDIT, type Message, now, type Stage, type Task, type Usage } from './protocol.ts'

export interface Seen {
  readonly metadata: { readonly name: string; readonly annotations?: Readonly<Record<string, string>> }
}

export const task = JSON.parse(process.env.BENCH_TASK ?? '{}') as Task

const edits = new Set<string>()
let [handled, writes] = [0, 0]

function send(message: Message): void {
  process.send?.(message)
}

function usage(): Usage {
  const { user, system } = process.cpuUsage()
  return { at: now(), cpu: (user + system) / 1000, peakRss: peakRss(process.pid), writes }
}

export function reach(stage: Stage): void {
  send({ type: stage, usage: usage() })
}

/** Call first thing in the handler. Returns how many calls there have been. */
export function saw({ metadata }: Seen): number {
  const edit = metadata.annotations?.[EDIT]
  if (edit && !edits.has(edit)) {
    edits.add(edit)
    send({ type: 'edit', edit, at: now() })
  }
  if (++handled === task.count) reach('handled')
  return handled
}

export function wrote(): void {
  if (++writes === task.count) reach('written')
}

async function retained(): Promise<number> {
  const [v8, vm] = [await import('node:v8'), await import('node:vm')]
  v8.setFlagsFromString('--expose-gc')
  const collect = vm.runInNewContext('gc') as () => void
  for (let i = 0; i < 3; i++) await new Promise((resolve) => setTimeout(resolve, 20)).then(() => collect())
  const { heapUsed, arrayBuffers } = process.memoryUsage()
  return (heapUsed + arrayBuffers) / 2 ** 20
}

process.on('message', (question) => {
  if (question === 'usage') send({ type: 'usage', usage: usage() })
  else void retained().then((mib) => send({ type: 'heap', retained: mib }))
})
process.on('disconnect', () => process.exit())
