/**
 * Sends requests, bounded in number, time and size.
 *
 * A request is repeated only where that is safe: the server asked for it (429 or any 5xx with Retry-After),
 * refused the credentials (once), never processed it, or it is a read whose connection broke (once).
 */
import { hashJson } from '../../resource/json.ts'
import type { Logger } from '../../telemetry/logger.ts'
import { printable, type Access } from '../config/access.ts'
import { Attempt, type Outcome } from './attempt.ts'
import type { Connection, Exchange } from './connection.ts'
import type { Identity } from '../config/credentials.ts'
import { explainDial } from './dial.ts'
import { ConnectionError } from '../errors.ts'
import { failed, refusal, statusOf, tooLarge } from '../codec/explain.ts'
import { Pool, type Lane } from './pool.ts'
import { redactorFor } from '../codec/redact.ts'
import type { Request, RequestObserver, Sink } from './request.ts'
import { abortable, sleep, Semaphore, throwIfAborted, type Signals } from './waiting.ts'

export interface TransportOptions {
  readonly userAgent: string
  readonly maxConcurrentRequests: number
  readonly requestTimeout: number
  readonly maxResponseBytes: number
  readonly log: Logger
  readonly observer: RequestObserver | undefined
}

/** What a request needs to make a connection of its own, as an upgrade must. */
export interface Endpoint {
  readonly access: Access
  readonly options: TransportOptions
  readonly prefix: string
  readonly closed: AbortSignal
  observe(request: Request): ReturnType<RequestObserver> | undefined
}

const MAX_RETRIES = 10
const LONGEST_WAIT = 60_000
const REMEMBERED_WARNINGS = 1000

export class Transport {
  readonly server: string
  readonly maxResponseBytes: number
  readonly #access: Access
  readonly #options: TransportOptions
  readonly #prefix: string
  readonly #pool: Pool
  readonly #semaphores: Partial<Record<Lane, Semaphore>>
  readonly #closed = new AbortController()
  readonly #warned = new Set<string>()

