/**
 * Answers streams to the simulated node from a test's scripts, in the protocols of a real kubelet.
 *
 * Each request goes to the real API server first, which authenticates, authorizes and admits it, and checks the pod and
 * the container. Only if it then fails to dial the Node, which has no address, does a script answer.
 */
import type { IncomingMessage } from 'node:http'
import { Duplex, Readable } from 'node:stream'
import { buffer } from 'node:stream/consumers'
import { type WebSocket, WebSocketServer } from 'ws'
import { SERVES_V5, V4, V5 } from '../../client/streams/channels.ts'
import { NO_ADDRESS } from '../../client/streams/errors.ts'
import { messageOf } from '../../resource/errors.ts'
import type { ObjectKey } from '../../resource/object.ts'
import type { ScriptedKubelet } from '../scripts.ts'
import type { ProxiedRequest } from './request.ts'
import type { Answer } from './upstream.ts'

const CHUNK = 32 << 10

/** The server's answer or, if it has passed the request on to the simulated node, the script's. */
export async function scripted(kubelet: ScriptedKubelet, request: ProxiedRequest, answer: Answer): Promise<Answer> {
  const { resource, subresource = '', namespace, name = '', path, headers } = request
  const isStream = subresource === 'log' || (/^(exec|portforward)$/.test(subresource) && headers.upgrade)
  if (resource !== 'pods' || !isStream || answer.code !== 500) return answer
  const refusal = await buffer(answer.body)
  if (!refusal.includes(NO_ADDRESS)) return { ...answer, body: Readable.from([refusal]) }
  const [key, query] = [{ namespace, name }, new URLSearchParams(path.replace(/^[^?]*/, ''))]
  if (subresource === 'log') return logAnswer(kubelet, key, query)

  // The client then asks again with one.
  if (!headers['sec-websocket-key']) return refused(400, SERVES_V5)

  const upgrade = (incoming: IncomingMessage, socket: Duplex): void => {
    const handleProtocols = (offered: Set<string>): string | false =>
      [V5, V4].find((each) => offered.has(each)) ?? false
    new WebSocketServer({ noServer: true, handleProtocols }).handleUpgrade(
      incoming,
      socket,
      Buffer.alloc(0),
      (peer) => {
        peer.on('error', () => {})
        void (subresource === 'exec' ? serveExec : serveForward)(kubelet, key, query, peer)
      },
    )
  }
  return { code: 101, headers: {}, body: Readable.from([]), upgrade }
}

function failure(error: unknown): string {
  return JSON.stringify({ kind: 'Status', status: 'Failure', reason: 'InternalError', message: messageOf(error) })
}

function refused(code: number, error: unknown): Answer {
  return { code, headers: { 'content-type': 'application/json' }, body: Readable.from([Buffer.from(failure(error))]) }
}

async function logAnswer(kubelet: ScriptedKubelet, key: ObjectKey, query: URLSearchParams): Promise<Answer> {
  try {
    const body = Readable.from(await kubelet.logs(key, query), { objectMode: false })
    return { code: 200, headers: { 'content-type': 'text/plain' }, body }
  } catch (error) {
    return refused(500, error)
  }
}

function send(peer: WebSocket, channel: number, data: string | Uint8Array = ''): void {
  const bytes = Buffer.from(data)
  for (let start = 0; start < bytes.length; start += CHUNK)
    peer.send(Buffer.concat([Uint8Array.of(channel), bytes.subarray(start, start + CHUNK)]))
}

async function serveExec(
  kubelet: ScriptedKubelet,
  key: ObjectKey,
  query: URLSearchParams,
  peer: WebSocket,
): Promise<void> {
  const stdin: Buffer[] = []
  if (query.get('stdin') === 'true')
    await new Promise((resolve) =>
      peer.once('close', resolve).on('message', (message: Buffer) => {
        if (message[0] === 0) stdin.push(message.subarray(1))
        else if (message[0] === 255) resolve(undefined)
      }),
    )
  try {
    const { stdout, stderr, exitCode = 0, cutOff } = await kubelet.exec(key, query, Buffer.concat(stdin).toString())
    send(peer, 1, stdout)
    send(peer, 2, stderr)
    const causes = [{ reason: 'ExitCode', message: String(exitCode) }]
    const failed = { status: 'Failure', reason: 'NonZeroExitCode', details: { causes } }
    if (!cutOff) send(peer, 3, JSON.stringify(exitCode === 0 ? { status: 'Success' } : failed))
  } catch (error) {
    send(peer, 3, failure(error))
  }
  peer.close(1000)
}

async function serveForward(
  kubelet: ScriptedKubelet,
  key: ObjectKey,
  query: URLSearchParams,
  peer: WebSocket,
): Promise<void> {
  const port = Number(query.get('ports'))
  const fail = (error: unknown): void => {
    send(peer, 1, messageOf(error))
    peer.close(1000)
  }
  const socket = new Duplex({
    allowHalfOpen: false,
    read() {},
    write: (chunk: Buffer, _, done) => (send(peer, 0, chunk), done()),
    final: (done) => (peer.close(1000), done()),
  })
  socket.on('error', fail).once('close', () => peer.close(1000))
  peer.on('message', (message: Buffer) => socket.push(message.subarray(1))).once('close', () => socket.push(null))
  for (const channel of [0, 1]) send(peer, channel, Uint8Array.of(port & 255, port >> 8))
  await kubelet
    .portForward(key, port)
    .then((accept) => accept(socket))
    .catch(fail)
}
