/** What the harness and a contender tell each other. Times are milliseconds on the machine's monotonic clock. */

/** Given as JSON in the environment variable `BENCH_TASK`. */
export interface Task {
  readonly namespace: string
  /** How many objects are there. */
  readonly count: number
  /** Write this number to the status of each. */
  readonly stamp?: number
  /** Work for ever: wait this long on each object, then write its status. */
  readonly wait?: number
}

/** `cached`: all objects are in memory. `handled`: the handler has seen each. `written`: each has its stamp. */
export type Stage = 'cached' | 'handled' | 'written'

/** A process's totals so far. */
export interface Usage {
  readonly at: number
  /** Milliseconds, user and system, over all threads. */
  readonly cpu: number
  /** MiB. */
  readonly peakRss: number
  readonly writes: number
}

export type Message =
  | { readonly type: Stage | 'usage'; readonly usage: Usage }
  | { readonly type: 'edit'; readonly edit: string; readonly at: number }
  | { readonly type: 'heap'; readonly retained: number }

export const GADGETS = { group: 'bench.setpoint.dev', version: 'v1', kind: 'Gadget', plural: 'gadgets' } as const
export const EDIT = 'bench.setpoint.dev/edit'
export const CONCURRENCY = 16

export function now(): number {
  return Number(process.hrtime.bigint()) / 1e6
}
