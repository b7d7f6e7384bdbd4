/** What the server sends to the page. It imports nothing, since both compile it. Times are milliseconds since 1970. */

/** In the order of the list: what needs attention comes first. */
export const STATES = [
  'failing',
  'stalled',
  'running',
  'waiting',
  'deleting',
  'not ready',
  'pending',
  'ready',
  'elsewhere',
] as const

export type State = (typeof STATES)[number]

/** One object of one controller or watcher. */
export interface ControllerKey {
  readonly controller: string
  /** `namespace/name`, or `name`. */
  readonly key: string
}

export interface Flag {
  readonly name: 'hot loop' | 'fight'
  readonly text: string
  readonly remedy: string
}

export interface Row extends ControllerKey {
  readonly kind: string
  /** `gone` only in an object's own view. */
  readonly state: State | 'gone'
  readonly message?: string
  readonly flags: readonly Flag[]
  readonly runs: number
  readonly lastAt?: number
  readonly nextAt?: number
}

export interface Queue {
  readonly name: string
  readonly depth: number
  readonly running: number
  readonly workers: number
}

export interface Watch {
  readonly resource: string
  /** Its namespace and selectors. */
  readonly scope: string
  readonly objects: number
  readonly health: 'live' | 'listing' | 'down' | 'not served'
  readonly problem?: string
}

export interface Lease {
  readonly name: string
  readonly holder?: string
  readonly mine: boolean
}

export interface PageData {
  readonly operator: string
  readonly now: number
  readonly problems: readonly string[]
}

export interface Overview extends PageData {
  /** One page of the matches. */
  readonly rows: readonly Row[]
  readonly offset: number
  readonly pageSize: number
  readonly matches: number
  readonly total: number
  /** Of what the search finds, before the choice of a state. */
  readonly counts: Readonly<Partial<Record<State | 'flagged', number>>>
  readonly queues: readonly Queue[]
  readonly watches: readonly Watch[]
  readonly leases: readonly Lease[]
}

export interface Named {
  readonly kind: string
  /** With its namespace, where that is not the parent's. */
  readonly name: string
}

export interface Branch {
  readonly children: readonly Child[]
  /** Children left out. */
  readonly more: number
}

export interface Child extends Named, Branch {
  readonly state: State
  readonly detail?: string
  /** The call that made it, or `used`. */
  readonly origin?: string
  /** Present if the child is itself reconciled. */
  readonly subject?: ControllerKey
}

/** One field that a write changed. A side is absent where the field was. */
export interface FieldChange {
  readonly path: string
  readonly before?: string
  readonly after?: string
}

export interface Write extends Named {
  readonly action: 'created' | 'updated' | 'reverted' | 'deleted' | 'opened' | 'failed'
  readonly subresource?: string
  /** The error, the manager whose change was undone, or why there is no diff. */
  readonly note?: string
  readonly changes: readonly FieldChange[]
  /** Changes left out. */
  readonly more: number
}

export interface Reason {
  readonly cause:
    'start' | 'created' | 'changed' | 'deleted' | 'retry' | 'requeue' | 'resync' | 'requested' | 'external' | 'served'
  readonly object?: Named
  readonly fields?: readonly string[]
}

/** Why a handler ran, and what it did. */
export interface Story {
  readonly handler: string
  readonly result: 'success' | 'requeue' | 'waiting' | 'error' | 'stalled'
  readonly message?: string
  readonly triggers: readonly Reason[]
  readonly writes: readonly Write[]
  readonly moreWrites: number
  readonly skipped: readonly Named[]
  readonly moreSkipped: number
}

export function isQuiet({ writes, message }: Story): boolean {
  return writes.length === 0 && message === undefined
}

export interface Timing {
  /** Counts the object's runs from 1. */
  readonly run: number
  /** Runs in a row with this same story. The other fields are those of the last. */
  readonly times: number
  readonly startedAt: number
  readonly duration: number
  readonly failures: number
  readonly nextIn?: number
}

export type TimelineEntry = Story & Timing

export interface ShownCondition {
  readonly type: string
  readonly status: string
  readonly reason: string
  readonly message: string
}

export interface Detail extends PageData, Branch {
  readonly row: Row
  readonly conditions: readonly ShownCondition[]
  readonly finalizers: readonly string[]
  /** Newest first. */
  readonly timeline: readonly TimelineEntry[]
}
