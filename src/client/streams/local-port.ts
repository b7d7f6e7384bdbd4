/** Listens on loopback, and gives each connection a port-forward of its own. */
import { once } from 'node:events'
import { type AddressInfo, createServer, type Socket } from 'node:net'
import { messageOf } from '../../resource/errors.ts'
import type { Endpoint } from '../http/transport.ts'
import { abortable, throwIfAborted } from '../http/waiting.ts'
import type { PortForwardCall } from './api.ts'
import { badCall, targetOf } from './errors.ts'

const MOST_CONNECTIONS = 256

/** Runs until a signal fires. */
export async function serveLocalPort(
  endpoint: Endpoint,
  call: PortForwardCall,
  forward: (connection: PortForwardCall) => Promise<void>,
): Promise<void> {
  const signals = [call.signal, endpoint.closed]
  const sockets = new Set<Socket>()
  const server = createServer({ allowHalfOpen: true, noDelay: true }, (socket) => {
    const closed = new AbortController()
    sockets.add(socket)
    socket.on('error', () => {}).once('close', () => (sockets.delete(socket), closed.abort()))
    forward({
      ...call,
      signal: closed.signal,
      input: socket.iterator({ destroyOnReturn: false }),
      onOpen() {},
      onOutput: (chunk) => new Promise((resolve) => socket.write(chunk, resolve)),
    }).then(
      () => socket.resume().destroySoon(),
      (error: unknown) => {
        if (socket.destroyed) return
        // Whoever connected sees only a reset, so the cause goes to the log. One that has hung up is not waiting for it.
        if (!socket.readableEnded) endpoint.options.log.warn(messageOf(error))
        socket.resetAndDestroy()
      },
    )
  })
  server.maxConnections = MOST_CONNECTIONS
  throwIfAborted(signals)
  call.beforeSend?.()
  await once(server.listen(call.localPort, '127.0.0.1'), 'listening').catch((error: unknown) => {
    throw badCall(targetOf(call), `${messageOf(error)}. Leave out "localPort" to take any free port`)
  })
  try {
    throwIfAborted(signals)
    call.onOpen((server.address() as AddressInfo).port)
    await abortable(new Promise((_, reject) => server.on('error', reject)), signals)
  } finally {
    server.close()
    for (const socket of sockets) socket.resetAndDestroy()
  }
}
