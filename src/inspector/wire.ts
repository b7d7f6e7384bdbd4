/** What the server sends to the page. It imports nothing, since both compile it. Times are milliseconds since 1970. */

/** In the order of the list: what needs attention comes first. */
export const STATES = [
  'failing',
  'stalled',
  'upgrade stuck',
  'running',
  'waiting',
  'deleting',
  'not ready',
  'upgrading',
  'upgrade queued',
  'paused',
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
  /** When it last happened. */
  readonly at: number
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
  /** If several controllers work on the object: each of them, this row's own included. */
  readonly controllers?: readonly Pick<Row, 'controller' | 'state'>[]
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

/** A paced upgrade that is under way. */
export interface Upgrade {
  readonly controller: string
  readonly concurrency: number
  readonly rolling: number
  readonly queued: number
  /** The key of the object that halts it. */
  readonly stuck?: string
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
  readonly upgrades: readonly Upgrade[]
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
  /** What sets it apart from a plain child of `apply`, such as `ensured` or `external, retained`. */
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
  /** It went to a system outside the cluster. */
  readonly external?: true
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
  /** The controller or watcher of this operator whose write of the object's status this was. */
  readonly by?: string
  readonly fields?: readonly string[]
  readonly hasMoreFields?: true
}

/** A `cause` answered something new, and an `effect` only followed from the runs before it. */
export type Role = 'cause' | 'effect'

/** Why a handler ran, and what it did. */
export interface Story {
  readonly handler: string
  readonly result: 'success' | 'requeue' | 'waiting' | 'error' | 'stalled'
  readonly message?: string
  readonly role?: Role
  /** Those that explain it come first. */
  readonly triggers: readonly Reason[]
  readonly moreTriggers: number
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

export interface Departure {
  /** When this replica saw the object go. */
  readonly at: number
  /** Otherwise it may only have left what this replica watches. */
  readonly isDeleted: boolean
}

export interface Detail extends PageData, Branch {
  readonly row: Row
  /** Of this object if it is gone, and otherwise of the last one that had its name. */
  readonly departure?: Departure
  readonly deletingSince?: number
  readonly conditions: readonly ShownCondition[]
  readonly moreConditions: number
  readonly finalizers: readonly string[]
  /** Newest first. */
  readonly timeline: readonly TimelineEntry[]
}

export interface Chart {
  /** The metric's name. */
  readonly name: string
  readonly title: string
  /** The author's help text, or the metric's name where the title is not that. */
  readonly help: string
  /** A rate is per second. */
  readonly shows: 'value' | 'rate' | 'mean'
  readonly times: readonly number[]
  /** Each has a point for each of `times`. */
  readonly lines: readonly { readonly label: string; readonly points: readonly (number | null)[] }[]
  /** Series left out. */
  readonly more: number
  readonly problem?: string
}

export interface Metrics extends PageData {
  readonly own: readonly Chart[]
  readonly moreOwn: number
  readonly engine: readonly Chart[]
}
