/** Errors by which the engine ends a reconcile. `classify.ts` says what each one means for the object. */
import { type ApiError, isApiError } from '../../client/errors.ts'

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

/** A handler ran past its timeout. */
export class TimeoutError extends Error {
  override readonly name: string = 'TimeoutError'
}

export function isNamespaceTerminating(error: unknown): error is ApiError {
  const causes = isApiError(error, 403) ? error.status.details?.causes : undefined
  return causes?.some(({ reason }) => reason === 'NamespaceTerminating') ?? false
}
