/** Decides between a result's `requeueAfter` and its `requeueAt`. */
import { SOONEST_REQUEUE } from '../api/declaration.ts'
import type { Result } from '../api/middleware.ts'

/** The requeue that a handler has asked for. An arrow function may return anything by accident. */
export function requeueIn(returned: void | Result): Result | undefined {
  const requeueAfter = typeof returned?.requeueAfter === 'number' ? returned.requeueAfter : undefined
  const requeueAt = returned?.requeueAt instanceof Date ? returned.requeueAt : undefined
  if (requeueAt) return { outcome: 'requeue', requeueAfter, requeueAt }
  return requeueAfter === undefined ? undefined : { outcome: 'requeue', requeueAfter }
}

export function noLaterThan(result: Result, { requeueAfter = Infinity, requeueAt }: Result): Result {
  const isSooner = requeueAfter < (result.requeueAfter ?? Infinity)
  return { ...result, ...(isSooner && { requeueAfter }), ...(requeueAt && { requeueAt }) }
}

/** Makes `requeueAfter` the delay until the next run, and keeps `requeueAt` only if that is its time. */
export function withDelay(result: Result, now: number): Result {
  const { requeueAfter = Infinity, requeueAt } = result
  if (!requeueAt) return result
  const left = requeueAt.getTime() - now
  if (left > 0 && left <= requeueAfter) return { ...result, requeueAfter: left }
  return {
    ...result,
    requeueAfter: left > 0 ? requeueAfter : Math.min(requeueAfter, SOONEST_REQUEUE),
    requeueAt: undefined,
  }
}