  constructor(access: Access, options: TransportOptions) {
    this.server = printable(access.server)
    this.maxResponseBytes = options.maxResponseBytes
    this.#access = access
    this.#options = options
    this.#prefix = access.server.pathname.replace(/\/+$/, '')
    this.#pool = new Pool(access)
    const limit = options.maxConcurrentRequests
    this.#semaphores = {
      requests: new Semaphore(limit),
      urgent: new Semaphore(limit),
      leases: new Semaphore(Math.max(limit, 100)),
    }
  }

  /** Resolves with the reply's bytes. */
  async fetch(request: Request): Promise<Buffer> {
    const chunks: Buffer[] = []
    let size = 0
    await this.stream(request, {
      data: (chunk) => {
        if ((size += chunk.length) > this.maxResponseBytes) throw tooLarge(request.target, this.maxResponseBytes)
        chunks.push(chunk)
      },
    })
    return chunks.length === 1 && chunks[0] ? chunks[0] : Buffer.concat(chunks)
  }

  /** Resolves when the reply has ended. Nothing is repeated once `sink` has been given a byte. */
  async stream(request: Request, sink: Sink): Promise<void> {
    const { credentials } = this.#access
    const signals = [...request.signals, this.#closed.signal]
    const semaphore = this.#semaphores[request.lane]
    let [retries, reauthenticated, reconnected] = [0, false, false]
    /** The failure of an earlier attempt at a write, which may have been made all the same. */
    let doubt: unknown
    for (;;) {
      throwIfAborted(signals)
      const queued = semaphore?.take(signals)
      if (queued) await queued
      let identity: Identity, attempt: Attempt, outcome: Outcome
      let report: ReturnType<RequestObserver> | undefined
      try {
        identity = credentials.current ?? (await abortable(credentials.refresh(), signals))
        this.#pool.present(identity)
        let connection: Connection | undefined
        while (!(connection = this.#pool.pick(request.lane))) await this.#connect(request, signals)
        throwIfAborted(signals)
        request.beforeSend?.()
        report = this.#observe(request)
        const start = (exchange: Exchange): void => {
          report?.({ code: attempt.code })
          report = undefined
          sink.start?.(exchange)
        }
        const observed = request.lane === 'watches' || request.quiet ? { ...sink, start } : sink
        attempt = this.#send(request, identity, connection, observed, signals)
        outcome = await attempt.outcome
      } finally {
        semaphore?.release()
      }

      if (attempt.headers.warning) this.#warn(request, attempt.headers.warning)
      if (outcome.type === 'done') return report?.({ code: attempt.code })
      const error = this.#explain(request, identity, outcome)
      report?.({ code: attempt.code, error })
      if (outcome.type === 'thrown') throw error
      if (outcome.type === 'lost') {
        this.#pool.distrust()
        if (outcome.unsent && attempt.code === undefined && retries < MAX_RETRIES) await sleep(20 * retries++, signals)
        else if (reconnected || outcome.timedOut || request.method !== 'GET' || attempt.code !== undefined) throw error
        else reconnected = true
        sink.lost?.()
      } else if (outcome.code === 401 && !reauthenticated) {
        reauthenticated = true
        credentials.refused(identity)
      } else {
        const wait = retryAfter(outcome.code, attempt.headers['retry-after'])
        const mayHaveWritten = request.method !== 'GET' && outcome.code >= 500 && outcome.code !== 503
        // A conflict may be with our own earlier attempt, so the caller must not conclude that nothing was written.
        if (wait === undefined || retries++ >= MAX_RETRIES || (mayHaveWritten && request.isUnrepeatable))
          throw doubt ?? error
        if (mayHaveWritten) doubt = error
        await sleep(wait, signals)
      }
    }
  }

  /** Where a request would go. */
  async endpoint(_: Request): Promise<Endpoint> {
    const observe: Endpoint['observe'] = (request) => this.#observe(request)
    return { access: this.#access, options: this.#options, prefix: this.#prefix, closed: this.#closed.signal, observe }
  }

  /** Pods reach the API server at the same address in most clusters, but each cluster has a CA of its own. */
  async clusterId(): Promise<string> {
    const { credentials } = this.#access
    const { ca } = credentials.current ?? (await credentials.refresh())
    return hashJson(ca?.trim() ?? this.server).slice(0, 8)
  }

  async close(): Promise<void> {
    this.#closed.abort(new ConnectionError('The client was closed.'))
    this.#access.credentials.close()
    await this.#pool.close()
  }

  async #connect(request: Request, signals: Signals): Promise<void> {
    try {
      throwIfAborted(signals)
      await abortable(this.#pool.grow(request.lane), signals)
    } catch (cause) {
      throwIfAborted(signals)
      const error = failed(request.target, `cannot connect to ${this.server}: ${explainDial(cause)}`, cause)
      this.#observe(request)?.({ code: undefined, error })
      throw error
    }
  }

  #observe({ method, path, target: { verb, resource } }: Request): ReturnType<RequestObserver> | undefined {
    return this.#options.observer?.({ method, host: this.#access.server.host, path, verb, resource })
  }

  #send(request: Request, identity: Identity, connection: Connection, sink: Sink, signals: Signals): Attempt {
    const { method, body, accept, contentType } = request
    const headers: Record<string, string | string[]> = {
      accept,
      'user-agent': this.#options.userAgent,
      ...identity.headers,
    }
    if (contentType) headers['content-type'] = contentType
    let path = `${this.#prefix}${request.path}${request.query && '?'}${request.query}`
    let reply = this.#options.requestTimeout
    let { quiet } = request
    if (request.lane === 'watches') {
      // Without pings, the only sign of life that a quiet watch can give is to end on time, so it is kept short.
      const [shortest, spread, grace] = connection.checksHealth ? [300, 300, 30] : [5, 3, 3]
      const seconds = request.timeoutSeconds ?? shortest + Math.floor(Math.random() * spread)
      path += `&timeoutSeconds=${seconds}`
      sink.lasts?.(seconds * 1000)
      quiet = (seconds + grace) * 1000
      reply = Math.min(reply, quiet)
    }
    return new Attempt(connection, { method, path, headers, body }, sink, { reply, quiet }, signals)
  }

  #explain(request: Request, identity: Identity, outcome: Exclude<Outcome, { type: 'done' }>): unknown {
    if (outcome.type === 'thrown') return outcome.error
    if (outcome.type === 'refused')
      return refusal(request.target, statusOf(outcome.code, outcome.body), redactorFor(request, identity))
    const caveat = request.method === 'GET' || outcome.unsent ? '' : '. The change may or may not have been made'
    return failed(request.target, `${outcome.problem} (${this.server})${caveat}`)
  }

  #warn(request: Request, header: string): void {
    for (const [, quoted = ''] of header.matchAll(/299 \S+ "((?:[^"\\]|\\.)*)"/g)) {
      const text = redactorFor(request)(Buffer.from(quoted.replace(/\\(.)/g, '$1'), 'latin1').toString())
      const key = `${request.target.resource} ${text}`
      if (this.#warned.has(key)) continue
      if (this.#warned.size >= REMEMBERED_WARNINGS) this.#warned.clear()
      this.#warned.add(key)
      this.#options.log.warn({ resource: request.target.resource }, `The API server warns: ${text}`)
    }
  }
}

/** How long the server asked us to wait, plus up to a tenth so that clients do not return together. */
function retryAfter(code: number, header: string | undefined): number | undefined {
  if ((code !== 429 && code < 500) || !header) return undefined
  const wait = /^\d+$/.test(header) ? Number(header) * 1000 : Date.parse(header) - Date.now()
  return Number.isNaN(wait) ? undefined : Math.min(Math.max(wait, 10), LONGEST_WAIT) * (1 + Math.random() / 10)
}
