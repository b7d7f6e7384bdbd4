/** The `Status` object in which the API server explains a failed request. */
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

/**
 * The API server refused a request. {@link isApiError} tests for one with a given code or reason.
 *
 * @example
 * ```ts
 * try {
 *   await client.create(Site, { metadata: { name: 'blog' }, spec: { image: 'nginx' } })
 * } catch (error) {
 *   if (!(error instanceof ApiError)) throw error
 *   for (const { field, message } of error.status.details?.causes ?? []) console.error(field, message)
 * }
 * ```
 */
export class ApiError extends Error {
  override readonly name: string = 'ApiError'
  /** The HTTP status. */
  readonly code: number
  /** Such as `NotFound`, `AlreadyExists`, `Conflict`, `Invalid`, `Forbidden` or `Expired`. */
  readonly reason: string
  /** The server's whole answer, with the fields at fault in `details.causes`. */
  readonly status: Status
  /** The verb and the object of the request. */
  readonly target: RequestTarget

  constructor(message: string, target: RequestTarget, status: Status & { code: number }) {
    super(message)
    this.code = status.code
    this.reason = status.reason ?? 'Unknown'
    this.status = status
    this.target = target
  }
}

/**
 * A request got no usable answer, so a write may or may not have happened.
 *
 * @example
 * ```ts
 * try {
 *   await client.patch(Site, { name: 'blog' }, { spec: { replicas: 3 } })
 * } catch (error) {
 *   if (!(error instanceof ConnectionError)) throw error
 *   console.error('The patch may have been stored. Read the Site to find out.')
 * }
 * ```
 */
export class ConnectionError extends Error {
  override readonly name: string = 'ConnectionError'
}

/**
 * Whether `error` is an {@link ApiError} and, if you give one, has this HTTP status or reason.
 *
 * @example
 * ```ts
 * try {
 *   await client.create(Namespace, { metadata: { name: 'shop' } })
 * } catch (error) {
 *   if (!isApiError(error, 'AlreadyExists')) throw error
 * }
 * ```
 */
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
