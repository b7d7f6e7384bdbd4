/**
 * An HTTP/2 connection that fails its requests within 8 s of going silent.
 *
 * Silence is counted in timer ticks and not on the clock. The event loop reads sockets between
 * any two ticks, so blocking it, or pausing the process, cannot make a live connection look dead.
 */
import { connect, constants, type ClientHttp2Session } from 'node:http2'
import type { Socket } from 'node:net'
import { IDLE_SECONDS, type Connection, type Exchange, type Outgoing, type Receiver } from './connection.ts'

const PING_EVERY = 2
/** After this many silent seconds, new requests go elsewhere. */
const SUSPECT_AFTER = 4
const DEAD_AFTER = 7
/** The default of 64 KiB would make a list wait a round trip for every few objects. */
const STREAM_WINDOW = 1 << 20
const CONNECTION_WINDOW = 1 << 24
/** Stream ids run out at 2^31. */
const LAST_STREAM = 2 ** 30

export class Http2Connection implements Connection {
  readonly checksHealth = true
  readonly closed: Promise<void>
  /** Resolves once the server has told its stream limit, or the connection has closed. */
  readonly ready: Promise<void>
  readonly #socket: Socket
  readonly #session: ClientHttp2Session
  readonly #receivers = new Set<Receiver>()
  readonly #timer: NodeJS.Timeout
  #capacity = 0
  #retired = false
  #pinging = false
  #silent = 0
  #sincePing = 0
  #idle = 0

  constructor(socket: Socket, server: URL) {
    const session = connect(server.origin, {
      createConnection: () => socket,
      settings: { enablePush: false, initialWindowSize: STREAM_WINDOW },
      // In MB. Node's default of 10 resets streams when a few large objects are written at once.
      maxSessionMemory: 1024,
    })
    this.#socket = socket
    this.#session = session
    this.#timer = setInterval(() => this.#tick(), 1000).unref()
    this.closed = new Promise((resolve) => socket.once('close', () => resolve()))
    this.ready = new Promise((resolve) => session.once('remoteSettings', () => resolve()).once('close', resolve))
    session.once('connect', () => session.destroyed || session.setLocalWindowSize(CONNECTION_WINDOW))
    session.on('remoteSettings', ({ maxConcurrentStreams = 100 }) => {
      this.#capacity = maxConcurrentStreams
      if (this.#receivers.size === 0) session.unref()
    })
    session.on('goaway', () => (this.#retired = true))
    session.on('error', (error: Error) => this.destroy(`the connection failed (${error.message})`))
    session.on('close', () => this.destroy('the connection was closed'))
  }

  get free(): boolean {
    const usable = !this.#retired && !this.#session.closed && !this.#isGone()
    return usable && this.#silent < SUSPECT_AFTER && this.#receivers.size < this.#capacity
  }

  send({ method, path, headers, body }: Outgoing, receiver: Receiver): Exchange {
    headers[':method'] = method
    headers[':path'] = path
    const stream = this.#session.request(headers, { endStream: body === undefined })
    if (this.#receivers.add(receiver).size === 1) this.#session.ref()
    if ((stream.id ?? 0) > LAST_STREAM) this.#retired = true
    this.#idle = 0

    let failure = 'the connection was closed'
    stream.on('response', (reply) => {
      this.#silent = 0
      receiver.head(reply[':status'] ?? 0, reply)
    })
    stream.on('data', (chunk: Buffer) => {
      this.#silent = 0
      receiver.data(chunk)
    })
    stream.on('end', () => {
      // Node also ends the streams that it cuts short.
      if (stream.rstCode || stream.destroyed) return
      receiver.end()
      // The server may answer before it has read the whole body.
      if (!stream.closed && !stream.writableFinished) stream.close()
    })
    stream.on('error', (error: Error) => (failure = `the connection failed (${error.message})`))
    stream.on('close', () => {
      receiver.fail(failure, stream.rstCode === constants.NGHTTP2_REFUSED_STREAM)
      if (this.#receivers.delete(receiver) && this.#receivers.size === 0) this.#session.unref()
    })
    if (body !== undefined) stream.end(body)
    return {
      pause: () => stream.pause(),
      resume: () => stream.resume(),
      cancel: () => {
        stream.close(constants.NGHTTP2_CANCEL)
        stream.destroy()
      },
    }
  }

  retire(): void {
    this.#retired = true
  }

  destroy(problem: string): void {
    this.#retired = true
    clearInterval(this.#timer)
    for (const receiver of this.#receivers) receiver.fail(problem)
    this.#receivers.clear()
    this.#session.destroy()
    this.#socket.destroy()
  }

  /** The session may not have noticed that its socket is destroyed. */
  #isGone(): boolean {
    return this.#session.destroyed || this.#socket.destroyed
  }

  /** Idle connections are checked too, or the first request after an outage would wait on a dead one. */
  #tick(): void {
    if (this.#isGone()) return this.destroy('the connection was closed')
    if (++this.#silent > DEAD_AFTER) return this.destroy(`the connection was silent for ${DEAD_AFTER} s`)
    if (this.#receivers.size === 0 && (this.#retired || ++this.#idle > IDLE_SECONDS)) return this.destroy('idle')
    if (this.#pinging || ++this.#sincePing < PING_EVERY) return
    // After GOAWAY Node sends no pings. A stream that is still quiet is then cut, and resumes on a new connection.
    if (this.#session.closed) return
    this.#pinging = true
    this.#sincePing = 0
    this.#session.ping((error) => {
      this.#pinging = false
      if (error) return
      this.#silent = 0
      for (const receiver of this.#receivers) receiver.alive()
    })
  }
}
