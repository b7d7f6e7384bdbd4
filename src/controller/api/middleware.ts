/** The seam around a reconcile. Setpoint's own watchers, reports and `operatorStates` use nothing else. */
import type { Interceptor } from '../../client/api.ts'
import type { StandardStatus } from '../../resource/conditions.ts'
import type { Kind } from '../../resource/kind.ts'
import type { AnyObject, Frozen } from '../../resource/object.ts'
import type { AnyContext, Health } from './context.ts'
import type { Fight, ObjectId, ReconcileReport, Trigger, WriteRecord } from './report.ts'

/** How a reconcile ended, and when the object is next due. */
export interface Result {
  /** `waiting` ended early through no fault. `skipped` did nothing, so status stays as it is and nothing is reported. */
  readonly outcome: ReconcileReport['result'] | 'skipped'
  /** For the conditions and the Event, in CamelCase. */
  readonly reason?: string
  readonly message?: string
  /** What was thrown. */
  readonly error?: unknown
  /** The next try will most likely succeed, so status and Events do not show this one. */
  readonly transient?: boolean
  /** The failure says nothing about readiness, so it is shown in the condition `RetryScheduled`, and `Ready` stays as it is. */
  readonly keepsReady?: boolean
  /** Milliseconds until the next run. Default: the backoff after `error` and `waiting`, and otherwise only on a change. */
  readonly requeueAfter?: number
  /** The time of the next run. With `requeueAfter`, the sooner of the two counts. */
  readonly requeueAt?: Date
}

/** What a handler returns: nothing, or the result of `requeueAfter` or `requeueAt`. It throws to be retried. */
export type Outcome = void | Result | Promise<void | Result>

/** The function that a reconcile runs, inside all its middleware. */
export interface Handler {
  readonly name: ReconcileReport['handler']
  run(object: AnyObject, context: AnyContext): Outcome
  /** Its success says nothing about readiness, so the conditions stay as they are. */
  readonly keepsStatus?: boolean
}

/** A write of status that says whether the object is ready. */
export interface StatusUpdate {
  readonly old: Frozen<StandardStatus>
  readonly status: Frozen<StandardStatus>
  readonly health: Health
  /** Whether it reports an error, and not just progress. */
  readonly failed: boolean
}

/** One run for one object, as middleware sees it. */
export interface Reconcile {
  readonly controller: string
  readonly kind: Kind
  readonly object: AnyObject
  /** `left` is a live object that no longer passes the controller's filter. `gone` comes only with a `gone` handler. */
  readonly phase: 'live' | 'deleting' | 'left' | 'gone'
  /** With a finalizer: whether the controller has yet to take this very object on, as for a copy or a new object. */
  readonly isNew: boolean
  /** Whether anyone else has changed the object since the last reconcile that succeeded. */
  readonly edited: boolean
  /** Failures in a row before this reconcile. */
  readonly failures: number
  readonly triggers: readonly Trigger[]
  /** Whether this controller keeps `Ready` and `observedGeneration`. */
  readonly keepsConditions: boolean
  readonly context: AnyContext
  /** Yours to keep values in between reconciles. It is emptied when the object goes, leaves, or passes to another replica. */
  readonly memory: Record<string, unknown>
  /** The children that have so far been found as described. */
  readonly unchanged: readonly ObjectId[]
  /** The fights in which it has so far written a round. */
  readonly fights: readonly Fight[]
  /** The writes so far, if anything reports them. @internal */
  readonly writes: WriteRecord[]
  /** Set it before `next()` to run something else. */
  handler: Handler
  /** The version that has been worked on: `object`, with this reconcile's own writes if nobody else has edited it. */
  handled(): AnyObject
  /** For middleware that skips `next()`: stores a finalizer, so that the object and its children outlast a deletion until it goes on. */
  holdDeletion(): Promise<void>
  /** Wraps the calls that this reconcile makes from now on, but for Events. Replies are frozen. */
  intercept(interceptor: Interceptor): void
  /** Changes each status that says whether the object is ready, before it is written. */
  onStatus(change: (update: StatusUpdate) => Frozen<StandardStatus>): void
  /** Removes the values of Secrets from text. */
  mask(text: string): string
}

/**
 * Wraps each reconcile. `next` runs the rest, finalizers included, and never rejects. What a middleware throws is
 * treated as a handler's error is.
 *
 * @example
 * ```ts
 * const freeze: Middleware = async ({ object }, next) => (object.metadata.labels?.frozen ? { outcome: 'skipped' } : next())
 * ```
 */
export type Middleware = (reconcile: Reconcile, next: () => Promise<Result>) => Promise<Result>

export function succeeded({ outcome }: Result): boolean {
  return outcome === 'success' || outcome === 'requeue'
}

/** Runs `last` inside the middleware, of which the first is the outermost. */
export function runMiddleware(
  layers: readonly Middleware[],
  reconcile: Reconcile,
  last: () => Promise<Result>,
  classify: (error: unknown) => Result,
): Promise<Result> {
  const run = async (depth: number): Promise<Result> => {
    try {
      const layer = layers[depth]
      const result = await (layer ? layer(reconcile, () => run(depth + 1)) : last())
      if (!result?.outcome) throw new TypeError('A middleware returned no result. Return the one that next() gives.')
      return result
    } catch (error) {
      return classify(error)
    }
  }
  return run(0)
}
