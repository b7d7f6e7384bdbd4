/**
 * Connections to one API server, in lanes that share none: a busy watch cannot delay a request,
 * and nothing can delay a Lease. A lane grows when its connections are at the server's stream limit.
 */
import type { TLSSocket } from 'node:tls'
import type { Access } from '../config/access.ts'
import type { Connection } from './connection.ts'
import type { Certificates } from '../config/credentials.ts'
import { dial } from './dial.ts'
import { Http1Connection } from './http1-connection.ts'
import { Http2Connection } from './http2-connection.ts'
import { Deadline } from './waiting.ts'

export type Lane = 'requests' | 'watches' | 'leases' | 'urgent' | 'logs'

export const CONNECT_TIMEOUT: number = 6000

export class Pool {
  readonly #access: Access
  readonly #lanes: Record<Lane, Set<Connection>> = {
    requests: new Set(),
    watches: new Set(),
    leases: new Set(),
    urgent: new Set(),
    logs: new Set(),
  }
  readonly #growing = new Map<Lane, Promise<void>>()
  readonly #dials = new Set<AbortController>()
  #certificates: Certificates = {}
  #multiplexed = true

  constructor(access: Access) {
    this.#access = access
  }

  /** Connections made with another client certificate finish their requests and take no more. */
  present(certificates: Certificates): void {
    if (certificates.cert !== this.#certificates.cert) for (const connection of this.#all()) connection.retire()
    this.#certificates = certificates
  }

  pick(lane: Lane): Connection | undefined {
    for (const connection of this.#lanes[lane]) if (connection.free) return connection
    return undefined
  }

  /** Adds a connection. On HTTP/2, all who ask meanwhile share it. */
  grow(lane: Lane): Promise<void> {
    if (!this.#multiplexed) return this.#open(lane)
    const growing = this.#growing.get(lane) ?? this.#open(lane).finally(() => this.#growing.delete(lane))
    this.#growing.set(lane, growing)
    return growing
  }

  /** One connection went silent, so those that cannot check their own health are not trusted either. */
  distrust(): void {
    for (const connection of this.#all()) if (!connection.checksHealth) connection.retire()
  }

  async close(): Promise<void> {
    const connections = this.#all()
    for (const dialling of this.#dials) dialling.abort()
    for (const connection of connections) connection.destroy('the client was closed')
    await Promise.all(connections.map(({ closed }) => closed))
  }

  #all(): Connection[] {
    return Object.values(this.#lanes).flatMap((lane) => [...lane])
  }

  async #open(lane: Lane): Promise<void> {
    const dialling = new AbortController()
    const { signal } = dialling
    const deadline = new Deadline(CONNECT_TIMEOUT, () =>
      dialling.abort(new Error(`no connection within ${CONNECT_TIMEOUT / 1000} s`)),
    )
    this.#dials.add(dialling)
    try {
      const certificates = this.#certificates
      const socket = await dial(this.#access, certificates, signal)
      this.#multiplexed = (socket as Partial<TLSSocket>).alpnProtocol === 'h2'
      const connection = new (this.#multiplexed ? Http2Connection : Http1Connection)(socket, this.#access.server)
      this.#lanes[lane].add(connection)
      void connection.closed.then(() => this.#lanes[lane].delete(connection))
      signal.addEventListener('abort', () => connection.destroy('the connection timed out'))
      if (connection instanceof Http2Connection && !signal.aborted) await connection.ready
      if (certificates.cert !== this.#certificates.cert) return connection.destroy('the certificate changed')
      if (connection.free && !signal.aborted) return
      connection.destroy('the connection was closed')
      throw signal.reason ?? new Error('the server closed the connection at once')
    } finally {
      deadline.clear()
      this.#dials.delete(dialling)
    }
  }
}
