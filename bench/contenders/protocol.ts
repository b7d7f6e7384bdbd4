/** What the harness and a contender tell each other. Times are milliseconds on the machine's monotonic clock. */

/** Given as JSON in the environment variable `BENCH_TASK`. */
export interface Task {
  readonly namespace: string
  /** How many objects are there. */
  readonly count: number
  /** Write this number to the status of `writes` objects. */
  readonly stamp?: number
  readonly writes?: number
  /** Cache Deployments instead of Gadgets. */
  readonly deployments?: boolean
  /** Work for ever: wait this long on each object, then write its status. */
  readonly wait?: number
  /** Time the event loop, which costs a little CPU. */
  readonly stalls?: boolean
}

/** `cached`: all objects are in memory. `handled`: the handler has seen each. `half` and `written` count writes. */
export type Stage = 'cached' | 'handled' | 'half' | 'written'

/** A process's totals so far. */
export interface Usage {
  readonly at: number
  /** Milliseconds, user and system, over all threads. */
  readonly cpu: number
  /** MiB. */
  readonly peakRss: number
  /** The longest that the event loop was blocked. */
  readonly stall: number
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
