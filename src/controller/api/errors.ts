/** Errors by which the engine ends a reconcile. `classify.ts` says what each one means for the object. */
import { type ApiError, isApiError } from '../../client/errors.ts'
import { TerminalError } from '../../resource/errors.ts'

/** The reconcile ends early through no fault of the handler. It is tried again, and counts as no error. */
export class WaitingError extends Error {
  override readonly name: string = 'WaitingError'
}

/** The object was edited or deleted while a reconcile was working from an older version of it. */
export class ParentChangedError extends WaitingError {
  override readonly name: string = 'ParentChangedError'
}

/** A child's name is taken by an object that is not this parent's. That object is not watched, so we poll. */
export class OwnershipConflictError extends Error {
  override readonly name: string = 'OwnershipConflictError'
}

/** The server will not make a child what its body says. A policy or a CRD may change unseen, so we look again now and then. */
export class ChildRefusedError extends TerminalError {}

/** A child is left as another writer made it, until the pause in their fight is over. */
export class FightError extends Error {
  override readonly name: string = 'FightError'
  /** What is left of the pause, in milliseconds. */
  readonly retryAfter: number

  constructor(message: string, retryAfter: number) {
    super(message)
    this.retryAfter = retryAfter
  }
}

/** A handler ran past its timeout. */
export class TimeoutError extends Error {
  override readonly name: string = 'TimeoutError'
}

export function isNamespaceTerminating(error: unknown): error is ApiError {
  const causes = isApiError(error, 403) ? error.status.details?.causes : undefined
  return causes?.some(({ reason }) => reason === 'NamespaceTerminating') ?? false
}
