/** Decides what an error means for an object: how it is shown, and when the object is tried again. */
import { ConnectionError, isApiError } from '../../client/errors.ts'
import { backoff } from '../../resource/backoff.ts'
import { milliseconds } from '../../resource/duration.ts'
import { fullMessageOf, TerminalError } from '../../resource/errors.ts'
import { RetryError } from '../../resource/retry-error.ts'
import type { RetryPolicy } from '../api/declaration.ts'
import {
  ChildRefusedError,
  FightError,
  isNamespaceTerminating,
  OwnershipConflictError,
  ParentChangedError,
  TimeoutError,
  WaitingError,
} from '../api/errors.ts'
import type { Result } from '../api/middleware.ts'

export interface Circumstances {
  readonly retry?: RetryPolicy
  /** Failures in a row, this one included. */
  readonly failures: number
  /** Those of them that count against `retry.attempts`, this one included. */
  readonly attempts: number
  /** Cleanup is never given up. */
  readonly isDeleting: boolean
}

/** Nothing tells the operator when an object that it does not watch goes, so it looks at least this often. */
const LONGEST_POLL = 15_000
/** The first and the longest wait before a child that the server has refused is offered again. */
const RECHECKS = [60_000, 600_000] as const
/** How many conflicts or lost connections in a row are too ordinary to show. */
const ROUTINE_FAILURES = 3

export function retryDelay({ minDelay = 100, maxDelay = '5m' }: RetryPolicy = {}, failures: number): number {
  return backoff(failures, milliseconds(minDelay), milliseconds(maxDelay))
}

export function classify(error: unknown, { retry, failures, attempts, isDeleting }: Circumstances): Result {
  const delay = retryDelay(retry, failures)
  const poll = Math.min(delay, LONGEST_POLL)
  const isRoutine = failures <= ROUTINE_FAILURES
  const about = { error, message: fullMessageOf(error), requeueAfter: delay }
  const waiting = { ...about, outcome: 'waiting', reason: 'Waiting' } as const
  const stalled = { ...about, outcome: 'stalled', requeueAfter: isDeleting ? delay : undefined } as const

  if (error instanceof ParentChangedError || (isApiError(error, 409) && isRoutine))
    return { ...waiting, transient: true }
  if (error instanceof WaitingError) return { ...waiting, requeueAfter: poll }
  if (error instanceof OwnershipConflictError) return { ...stalled, reason: 'NameTaken', requeueAfter: poll }
  if (error instanceof FightError)
    return { ...waiting, reason: 'FieldConflict', requeueAfter: Math.min(error.retryAfter, LONGEST_POLL) }
  if (error instanceof ChildRefusedError && !isDeleting)
    return {
      ...stalled,
      reason: error.reason,
      requeueAfter: error.reason === 'KindNotServed' ? poll : backoff(failures, ...RECHECKS),
    }
  if (error instanceof TerminalError) return { ...stalled, reason: error.reason }
  if (isNamespaceTerminating(error) && !isDeleting)
    return { ...waiting, reason: 'NamespaceTerminating', requeueAfter: Math.max(delay, 5000) }
  const isCutOff = error instanceof ConnectionError
  if (attempts >= (retry?.attempts ?? Infinity) && !isDeleting && !isCutOff)
    return { ...stalled, reason: 'RetriesExhausted', message: `Gave up after ${attempts} tries: ${about.message}` }
  if (error instanceof RetryError) {
    const { reason, after = delay, keepReady } = error
    return { ...about, outcome: 'error', reason, requeueAfter: after, keepsReady: keepReady && !isDeleting }
  }
  const reason = error instanceof TimeoutError ? 'Timeout' : isDeleting ? 'CleanupFailed' : 'ReconcileFailed'
  return { ...about, outcome: 'error', reason, transient: isCutOff && isRoutine }
}
