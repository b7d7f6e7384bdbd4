import type { Exchange } from './connection.ts'
import type { RequestTarget } from '../errors.ts'
import type { Lane } from './pool.ts'
import type { Signals } from './waiting.ts'

/** A call in terms of HTTP. It may take several attempts. */
export interface Request {
  readonly target: RequestTarget
  readonly lane: Lane
  readonly method: string
  readonly path: string
  /** Without the `?`. */
  readonly query: string
  readonly accept: string
  readonly contentType?: string
  readonly body?: string
  readonly signals: Signals
  readonly beforeSend?: () => void
  /** For a reply that may take any time: how many milliseconds it may be quiet. */
  readonly quiet?: number
  /** For a watch: when the server is to end it, in place of the transport's own choice. */
  readonly timeoutSeconds?: number
  /** Whether making it twice would do it twice, as with `generateName` or a JSON Patch. */
  readonly isUnrepeatable?: boolean
}

/** Takes the body of a successful reply as it arrives. What it throws fails the request. */
export interface Sink {
  start?(exchange: Exchange): void
  data(chunk: Buffer): void
  alive?(): void
  /** Told for how many milliseconds the server is asked to keep a watch open. */
  lasts?(duration: number): void
  /** The connection was lost before any reply, and the request is about to be sent again on another. */
  lost?(): void
}

/** Told of each attempt as it leaves, in the caller's async context. The function it returns is told the outcome. */
export type RequestObserver = (request: {
  readonly method: string
  readonly host: string
  /** Without the query. */
  readonly path: string
  readonly verb: string
  readonly resource: string
}) => (result: { readonly code: number | undefined; readonly error?: unknown }) => void
