/**
 * One connection to a pod, in Kubernetes' channel protocol: the first byte of each message names its channel.
 *
 * It has a connection of its own, dialled like the client's others. Its request is sent again only after a 401
 * or a refusal of the protocol, both of which come before anything starts.
 */
import { type EventEmitter, once } from 'node:events'
import type { IncomingMessage } from 'node:http'
import type { Socket } from 'node:net'
import { ConfigError } from '../../resource/errors.ts'
import { cannot, failed, statusOf } from '../codec/explain.ts'
import { redactorFor } from '../codec/redact.ts'
import type { Identity } from '../config/credentials.ts'
import { type ApiError, isApiError } from '../errors.ts'
import { dial, explainDial } from '../http/dial.ts'
import { CONNECT_TIMEOUT } from '../http/pool.ts'
import type { Request } from '../http/request.ts'
import type { Endpoint } from '../http/transport.ts'
import { abortable, Deadline, onAbort, type Signals, throwIfAborted } from '../http/waiting.ts'
import type { StreamCall } from './api.ts'
import { refusedStream } from './errors.ts'
import { SpdyPeer } from './spdy.ts'

export const V4: string = 'v4.channel.k8s.io'
export const V5: string = 'v5.channel.k8s.io'
export const SPDY: string = 'SPDY/3.1'
/** The API server's answer to an exec that asks for no upgrade. */
const UPGRADE_REQUIRED = 'Upgrade request required'
/** The test kit's kubelet refuses SPDY with this. No API server translates its WebSockets, so their status is true. */
export const SERVES_V5: string = 'This kubelet serves WebSockets itself'

const SPDY_REFUSED =
  'a gateway refuses SPDY, and over a WebSocket the API server can report success for a command that failed. ' +
  'Nothing was run. Let SPDY through, or pass allowWebSocket and check the output for proof that the command finished.'

const LARGEST_MESSAGE = 4 << 20
const LARGEST_REFUSAL = 2 << 20
const INPUT_CHUNK = 32 << 10
/** Reading stops while this much waits for a slow consumer. */
const BACKLOG = 1 << 20
const PING_AFTER = 5
/** A pipe holds this much. More that a pod has yet to read can hold up the answer to a ping for any time. */
const BUFFERED_INPUT = 64 << 10

/** What is used of a WebSocket. */
interface Peer extends EventEmitter {
  readonly isPaused: boolean
  pause(): void
  resume(): void
  ping(): void
  send(message: Buffer, sent: (error?: Error | null) => void): void
}

export interface Conversation {
  readonly call: StreamCall
  readonly request: Request
  readonly protocol: string
  /** Whether to use WebSocket v5 where SPDY is refused. */
  readonly allowsV5?: boolean
  /** Ends each message about a connection that was lost after the request had left. */
  readonly caveat: string
  /** Seconds for which the other end may send nothing once the input has ended. Default: no limit. */
  readonly linger?: number
  readonly onOpen?: () => void
  readonly onMessage: (channel: number, data: Buffer) => unknown
}

/** Resolves once the connection has closed and every message is delivered, with whether the other end closed it in order. */
export async function converse(endpoint: Endpoint, conversation: Conversation): Promise<boolean> {
  const { credentials } = endpoint.access
  const signals = [conversation.call.signal, endpoint.closed]
  for (let isFirst = true; ; isFirst = false) {
    throwIfAborted(signals)
    const identity = credentials.current ?? (await abortable(credentials.refresh(), signals))
    const opening = { isOpen: false }
    try {
      return await attempt(endpoint, conversation, identity, signals, opening)
    } catch (error) {
      if (conversation.protocol === SPDY && isUpgradeRefused(error)) {
        if (conversation.allowsV5 || error.status.message === SERVES_V5)
          return converse(endpoint, { ...conversation, protocol: V5 })
        throw new ConfigError(`${cannot(conversation.request.target)}: ${SPDY_REFUSED}`, { cause: error })
      }
      if (!isFirst || opening.isOpen || !isApiError(error, 401)) throw error
      credentials.refused(identity)
    }
  }
}

/** A gateway that carries only WebSockets refuses SPDY with a page of its own, or sends the request on with no upgrade. */
function isUpgradeRefused(error: unknown): error is ApiError {
  if (!isApiError(error) || ![400, 403, 426, 501].includes(error.code)) return false
  return !('kind' in error.status) || [UPGRADE_REQUIRED, SERVES_V5].includes(error.status.message ?? '')
}

async function connect({ access }: Endpoint, request: Request, identity: Identity, signals: Signals): Promise<Socket> {
  throwIfAborted(signals)
  const dialling = new AbortController()
  const stopListening = onAbort(signals, (reason) => dialling.abort(reason))
  const deadline = new Deadline(CONNECT_TIMEOUT, () =>
    dialling.abort(new Error(`no connection within ${CONNECT_TIMEOUT / 1000} s`)),
  )
  try {
    return await dial(access, identity, dialling.signal, ['http/1.1'])
  } catch (cause) {
    throwIfAborted(signals)
    throw failed(request.target, `cannot connect to ${access.server.origin}: ${explainDial(cause)}`, cause)
  } finally {
    deadline.clear()
    stopListening()
  }
}

