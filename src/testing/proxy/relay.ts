/** Carries one request through the faults in force, to the server and back. */
import { type IncomingMessage, type OutgoingHttpHeaders, type ServerResponse, STATUS_CODES } from 'node:http'
import type { Http2ServerRequest, Http2ServerResponse } from 'node:http2'
import { type Duplex, Readable, type Writable } from 'node:stream'
import { buffer } from 'node:stream/consumers'
import type { ScriptedKubelet } from '../scripts.ts'
import type { ProxyInterceptor, ProxyOptions, ProxyReply } from './api.ts'
import { Faults } from './faults.ts'
import { scripted } from './kubelet.ts'
import { describeRequest, matches, nameIn, parseJson, type ProxiedRequest, type RequestMatch } from './request.ts'
import { type Answer, headOf, type Upstream } from './upstream.ts'
import { type Lag, WatchRelay } from './watch.ts'

type Incoming = IncomingMessage | Http2ServerRequest
type Response = Writable & { writeHead(code: number, headers: OutgoingHttpHeaders): unknown; flushHeaders?(): void }

const REASONS: Readonly<Record<number, string>> = { 410: 'Expired', 422: 'Invalid', 500: 'InternalError' }

export class Relay {
  readonly interceptors: Faults<ProxyInterceptor> = new Faults()
  readonly lags: Faults<Lag> = new Faults()
  readonly trickles: Faults<{ readonly match: RequestMatch; readonly bytes: number }> = new Faults()
  readonly watches: Set<WatchRelay> = new Set()
  readonly upgrades: Set<Duplex> = new Set()
  readonly #upstream: Upstream
  readonly #kubelet: ScriptedKubelet | undefined
  readonly #streamingLists: boolean | undefined
  readonly #onRequest: (request: ProxiedRequest) => void

  constructor(
    upstream: Upstream,
    onRequest: (request: ProxiedRequest) => void,
    { kubelet, streamingLists }: Pick<ProxyOptions, 'kubelet' | 'streamingLists'>,
  ) {
    this.#upstream = upstream
    this.#kubelet = kubelet
    this.#streamingLists = streamingLists
    this.#onRequest = onRequest
  }

  /** A failure on either side cuts the request off, which is what the client would see with no proxy. */
  readonly handle = (incoming: Incoming, response: ServerResponse | Http2ServerResponse): void => {
    incoming.on('error', () => {})
    response.on('error', () => {})
    this.#relay(incoming, response).catch(() => response.destroy(new Error('Cut off.')))
  }

  /** Faults act on the request to upgrade. After that, bytes pass as they are. */
  readonly handleUpgrade = (incoming: IncomingMessage, socket: Duplex): void => {
    this.upgrades.add(socket.on('error', () => {}).once('close', () => this.upgrades.delete(socket)))
    const writeHead = (code: number, headers: OutgoingHttpHeaders): unknown =>
      socket.write(headOf(code, { ...headers, connection: 'close' }))
    const upgrade = (answer: Answer): void => answer.upgrade?.(incoming, socket)
    this.#relay(incoming, Object.assign(socket, { writeHead }), upgrade).catch(() => socket.destroy())
  }

  async #relay(incoming: Incoming, response: Response, upgrade?: (answer: Answer) => void): Promise<void> {
    const closed = new Promise((resolve) => response.once('close', resolve))
    const bytes = upgrade ? Buffer.alloc(0) : await buffer(incoming)
    const request = describeRequest(incoming.method ?? 'GET', incoming.url ?? '/', incoming.headers, bytes)
    if (!this.#streamingLists && /[?&]sendInitialEvents=true/.test(request.path)) {
      response.writeHead(422, { 'content-type': 'application/json' })
      return void response.end(JSON.stringify(failureStatus(422)))
    }
    this.#onRequest(request)
    let forwarded: Promise<Answer> | undefined
    const forward = (): Promise<Answer> => (forwarded ??= this.#forward(request, incoming.rawHeaders, bytes, closed))

    const reply = await this.#intercept(
      request,
      this.interceptors.active.map(({ rule }) => rule),
      forward,
    )
    if (reply === 'drop') throw new Error('Dropped.')
    const answer = reply ? answerOf(reply) : await forward()
    const { code, headers, body } = answer
    request.code = code
    if (upgrade && answer.upgrade) return upgrade(answer)
    response.writeHead(code, headers)
    if (request.verb === 'watch' || request.subresource === 'log') response.flushHeaders?.()
    let chunks: AsyncIterable<Buffer> = body
    if (!reply && request.verb === 'watch' && code === 200 && headers['content-type']?.includes('json')) {
      if (body.destroyed) throw new Error('The watch is over.')
      const watch = new WatchRelay(request, body, this.lags)
      this.watches.add(watch)
      void closed.then(() => this.watches.delete(watch) && watch.cut())
      chunks = watch.events()
    }
    for await (const chunk of chunks) await this.#write(request, response, chunk)
    response.end()
  }

  /** Nested like middleware, so that one interceptor's `forward()` still passes through the later ones. */
  async #intercept(
    request: ProxiedRequest,
    [first, ...rest]: readonly ProxyInterceptor[],
    forward: () => Promise<Answer>,
  ): Promise<ProxyReply | 'drop' | void> {
    if (!first) return forward().then(() => undefined)
    let inner: Promise<ProxyReply | 'drop' | void> | undefined
    const next = (): Promise<ProxyReply | 'drop' | void> => (inner ??= this.#intercept(request, rest, forward))
    return (await first(request, () => next().then(() => undefined))) ?? next()
  }

  async #forward(
    request: ProxiedRequest,
    rawHeaders: string[],
    bytes: Buffer,
    closed: Promise<unknown>,
  ): Promise<Answer> {
    const real = await this.#upstream.send(request, rawHeaders, bytes)
    const answer = this.#kubelet ? await scripted(this.#kubelet, request, real) : real
    request.code = answer.code
    if (request.method === 'GET' || answer.upgrade) {
      void closed.then(() => answer.body.destroy())
      return answer
    }
    const whole = await buffer(answer.body)
    request.response = parseJson(whole)
    request.name ??= nameIn(request.response)
    return { ...answer, body: Readable.from([whole]) }
  }

  async #write(request: ProxiedRequest, response: Response, chunk: Buffer): Promise<void> {
    for (let start = 0; start < chunk.length;) {
      const trickle = this.trickles.active.find(({ rule }) => matches(rule.match, request))
      trickle?.hit()
      const piece = chunk.subarray(start, (start += trickle?.rule.bytes ?? chunk.length))
      await new Promise<void>((resolve, reject) =>
        response.write(piece, (error) => (error ? reject(error) : resolve())),
      )
    }
  }
}

export function failureStatus(code: number): object {
  const reason = REASONS[code] ?? STATUS_CODES[code]?.replaceAll(' ', '')
  return {
    kind: 'Status',
    apiVersion: 'v1',
    status: 'Failure',
    code,
    reason,
    message: `the fault proxy answered ${code}`,
  }
}

export function errorEvent(status: unknown): string {
  return `${JSON.stringify({ type: 'ERROR', object: status })}\n`
}

function answerOf({ code, headers, inStream, body = code < 300 ? '' : failureStatus(code) }: ProxyReply): Answer {
  const text = inStream ? errorEvent(body) : typeof body === 'string' ? body : JSON.stringify(body)
  const named = Object.entries({ 'content-type': 'application/json', ...headers })
  return {
    code: inStream ? 200 : code,
    headers: Object.fromEntries(named.map(([name, value]) => [name.toLowerCase(), value])),
    body: Readable.from([Buffer.from(text)]),
  }
}
