import { randomBytes } from 'node:crypto'
import {
  type IncomingHttpHeaders,
  type IncomingMessage,
  type OutgoingHttpHeaders,
  request,
  STATUS_CODES,
} from 'node:http'
import { type Duplex, PassThrough, type Readable } from 'node:stream'
import type { Access } from '../../client/config/access.ts'
import type { Certificates } from '../../client/config/credentials.ts'
import type { Connection, Outgoing } from '../../client/http/connection.ts'
import { dial } from '../../client/http/dial.ts'
import { Pool } from '../../client/http/pool.ts'
import { onAbort } from '../../client/http/waiting.ts'
import type { ProxiedRequest } from './request.ts'

/** Hop-by-hop headers, and `accept-encoding`, so that replies are not compressed and the proxy can read them. */
const NOT_FORWARDED = /^(:.*|connection|keep-alive|transfer-encoding|upgrade|te|host|content-length|accept-encoding)$/

/** The real server's answer. Destroying `body` cancels the request. */
export interface Answer {
  readonly code: number
  readonly headers: IncomingHttpHeaders
  readonly body: Readable
  /** With the code 101: answers the client's request, and takes over its socket. */
  readonly upgrade?: (incoming: IncomingMessage, socket: Duplex) => void
}

/** The start of an HTTP/1.1 response. */
export function headOf(code: number, headers: OutgoingHttpHeaders): string {
  const lines = Object.entries(headers).flatMap(([name, values = []]) =>
    [values].flat().map((each) => `${name}: ${each}`),
  )
  return [`HTTP/1.1 ${code} ${STATUS_CODES[code]}`, ...lines, '', ''].join('\r\n')
}

function forwarded(headers: IncomingHttpHeaders): IncomingHttpHeaders {
  return Object.fromEntries(Object.entries(headers).filter(([name]) => !NOT_FORWARDED.test(name)))
}

/** The proxy's way to the real server. */
export class Upstream {
  /** A request with this token is sent on with the kubeconfig's credentials. Any other keeps its own. */
  readonly token: string = randomBytes(24).toString('hex')
  readonly #access: Access
  readonly #own: Pool
  readonly #others: Pool
  readonly #closing = new AbortController()

  constructor(access: Access) {
    this.#access = access
    this.#own = new Pool(access)
    this.#others = new Pool(access)
  }

  async send(
    { method, path, verb, headers: { upgrade } }: ProxiedRequest,
    rawHeaders: readonly string[],
    bytes: Buffer,
  ): Promise<Answer> {
    const { credentials, server } = this.#access
    const identity = credentials.current ?? (await credentials.refresh())
    const headers: Record<string, string | string[]> = {}
    for (let i = 0; i < rawHeaders.length; i += 2) {
      const [name, value] = [rawHeaders[i]?.toLowerCase() ?? '', rawHeaders[i + 1] ?? '']
      if (!NOT_FORWARDED.test(name)) headers[name] = headers[name] ? [headers[name], value].flat() : value
    }
    const isOwn = headers.authorization === `Bearer ${this.token}`
    if (isOwn) {
      delete headers.authorization
      Object.assign(headers, identity.headers)
    }
    const outgoing = {
      method,
      path: server.pathname.replace(/\/+$/, '') + path,
      headers,
      body: bytes.length > 0 ? bytes : undefined,
    }
    const certificates = isOwn ? identity : { ca: identity.ca }
    if (upgrade) return this.#upgrade(outgoing, upgrade, certificates)
    const pool = isOwn ? this.#own : this.#others
    const lane = verb === 'watch' ? 'watches' : 'requests'
    pool.present(certificates)
    let connection: Connection | undefined
    while (!(connection = pool.pick(lane))) {
      this.#closing.signal.throwIfAborted()
      await pool.grow(lane)
    }

    return new Promise((resolve, reject) => {
      const body = new PassThrough().on('error', reject)
      const exchange = connection.send(outgoing, {
        head(code, all) {
          if (code === 401 && isOwn) credentials.refused(identity)
          resolve({ code, body, headers: forwarded(all) })
        },
        data: (chunk) => body.writable && body.write(chunk),
        end: () => body.end(),
        fail: (problem) => body.writableEnded || body.destroy(new Error(problem)),
        alive() {},
      })
      body.on('close', () => body.writableEnded || exchange.cancel())
    })
  }

  async #upgrade({ method, path, headers }: Outgoing, upgrade: string, certificates: Certificates): Promise<Answer> {
    const { signal } = this.#closing
    const socket = await dial(this.#access, certificates, signal, ['http/1.1'])
    socket.once(
      'close',
      onAbort([signal], () => socket.destroy()),
    )
    const all = { ...headers, host: this.#access.server.host, connection: 'Upgrade', upgrade }
    return new Promise((resolve, reject) => {
      request({ method, path, headers: all, createConnection: () => socket })
        .on('error', reject)
        .on('response', (body) => {
          body.once('close', () => socket.destroy())
          resolve({ code: body.statusCode ?? 0, headers: forwarded(body.headers), body })
        })
        .on('upgrade', (reply, _, head) => {
          const join = (_: unknown, client: Duplex): void => {
            client.write(headOf(101, reply.headers))
            client.write(head)
            client.pipe(socket).pipe(client)
            socket.once('close', () => client.end())
          }
          resolve({ code: 101, headers: {}, body: socket, upgrade: join })
        })
        .end()
    })
  }

  async close(): Promise<void> {
    this.#closing.abort(new Error('The proxy was closed.'))
    this.#access.credentials.close()
    await Promise.all([this.#own.close(), this.#others.close()])
  }
}
