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

const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g

/** A `JSON.stringify` that restores the integers beyond 2^53 that were rounded when `source` was parsed. */
export function exactStringify(source: string): (value: unknown) => string {
  if (!/[:,[]\s*-?\d{16}/.test(source)) return (value) => JSON.stringify(value)
  const originals = new Map<number, Set<string>>()
  for (const [token] of source.matchAll(STRING_OR_NUMBER))
    if (/^-?\d{16,}$/.test(token)) originals.set(Number(token), (originals.get(Number(token)) ?? new Set()).add(token))
  return (value) =>
    JSON.stringify(value).replace(STRING_OR_NUMBER, (token) => {
      const [original = token, rival] = originals.get(Number(token)) ?? []
      if (rival) throw new RangeError(`JavaScript cannot tell the integers ${original} and ${rival} apart`)
      return original
    })
}
