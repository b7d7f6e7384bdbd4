/** The seam around a reconcile. Setpoint's own watchers, reports and `operatorStates` use nothing else. */
import type { Interceptor } from '../../client/api.ts'
import type { StandardStatus } from '../../resource/conditions.ts'
import type { Kind } from '../../resource/kind.ts'
import type { AnyObject, Frozen } from '../../resource/object.ts'
import type { AnyContext, Health } from './context.ts'
import type { Fight, ObjectId, ReconcileReport, Trigger, WriteRecord } from './report.ts'

/** How a reconcile ended, and when the object is next due. */
export interface Result {
  /**
   * How it ended. `waiting` means that it ended early without a fault. `skipped` means that it did nothing, so status
   * stays as it is and nothing is reported.
   */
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
  /**
   * Where the object is in its life. `left` means that it exists but no longer passes the controller's filter. `gone`
   * occurs only if there is a `gone` handler.
   */
  readonly phase: 'live' | 'deleting' | 'left' | 'gone'
  /**
   * For a controller with a finalizer: whether it has not yet handled the object with this UID. That is true for a new
   * object and for a copy.
   */
  readonly isNew: boolean
  /** Whether anyone else has changed the object since the last reconcile that succeeded. */
  readonly edited: boolean
  /** Failures in a row before this reconcile. */
  readonly failures: number
  /** Why the object was queued. */
  readonly triggers: readonly Trigger[]
  /** Whether this controller keeps `Ready` and `observedGeneration`. */
  readonly keepsConditions: boolean
  readonly context: AnyContext
  /**
   * A place for your own values, kept between reconciles of this object. It is emptied when the object is deleted,
   * leaves the filter or moves to another replica.
   */
  readonly memory: Record<string, unknown>
  /** The children that this reconcile has so far applied and found to need no write. */
  readonly unchanged: readonly ObjectId[]
  /** The fights over children in which this reconcile has so far written. */
  readonly fights: readonly Fight[]
  /** The writes so far, if anything reports them. @internal */
  readonly writes: WriteRecord[]
  /** The function that `next()` will run. Replace it before calling `next()` to run another. */
  handler: Handler
  /** The version that has been worked on: `object`, with this reconcile's own writes if nobody else has edited it. */
  handled(): AnyObject
  /**
   * Stores a finalizer, so that a deletion of the object and its children waits until reconciles resume. It is for
   * middleware that skips `next()`.
   */
  holdDeletion(): Promise<void>
  /** Wraps the requests that this reconcile makes from now on, except those for Events. Replies are frozen. */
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
 * const freeze: Middleware = async ({ object }, next) => {
 *   if (object.metadata.labels?.frozen) return { outcome: 'skipped' }
 *   return next()
 * }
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
