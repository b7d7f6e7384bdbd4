import { randomBytes } from 'node:crypto'
import type { IncomingHttpHeaders } from 'node:http'
import { PassThrough, type Readable } from 'node:stream'
import type { Access } from '../../client/config/access.ts'
import type { Connection } from '../../client/http/connection.ts'
import { Pool } from '../../client/http/pool.ts'
import type { ProxiedRequest } from './request.ts'

/** Hop-by-hop headers, and `accept-encoding`, so that replies are not compressed and the proxy can read them. */
const NOT_FORWARDED = /^(:.*|connection|keep-alive|transfer-encoding|upgrade|te|host|content-length|accept-encoding)$/

/** The real server's answer. Destroying `body` cancels the request. */
export interface Answer {
  readonly code: number
  readonly headers: IncomingHttpHeaders
  readonly body: Readable
}

/** The proxy's way to the real server. */
export class Upstream {
  /** A request with this token is sent on with the kubeconfig's credentials. Any other keeps its own. */
  readonly token: string = randomBytes(24).toString('hex')
  readonly #access: Access
  readonly #own: Pool
  readonly #others: Pool
  #closed = false

  constructor(access: Access) {
    this.#access = access
    this.#own = new Pool(access)
    this.#others = new Pool(access)
  }

  async send({ method, path, verb }: ProxiedRequest, rawHeaders: readonly string[], bytes: Buffer): Promise<Answer> {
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
    const pool = isOwn ? this.#own : this.#others
    const lane = verb === 'watch' ? 'watches' : 'requests'
    pool.present(isOwn ? identity : { ca: identity.ca })
    let connection: Connection | undefined
    while (!(connection = pool.pick(lane))) {
      if (this.#closed) throw new Error('The proxy was closed.')
      await pool.grow(lane)
    }

    const outgoing = {
      method,
      path: server.pathname.replace(/\/+$/, '') + path,
      headers,
      body: bytes.length > 0 ? bytes : undefined,
    }
    return new Promise((resolve, reject) => {
      const body = new PassThrough().on('error', reject)
      const exchange = connection.send(outgoing, {
        head(code, all) {
          if (code === 401 && isOwn) credentials.refused(identity)
          resolve({
            code,
            body,
            headers: Object.fromEntries(Object.entries(all).filter(([name]) => !NOT_FORWARDED.test(name))),
          })
        },
        data: (chunk) => body.writable && body.write(chunk),
        end: () => body.end(),
        fail: (problem) => body.writableEnded || body.destroy(new Error(problem)),
        alive() {},
      })
      body.on('close', () => body.writableEnded || exchange.cancel())
    })
  }

  async close(): Promise<void> {
    this.#closed = true
    this.#access.credentials.close()
    await Promise.all([this.#own.close(), this.#others.close()])
  }
}
