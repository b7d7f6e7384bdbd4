/** The server's account of a failed request. */
export interface Status {
  readonly code?: number
  readonly reason?: string
  readonly message?: string
  readonly details?: {
    readonly name?: string
    readonly kind?: string
    readonly uid?: string
    readonly retryAfterSeconds?: number
    readonly causes?: readonly { readonly reason?: string; readonly message?: string; readonly field?: string }[]
  }
}

/** What a failed request was for. */
export interface RequestTarget {
  readonly verb: string
  /** Such as `deployments.apps`. */
  readonly resource: string
  readonly namespace?: string
  readonly name?: string
}

/** The API server refused a request. */
export class ApiError extends Error {
  override readonly name: string = 'ApiError'
  /** The HTTP status. */
  readonly code: number
  /** Such as `NotFound`, `AlreadyExists`, `Conflict`, `Invalid`, `Forbidden` or `Expired`. */
  readonly reason: string
  readonly status: Status
  readonly target: RequestTarget

  constructor(message: string, target: RequestTarget, status: Status & { code: number }) {
    super(message)
    this.code = status.code
    this.reason = status.reason ?? 'Unknown'
    this.status = status
    this.target = target
  }
}

/** A request got no usable answer, so a write may or may not have happened. */
export class ConnectionError extends Error {
  override readonly name: string = 'ConnectionError'
}

/** Whether `error` is the server's refusal, optionally with this HTTP status or reason. */
export function isApiError(error: unknown, codeOrReason?: number | string): error is ApiError {
  return error instanceof ApiError && [undefined, error.code, error.reason].includes(codeOrReason)
}

/** For `catch`: turns the server's refusal with this HTTP status into `undefined`, and rethrows anything else. */
export function ignoreStatus(code: number): (error: unknown) => undefined {
  return (error) => {
    if (!isApiError(error, code)) throw error
    return undefined
  }
}
