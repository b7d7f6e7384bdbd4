import type { IncomingHttpHeaders } from 'node:http'

/** One HTTP request. The connection may add to `headers`. */
export interface Outgoing {
  readonly method: string
  readonly path: string
  readonly headers: Record<string, string | string[]>
  readonly body: string | Buffer | undefined
}

/** Takes a reply. The first of `end` and `fail` counts, and it must ignore whatever follows. */
export interface Receiver {
  head(code: number, headers: IncomingHttpHeaders): void
  data(chunk: Buffer): void
  end(): void
  /** `unsent` means that the server is known not to have processed the request. */
  fail(problem: string, unsent?: boolean): void
  /** The connection answered a health check. */
  alive(): void
}

/** A request in flight. */
export interface Exchange {
  pause(): void
  resume(): void
  cancel(): void
}

/** A connection to the API server. While it carries no request, it does not keep the process alive. */
export interface Connection {
  /** Whether it notices by itself that the other end has gone silent. */
  readonly checksHealth: boolean
  /** Whether it can take a request now. */
  readonly free: boolean
  readonly closed: Promise<void>
  send(request: Outgoing, receiver: Receiver): Exchange
  /** Takes no more requests, and closes after the last one. */
  retire(): void
  destroy(problem: string): void
}

/** A connection that has carried nothing for this long is closed. */
export const IDLE_SECONDS = 90