async function attempt(
  endpoint: Endpoint,
  conversation: Conversation,
  identity: Identity,
  signals: Signals,
  opening: { isOpen: boolean },
): Promise<boolean> {
  const { call, request, protocol, caveat } = conversation
  const { access, options } = endpoint
  const { WebSocket } = await import('ws')
  const socket = await connect(endpoint, request, identity, signals)
  const lost = (problem: string): Error => failed(request.target, `${problem}${caveat}`)
  let report: ReturnType<Endpoint['observe']>
  let [code, stop]: [number | undefined, () => void] = [undefined, () => {}]
  try {
    throwIfAborted(signals)
    call.beforeSend?.()
    report = endpoint.observe(request)
    const path = `${endpoint.prefix}${request.path}?${request.query}`
    const headers = { host: access.server.host, 'user-agent': options.userAgent, ...identity.headers }
    const settings = { createConnection: () => socket, headers, perMessageDeflate: false, maxPayload: LARGEST_MESSAGE }
    const peer: Peer =
      protocol === SPDY
        ? new SpdyPeer(socket, path, headers)
        : new WebSocket(access.server.origin + path, protocol, settings)
    const ended = new Promise<boolean>((resolve, reject) => {
      const seconds = options.requestTimeout / 1000
      const deadline = new Deadline(options.requestTimeout, () => reject(lost(`no answer within ${seconds} s`)))
      stop = () => deadline.clear()
      // Once it is open, `close` follows each error, and what has arrived is still delivered.
      peer.on('error', ({ message }: Error) => opening.isOpen || reject(lost(`the connection failed (${message})`)))
      peer.once('unexpected-response', (_, reply: IncomingMessage) => {
        const refused = (code = reply.statusCode ?? 0)
        void textOf(reply).then((text) =>
          reject(refusedStream(call, statusOf(refused, text), redactorFor(request, identity))),
        )
      })
      peer.once('open', () => {
        deadline.clear()
        opening.isOpen = true
        report?.({ code: 101 })
        report = undefined
        stop = carry(peer, conversation, seconds, { resolve, reject, lost })
      })
    })
    return await abortable(ended, signals)
  } catch (error) {
    report?.({ code, error })
    throw error
  } finally {
    stop()
    socket.destroy()
  }
}

async function textOf(reply: IncomingMessage): Promise<string> {
  let text = ''
  reply.setEncoding('utf8').on('data', (chunk: string) => {
    if (text.length + chunk.length <= LARGEST_REFUSAL) return void (text += chunk)
    text = ''
    reply.destroy()
  })
  await once(reply, 'close').catch(() => {})
  return text
}

interface Ending {
  readonly resolve: (isOrderly: boolean) => void
  readonly reject: (error: unknown) => void
  readonly lost: (problem: string) => Error
}

/** Moves bytes both ways, each at the pace of its taker. Returns the way to stop. */
function carry(peer: Peer, conversation: Conversation, silenceLimit: number, ending: Ending): () => void {
  const { call, protocol, linger = Infinity, onOpen, onMessage } = conversation
  const { resolve, reject, lost } = ending
  let [isOver, isSending, hasInputEnded] = [false, false, false]
  let [backlog, unconfirmed, silent, idle] = [0, 0, 0, 0]
  let delivered: Promise<unknown> = Promise.resolve().then(onOpen)
  delivered.catch(reject)

  peer.on('pong', () => (silent = unconfirmed = 0))
  peer.on('message', (message: Buffer) => {
    silent = idle = 0
    if (message.length < 2) return
    if ((backlog += message.length) > BACKLOG) peer.pause()
    delivered = delivered.then(async () => {
      if (!isOver) await onMessage(message.readUInt8(0), message.subarray(1))
      if ((backlog -= message.length) <= BACKLOG && peer.isPaused) peer.resume()
    })
    delivered.catch(reject)
  })
  peer.once('close', (code: number) => void delivered.then(() => resolve(code === 1000 || code === 1005), reject))

  // Silence is counted in ticks, so a blocked event loop does not count. Nor does the time in which either end is
  // not reading, since a pong waits behind the data.
  const pingEvery = Math.max(1, Math.min(PING_AFTER, Math.floor(silenceLimit / 3)))
  const timer = setInterval(() => {
    if (backlog > 0 || isSending) return void (silent = idle = 0)
    if (++silent > Math.max(silenceLimit, 2) && unconfirmed <= BUFFERED_INPUT)
      return reject(lost(`the connection was silent for ${silenceLimit} s`))
    if (hasInputEnded && ++idle > linger)
      return reject(lost(`the pod was quiet for ${linger} s after end(), which a port-forward cannot pass on to it`))
    if (silent % pingEvery === 0) peer.ping()
  }, 1000)

  const send = async (...parts: Uint8Array[]): Promise<boolean> => {
    if (isOver) return false
    call.beforeSend?.()
    isSending = true
    const message = Buffer.concat(parts)
    unconfirmed += message.length
    const error = await new Promise((sent) => peer.send(message, sent))
    isSending = false
    return !error
  }
  const sendInput = async (input: AsyncIterable<Uint8Array>): Promise<void> => {
    for await (const chunk of input)
      for (let start = 0; start < chunk.length; start += INPUT_CHUNK)
        if (!(await send(Uint8Array.of(0), chunk.subarray(start, start + INPUT_CHUNK)))) return
    hasInputEnded = true
    if (protocol !== V4) await send(Uint8Array.of(255, 0))
  }
  if (call.input) sendInput(call.input).catch(reject)

  return () => {
    isOver = true
    clearInterval(timer)
  }
}
