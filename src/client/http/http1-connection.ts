import { Agent, request } from 'node:http'
import type { Socket } from 'node:net'
import { IDLE_SECONDS, type Connection, type Exchange, type Outgoing, type Receiver } from './connection.ts'

/** One kept-alive HTTP/1.1 socket, for servers and proxies that speak nothing newer. */
export class Http1Connection implements Connection {
  readonly checksHealth = false
  readonly closed: Promise<void>
  readonly #socket: Socket
  readonly #host: string
  readonly #agent: Agent
  readonly #idle: NodeJS.Timeout
  #receiver: Receiver | undefined
  #retired = false

  constructor(socket: Socket, server: URL) {
    this.#socket = socket.unref()
    this.#host = server.host
    // An agent of one socket: the pool does the dialling, so that a request leaves as soon as it is sent.
    this.#agent = Object.assign(new Agent({ keepAlive: true, maxSockets: 1 }), {
      createConnection: (_: unknown, fail: (error: Error) => void) =>
        socket.writable ? socket : fail(new Error('socket closed')),
    })
    this.#idle = setTimeout(() => this.#receiver ?? socket.destroy(), IDLE_SECONDS * 1000).unref()
    this.closed = new Promise((resolve) => socket.once('close', () => resolve(clearTimeout(this.#idle))))
  }

  get free(): boolean {
    return !this.#receiver && !this.#retired && this.#socket.writable
  }

  send({ method, path, headers, body }: Outgoing, receiver: Receiver): Exchange {
    headers.host = this.#host
    if (body !== undefined) headers['content-length'] = String(Buffer.byteLength(body))
    const outgoing = request({ agent: this.#agent, method, path, headers })
    this.#receiver = receiver
    this.#socket.ref()
    const fail = (error: Error): void => {
      if (this.#receiver === receiver) this.destroy(`the connection failed (${error.message})`)
    }
    let reply: NodeJS.ReadableStream | undefined
    outgoing.on('error', fail).on('response', (incoming) => {
      reply = incoming
      incoming.on('error', fail).on('data', (chunk: Buffer) => receiver.data(chunk))
      incoming.on('end', () => {
        this.#receiver = undefined
        if (this.#retired || !outgoing.shouldKeepAlive) this.#socket.destroy()
        else this.#idle.refresh()
        receiver.end()
      })
      receiver.head(incoming.statusCode ?? 0, incoming.headers)
    })
    // As bytes, because Node would write the headers in the encoding of a string body.
    outgoing.end(body === undefined ? undefined : Buffer.from(body))
    return {
      pause: () => reply?.pause(),
      resume: () => reply?.resume(),
      cancel: () => fail(new Error('cancelled')),
    }
  }

  retire(): void {
    this.#retired = true
    if (!this.#receiver) this.#socket.destroy()
  }

  destroy(problem: string): void {
    this.#socket.destroy()
    this.#receiver?.fail(problem)
  }
}
