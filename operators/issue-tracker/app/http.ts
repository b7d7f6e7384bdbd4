/**
 * Reads requests and writes replies. The app has no sign-in and acts with its user's credentials, so no other site that
 * is open in the same browser may reach it.
 */
import { once } from 'node:events'
import type { IncomingMessage, ServerResponse } from 'node:http'
import { Refusal } from './refusal.ts'
import { type FeedEvent, HEARTBEAT } from './wire.ts'

const MAX_BODY_BYTES = 256 * 1024

const HEADERS = {
  'content-security-policy':
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self'; base-uri 'none'; " +
    "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'",
  'cross-origin-resource-policy': 'same-origin',
  'x-content-type-options': 'nosniff',
  'referrer-policy': 'same-origin',
  'cache-control': 'no-store',
}

export function requireOwnSite({ headers: { host = '', origin } }: IncomingMessage): void {
  // A site that points its own name at 127.0.0.1 still sends that name. Any port will do, as a tunnel may change it.
  if (!/^(127\.0\.0\.1|localhost)(:\d+)?$/i.test(host))
    throw new Refusal(403, 'The issue tracker does not answer to this host name. Use 127.0.0.1 or localhost.')
  if (origin !== undefined && origin !== `http://${host}`)
    throw new Refusal(403, 'The issue tracker takes no requests from other sites. Use its own page.')
}

/** What one path answers, by method. */
export type Route = Readonly<Record<string, (request: IncomingMessage, response: ServerResponse) => Promise<void>>>

/** HEAD is answered as GET is, and Node leaves out the body. */
export async function dispatch(route: Route, request: IncomingMessage, response: ServerResponse): Promise<void> {
  const { method = '' } = request
  const handler = route[method === 'HEAD' ? 'GET' : method]
  if (handler) return handler(request, response)
  const allowed = Object.keys(route)
    .flatMap((each) => (each === 'GET' ? ['GET', 'HEAD'] : each))
    .join(', ')
  response.setHeader('allow', allowed)
  throw new Refusal(405, `This path does not take ${method}. Use one of ${allowed}.`)
}

export function readIfMatch({ headers }: IncomingMessage): string {
  const etag = headers['if-match']
  if (!etag?.startsWith('"'))
    throw new Refusal(
      428,
      "Send the issue's etag, with its quotes, in If-Match, so that no one's newer change is lost.",
    )
  return etag
}

export async function readJson(request: IncomingMessage): Promise<unknown> {
  if (!/^application\/json\s*(;|$)/i.test(request.headers['content-type'] ?? ''))
    throw new Refusal(415, 'Send the body with Content-Type: application/json.')
  const chunks: Buffer[] = []
  let size = 0
  // The connection has to outlive the loop, to carry the refusal.
  for await (const chunk of request.iterator({ destroyOnReturn: false })) {
    size += chunk.length
    if (size > MAX_BODY_BYTES) throw new Refusal(413, `An issue can have ${MAX_BODY_BYTES / 1024} KiB. Shorten it.`)
    chunks.push(chunk)
  }
  try {
    return JSON.parse(new TextDecoder('utf-8', { fatal: true }).decode(Buffer.concat(chunks)))
  } catch (error) {
    throw new Refusal(400, `The body must be JSON in UTF-8. ${String(error)}`)
  }
}

export function send(response: ServerResponse, code: number, type: string, body: string): void {
  const content = { 'content-type': `${type}; charset=utf-8`, 'content-length': Buffer.byteLength(body) }
  response.writeHead(code, { ...HEADERS, ...content }).end(body)
}

export function sendJson(response: ServerResponse, code: number, body: object): void {
  send(response, code, 'application/json', `${JSON.stringify(body)}\n`)
}

/** Sends server-sent events until the reader leaves. A slow reader slows the source, and does not fill memory. */
export async function sendEvents(
  response: ServerResponse,
  source: (signal: AbortSignal) => AsyncIterable<FeedEvent>,
): Promise<void> {
  const left = new AbortController()
  response.on('close', () => left.abort())
  response.writeHead(200, { ...HEADERS, 'content-type': 'text/event-stream' })
  if (response.req.method === 'HEAD') return void response.end()
  const write = (event: FeedEvent): boolean => response.write(`data: ${JSON.stringify(event)}\n\n`)
  const heartbeat = setInterval(() => response.writableNeedDrain || write({ type: 'heartbeat' }), HEARTBEAT)
  try {
    for await (const event of source(left.signal))
      if (!write(event)) await once(response, 'drain', { signal: left.signal })
  } finally {
    clearInterval(heartbeat)
  }
}
