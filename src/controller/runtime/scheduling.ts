/** Decides from how a reconcile ended when its object is next due, and keeps what that run must know. */
import type { Clock } from '../../resource/clock.ts'
import type { RetryPolicy } from '../api/declaration.ts'
import { type Middleware, succeeded } from '../api/middleware.ts'
import { childId } from '../api/report.ts'
import type { WriteLog } from '../reconcile/interceptors.ts'
import type { Parent } from '../reconcile/parent.ts'
import { retryDelay } from './classify.ts'
import { withDelay } from './next-run.ts'
import { afterFailure, type ObjectState } from './object-state.ts'

/** What a controller's reconciles have in common. */
export interface Schedule {
  readonly retry?: RetryPolicy
  /** In milliseconds. */
  readonly resync?: number
  readonly clock: Clock
  isOutage(): boolean
}

interface Run {
  readonly state: ObjectState
  readonly parent: Pick<Parent, 'generation'>
  readonly writes: WriteLog
  /** Stops the triggers of what earlier reconciles read and this one has not. A failed one may not have got that far. */
  forgetUnread(): void
}

export function scheduling(
  { state, parent, writes, forgetUnread }: Run,
  { retry, resync, clock, isOutage }: Schedule,
): Middleware {
  return async ({ kind, object, phase, failures }, next) => {
    const result = withDelay(await next(), clock.wall())
    if (result.outcome === 'skipped') return result
    if (succeeded(result)) {
      forgetUnread()
      Object.assign(state, { failing: undefined, edited: false })
      if (phase !== 'live' && result.outcome === 'success') state.memory = {}
    } else {
      const delay = result.requeueAfter ?? retryDelay(retry, failures + 1)
      const failed = { id: childId(kind, object.metadata), generation: parent.generation }
      const failing = afterFailure(state.failing, result, { failedAt: clock.now(), delay }, writes, failed)
      state.failing = isOutage() ? { ...failing, duringOutage: true } : failing
      if (result.outcome !== 'stalled' || result.requeueAfter !== undefined) return { ...result, requeueAfter: delay }
    }
    const isResyncDue = phase === 'live' && resync !== undefined && resync < (result.requeueAfter ?? Infinity)
    return isResyncDue ? { ...result, requeueAfter: resync, requeueAt: undefined } : result
  }
}
