/**
 * As much of SPDY/3.1 as a command with input needs, in the shape of a WebSocket with channels.
 *
 * Of the WebSocket protocols only v5 can close stdin. The API server translates v5, and reports success when it loses
 * the runtime's status: if the kubelet dies, or if a command fails before it has read its input. It passes SPDY through,
 * so here a lost status is seen to be lost.
 */
import { EventEmitter } from 'node:events'
import { type OutgoingHttpHeaders, request } from 'node:http'
import type { Socket } from 'node:net'
import { constants, deflateRawSync } from 'node:zlib'

/** By channel. Their streams have the ids 1, 3, 5 and 7. */
const STREAM_TYPES = ['stdin', 'stdout', 'stderr', 'error']
const [STDIN_STREAM, STATUS_CHANNEL, CLOSE_CHANNEL] = [1, 3, 255]
const [SYN_STREAM, SYN_REPLY, PING, GOAWAY] = [0x80030001, 0x80030002, 0x80030006, 0x80030007]
const FIN = 1
const ZLIB_HEADER = Uint8Array.of(0x78, 0x9c)

function word(value: number): Buffer {
  const bytes = Buffer.alloc(4)
  bytes.writeUInt32BE(value)
  return bytes
}

/** @param type - A control frame's version and type, or a data frame's stream. */
function frame(type: number, flags: number, ...parts: Uint8Array[]): Buffer {
  const body = Buffer.concat(parts)
  return Buffer.concat([word(type), word(flags * 2 ** 24 + body.length), body])
}

/** All headers of a connection are one zlib stream. The protocol's dictionary is optional, and replies need not be read. */
function openingFrame(type: string, channel: number): Buffer {
  const fields = ['streamtype', type].flatMap((text) => [word(text.length), Buffer.from(text)])
  const headers = deflateRawSync(Buffer.concat([word(1), ...fields]), { finishFlush: constants.Z_SYNC_FLUSH })
  return frame(SYN_STREAM, 0, word(2 * channel + 1), Buffer.alloc(6), ...(channel === 0 ? [ZLIB_HEADER] : []), headers)
}

export class SpdyPeer extends EventEmitter {
  readonly #socket: Socket
  #unread: Buffer = Buffer.alloc(0)
  #replies: number = 0

  constructor(socket: Socket, path: string, headers: OutgoingHttpHeaders) {
    super()
    this.#socket = socket
    const upgrade = { connection: 'Upgrade', upgrade: 'SPDY/3.1', 'x-stream-protocol-version': 'v4.channel.k8s.io' }
    const sent = request({ path, headers: { ...headers, ...upgrade }, createConnection: () => socket })
    sent.on('error', (error) => this.emit('error', error))
    sent.on('response', (reply) => this.emit('unexpected-response', sent, reply))
    sent.on('upgrade', (_, __, head) => {
      socket.on('data', (chunk: Buffer) => this.#read(chunk))
      socket.once('close', () => {
        this.emit('error', new Error('it was closed'))
        this.emit('close', 1006)
      })
      socket.write(Buffer.concat(STREAM_TYPES.map(openingFrame)))
      this.#read(head)
    })
    sent.end()
  }

  get isPaused(): boolean {
    return this.#socket.isPaused()
  }

  pause(): void {
    this.#socket.pause()
  }

  resume(): void {
    this.#socket.resume()
  }

  ping(): void {
    this.#socket.write(frame(PING, 0, word(1)))
  }

  send(message: Buffer, sent: (error?: Error | null) => void): void {
    const isEnd = message[0] === CLOSE_CHANNEL
    this.#socket.write(isEnd ? frame(STDIN_STREAM, FIN) : frame(STDIN_STREAM, 0, message.subarray(1)), sent)
  }

  #read(chunk: Buffer): void {
    this.#unread = Buffer.concat([this.#unread, chunk])
    while (this.#unread.length >= 8) {
      const end = 8 + this.#unread.readUIntBE(5, 3)
      if (this.#unread.length < end) return
      const [type, body] = [this.#unread.readUInt32BE(0), this.#unread.subarray(8, end)]
      this.#unread = this.#unread.subarray(end)
      this.#take(type, body)
    }
  }

  #take(type: number, body: Buffer): void {
    if (type === SYN_REPLY && ++this.#replies === STREAM_TYPES.length) this.emit('open')
    else if (type === PING && body.equals(word(1))) this.emit('pong')
    else if (type === PING) this.#socket.write(frame(PING, 0, body))
    else if (type === GOAWAY) this.#socket.destroy()
    else if (type < 2 * STREAM_TYPES.length && body.length > 0) {
      const channel = type >> 1
      this.emit('message', Buffer.concat([Uint8Array.of(channel), body]))
      // The status is the runtime's last word, and input that it has left unread can keep it from closing.
      if (channel === STATUS_CHANNEL) this.#socket.destroy()
    }
  }
}
