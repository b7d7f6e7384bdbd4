/**
 * Shows a handler its object's `creationTimestamp` on the clock that a test has moved.
 *
 * The API server stamps real time. Without this, an object made after a move of a day would seem a day old to its
 * handler, which would then make up for a missed run or let the object expire.
 */
import type { Middleware } from '../controller/api/middleware.ts'
import { timestamp } from '../resource/conditions.ts'
import type { AnyObject } from '../resource/object.ts'

export class CreationTimes {
  /** By UID. */
  readonly #times: Map<string, string> = new Map()
  readonly #onClock: (stamped: number) => number

  /** @param onClock - The clock's time for the real one of an object that is seen for the first time. */
  constructor(onClock: (stamped: number) => number) {
    this.#onClock = onClock
  }

  /** Fixes an object's time. It must be called before the clock next moves. */
  see({ metadata: { uid, creationTimestamp } }: AnyObject): string | undefined {
    if (creationTimestamp && !this.#times.has(uid))
      this.#times.set(uid, timestamp(new Date(this.#onClock(Date.parse(creationTimestamp)))))
    return this.#times.get(uid)
  }

  readonly middleware: Middleware = (reconcile, next) => {
    const { handler, object } = reconcile
    const creationTimestamp = this.see(object)
    const moved = (each: AnyObject): AnyObject =>
      Object.freeze({ ...each, metadata: Object.freeze({ ...each.metadata, creationTimestamp }) })
    if (creationTimestamp !== object.metadata.creationTimestamp)
      reconcile.handler = { ...handler, run: (each, context) => handler.run(moved(each), context) }
    return next()
  }
}
