/** Shows on the object how a reconcile ended: in its conditions, and for a failure in an Event. */
import { isFinallyDeleted } from '../../cache/cache.ts'
import { ConnectionError } from '../../client/errors.ts'
import { backoff } from '../../resource/backoff.ts'
import { messageOf } from '../../resource/errors.ts'
import { TimeoutError } from '../api/errors.ts'
import { type Middleware, type Reconcile, type Result, succeeded } from '../api/middleware.ts'
import { isNextStep } from '../api/next-step.ts'
import type { EventQueue } from '../reconcile/events.ts'
import type { Parent } from '../reconcile/parent.ts'
import { asReason, type StatusWriter } from '../reconcile/status.ts'

/** Resolves with the result, which is given a retry if status could not be written. */
export type ShowFailure = (reconcile: Reconcile, result: Result) => Promise<Result>

export function failureShower(
  parent: Pick<Parent, 'isGone' | 'latest'>,
  status: StatusWriter,
  events: EventQueue,
): ShowFailure {
  return async ({ controller, failures, edited, keepsConditions, context }, result) => {
    const { outcome, reason = 'ReconcileFailed', message = '', error, transient } = result
    if (transient || parent.isGone || isFinallyDeleted(parent.latest)) return result
    const failed = outcome !== 'waiting'
    if (failed && !(error instanceof ConnectionError))
      events.add({
        type: 'Warning',
        reason: asReason(reason),
        message,
        series: controller,
        isNews: failures === 0 || (edited && failures === 1),
      })
    try {
      const retrying = { conditions: { RetryScheduled: { status: true, reason, message } } }
      const unready = { ready: false, stalled: outcome === 'stalled', reason, message }
      await status.write({}, result.keepsReady && keepsConditions ? retrying : unready, failed)
      return result
    } catch (refusal) {
      context.log.debug(`The failure is not in status. ${messageOf(refusal)}`)
      // Even a terminal failure is retried until it has been shown, or the object would go on looking well.
      return { ...result, requeueAfter: result.requeueAfter ?? backoff(failures + 1, 100, 300_000) }
    }
  }
}

export function showingSuccess(status: StatusWriter): Middleware {
  return async (reconcile, next) => {
    const result = await next()
    if (!succeeded(result) || reconcile.handler.keepsStatus) return result
    reconcile.context.signal.throwIfAborted()
    const { health } = status
    if (reconcile.phase !== 'deleting')
      await status.write({}, { ...health, ready: health.ready ?? !isNextStep(result) })
    else if (result.outcome === 'requeue') await status.write({}, { reason: 'Finalizing', ...health, ready: false })
    return result
  }
}

/**
 * Shows a failure. A timeout is shown at once, since a handler that ignores its signal may never settle.
 *
 * @param timeOut - Fires the handler's signal, and says what the error means.
 */
export function showingFailure(show: ShowFailure, timeout: number, timeOut: (error: Error) => Result): Middleware {
  return async (reconcile, next) => {
    const { signal, log } = reconcile.context
    let overdue: Promise<Result> | undefined
    const timer = setTimeout(() => {
      if (signal.aborted) return
      const message = `The ${reconcile.handler.name} handler ran longer than ${timeout} ms. Pass context.signal to what it waits for, or raise "timeout".`
      log.error(message)
      overdue = show(reconcile, timeOut(new TimeoutError(message)))
    }, timeout).unref()
    const result = await next()
    clearTimeout(timer)
    // The last write may have finished after the timeout was shown, which then needs its retry.
    if (overdue) return overdue
    if (succeeded(result) || result.outcome === 'skipped') return result
    // A shutdown or a lost Lease leaves the object to whoever works on it next.
    return signal.aborted ? { outcome: 'skipped' } : show(reconcile, result)
  }
}
