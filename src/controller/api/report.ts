import type { Call } from '../../client/api.ts'
import { type Kind, resourceName } from '../../resource/kind.ts'
import { type AnyObject, formatKey, type ObjectKey } from '../../resource/object.ts'

/** Identifies an object by its kind, namespace and name. */
export interface ObjectId extends ObjectKey {
  readonly kind: Kind
}

export function targetId({ kind, namespace, name = '' }: Call): ObjectId {
  return { kind, namespace, name }
}

/** Identifies an object in sets and in a parent's record, where it is a stored format. */
export function childId(kind: Kind, key: ObjectKey): string {
  return `${resourceName(kind)}/${formatKey(key)}`
}

/** Names an object in a message. */
export function describe(kind: Kind, key: ObjectKey): string {
  return `${kind.kind} "${formatKey(key)}"`
}

/** One reason why an object was queued. */
export interface Trigger {
  /** `requested` is the end of a pause, or a new value of the annotation `setpoint.dev/reconcile-at`. */
  readonly cause:
    'requested' | 'start' | 'created' | 'changed' | 'deleted' | 'retry' | 'requeue' | 'resync' | 'external' | 'served'
  /** What was created, changed or deleted, if not the object itself. */
  readonly object?: ObjectId
  /** The controller or watcher of this operator that made the change, if it wrote the object's status. */
  readonly by?: string
  /** How many such writes in a row have led to this one, itself included. @internal */
  readonly round?: number
  /** Paths of the fields that changed. */
  readonly fields?: readonly string[]
  /** More fields changed than `fields` lists. */
  readonly hasMoreFields?: true
  /** How many changes to further objects came after this one, and found the list of triggers full. */
  readonly omitted?: number
  /** The object belongs to another replica's slot, so it is none of this parent's children. @internal */
  readonly isUncached?: boolean
}

/** Whether someone other than the operator changed the object itself. */
export function isEdit({ cause, object, by }: Trigger): boolean {
  return cause === 'changed' && !object && !by
}

/** One write that a reconcile sent. `onReconcile` gets it with the values of Secrets masked, in objects of any kind. */
export interface WriteRecord extends ObjectId {
  readonly verb: Exclude<Call['verb'], 'get'>
  readonly subresource?: string
  readonly before?: AnyObject
  /** Absent after a delete or a failure. */
  readonly after?: AnyObject
  readonly error?: string
  /** The field manager whose change this write undid, or `unknown` if the server recorded none. */
  readonly reverted?: string
  /** It went to a system outside the cluster. `kind.kind` is the external's name, and the objects hold only a name and a `spec`. */
  readonly external?: true
}

/** One exec, read of a log or port-forward. It holds no arguments, input or output, since any may be secret. */
export interface StreamRecord extends ObjectKey {
  readonly subresource: 'exec' | 'log' | 'portforward'
  /** The first word of a command. */
  readonly program?: string
  readonly exitCode?: number
  readonly error?: string
}

/** A child that is written again and again, or that the server does not store as it is applied. */
export interface Fight {
  readonly child: ObjectId
  /** Someone `changed` or `deleted` the child, admission `rewrote` it, or the handler's own body is `unstable`. */
  readonly cause: 'changed' | 'deleted' | 'rewrote' | 'unstable'
  /** The other side: a field manager, `<operator>/<controller>`, `admission`, or `unknown` if the server recorded none. */
  readonly against: string
  /** The paths of the fields. There are none for a child that keeps being deleted. */
  readonly fields: readonly string[]
  /** How many times the child has been written in this fight. */
  readonly rounds: number
  readonly message: string
  /** How to end it. */
  readonly remedy: string
}

/** What one run of a handler did, and why. */
export interface ReconcileReport {
  readonly controller: string
  readonly object: ObjectId
  readonly uid: string
  readonly handler: 'reconcile' | 'finalize' | 'add' | 'update' | 'delete' | 'sync' | 'leave' | 'gone'
  readonly triggers: readonly Trigger[]
  readonly writes: readonly WriteRecord[]
  /** What it did inside pods. Absent if nothing. */
  readonly streams?: readonly StreamRecord[]
  /** Children that were already as described. */
  readonly skipped: readonly ObjectId[]
  /** The fights over children in which it wrote. */
  readonly fights: readonly Fight[]
  /** When it started, in milliseconds since 1970. */
  readonly startedAt: number
  /** How long it took, in milliseconds. */
  readonly duration: number
  /** `waiting` is a reconcile that ended early through no fault, as for a child that is still being deleted. */
  readonly result: 'success' | 'requeue' | 'waiting' | 'error' | 'stalled'
  /** Why it failed or waits. */
  readonly message?: string
  /** Failures in a row, this one included. */
  readonly failures: number
  /** Milliseconds until the next run, if one is planned. */
  readonly nextIn?: number
}
