import { fieldOf, isJsonObject, type JsonObject } from '../../resource/json.ts'

/** A request that the API server would not have sent. It is answered with this HTTP status and no review. */
export class BadReview extends Error {
  readonly code: number

  constructor(message: string, code: number = 400) {
    super(message)
    this.code = code
  }
}

/** One call from the API server. */
export interface Review {
  readonly request: JsonObject
  /** Like `JSON.stringify`, but keeps the request's large integers exact. */
  readonly stringify: (value: unknown) => string
  /** How long the API server says that it will wait. */
  readonly timeoutSeconds?: number
  /** Fires if the API server hangs up. */
  readonly signal: AbortSignal
}

/** What is served at one path. */
export interface Endpoint {
  readonly path: string
  readonly apiVersion: string
  readonly kind: string
  readonly maxBytes: number
  /** Resolves with the review's `response`, less its `uid`. */
  answer(review: Review): Promise<object>
}

/** The `request` of a review. Errors quote nothing from the body, which may hold a Secret. */
export function requestOf(text: string, { apiVersion, kind }: Endpoint): JsonObject {
  let body: unknown
  try {
    body = JSON.parse(text)
  } catch {
    throw new BadReview('The body is not JSON.')
  }
  if (fieldOf(body, 'apiVersion') !== apiVersion || fieldOf(body, 'kind') !== kind)
    throw new BadReview(`The body is not an ${apiVersion} ${kind}.`)
  const request = fieldOf(body, 'request')
  if (!isJsonObject(request) || typeof request.uid !== 'string') throw new BadReview('The review has no request.uid.')
  return request
}
