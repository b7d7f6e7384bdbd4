import { type ApiError, ConnectionError, isApiError } from '../client/errors.ts'
import { backoff } from '../resource/backoff.ts'
import { milliseconds } from '../resource/duration.ts'
import { fullMessageOf, TerminalError } from '../resource/errors.ts'
import { validateSpec } from '../schema/validate.ts'
import type { LoopDeclaration } from './declaration.ts'
import { Clash, ParentChanged, Waiting } from './interruptions.ts'
import type { Pass } from './pass.ts'
import type { ReconcileReport } from './report.ts'

/** A handler ran past its timeout. */
export class Timeout extends Error {
  override readonly name: string = 'TimeoutError'
}

/** What to make of an error. */
export interface Failure {
  readonly result: ReconcileReport['result']
  readonly reason: string
  readonly message: string
  /** `status` is for a wait, and `nowhere` for what the next try will most likely get past. */
  readonly shown: 'everywhere' | 'status' | 'nowhere'
  /** The API server was away. */
  readonly cutOff?: boolean
  /** Absent if it is not retried. */
  readonly delay?: number
}

/** Nothing tells the operator when an object that it does not watch goes, so it looks this often at least. */
const LONGEST_POLL = 15_000
const ROUTINE_FAILURES = 3

export function isNamespaceTerminating(error: unknown): error is ApiError {
  const causes = isApiError(error, 403) ? error.status.details?.causes : undefined
  return causes?.some(({ reason }) => reason === 'NamespaceTerminating') ?? false
}

export function retryDelay(
  { retry: { minDelay = 100, maxDelay = '5m' } = {} }: LoopDeclaration,
  failures: number,
): number {
  return backoff(failures, milliseconds(minDelay), milliseconds(maxDelay))
}

/** @param failures - In a row, this one included. */
export function classify(pass: Pass, error: unknown, failures: number): Failure {
  const { kind, retry: { attempts = Infinity } = {} } = pass.setup.declaration
  const delay = retryDelay(pass.setup.declaration, failures)
  const poll = Math.min(delay, LONGEST_POLL)
  const invalid = pass.finalizing ? validateSpec(kind, pass.object) : undefined
  const message = pass.redact(invalid ? `${fullMessageOf(error)} (${invalid})` : fullMessageOf(error))
  const wait = { result: 'waiting', reason: 'Waiting', message } as const
  if (error instanceof ParentChanged) return { ...wait, shown: 'nowhere', delay }
  if (error instanceof Waiting) return { ...wait, shown: 'status', delay: poll }
  if (error instanceof Clash)
    return { result: 'stalled', reason: 'NameTaken', message, shown: 'everywhere', delay: poll }
  if (error instanceof TerminalError)
    return {
      result: 'stalled',
      reason: error.reason,
      message,
      shown: 'everywhere',
      delay: pass.finalizing ? delay : undefined,
    }
  if (isNamespaceTerminating(error) && !pass.finalizing)
    return { ...wait, reason: 'NamespaceTerminating', shown: 'status', delay: Math.max(delay, 5000) }
  if (isApiError(error, 409) && failures <= ROUTINE_FAILURES) return { ...wait, shown: 'nowhere', delay }
  const cutOff = error instanceof ConnectionError
  const tries = (pass.memory.attempts ?? 0) + 1
  if (tries >= attempts && !pass.finalizing && !cutOff)
    return {
      result: 'stalled',
      reason: 'RetriesExhausted',
      message: `Gave up after ${tries} tries: ${message}`,
      shown: 'everywhere',
    }
  const reason = error instanceof Timeout ? 'Timeout' : pass.finalizing ? 'CleanupFailed' : 'ReconcileFailed'
  return {
    result: 'error',
    reason,
    message,
    shown: cutOff && failures <= ROUTINE_FAILURES ? 'nowhere' : 'everywhere',
    cutOff,
    delay,
  }
}
