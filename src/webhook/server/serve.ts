import { once } from 'node:events'
import { createServer } from 'node:https'
import type { AddressInfo, Socket } from 'node:net'
import { setTimeout as sleep } from 'node:timers/promises'
import { ConfigError, messageOf } from '../../resource/errors.ts'
import { admissionEndpoint } from '../admission/admit.ts'
import { groupVersions } from '../conversion/conversion.ts'
import { conversionEndpoint } from '../conversion/convert.ts'
import { readIdentity, type ServingCertificate } from '../certificates/identity.ts'
import { reviewListener } from './listener.ts'
import { webhookMetrics } from './metrics.ts'
import { admissionsOf } from '../names.ts'
import { Rotation, type RotationTimes } from '../certificates/rotation.ts'
import type { WebhookHost, WebhookServer } from '../webhook.ts'

/** A server that was called this recently keeps answering this long after `stop`, so that busy connections are closed cleanly. */
const LINGER = 500

/** Resolves once it listens. The certificate follows in the background, however long the API server takes. */
export async function serveWebhooks(host: WebhookHost, times?: RotationTimes): Promise<WebhookServer> {
  const { webhooks, address, log } = host
  const publicUrl = host.url === undefined ? undefined : parseUrl(host.url)
  const mounted = host.certPath ? await readIdentity(host.certPath) : undefined
  const metrics = webhookMetrics(host.registry)
  const admissions = [...admissionsOf(webhooks, 'mutator'), ...admissionsOf(webhooks, 'validator')]
  const endpoints = [
    ...admissions.map((admission) => admissionEndpoint(admission, host, metrics)),
    ...groupVersions([], webhooks).map((versions) => conversionEndpoint(versions, host, metrics)),
  ]
  const listener = reviewListener(endpoints, metrics, log)

  let stopping: Promise<void> | undefined
  let lastCall = -Infinity
  let answering = 0
  const limits = {
    handshakeTimeout: 10_000,
    headersTimeout: 10_000,
    requestTimeout: 30_000,
    connectionsCheckingInterval: 2000,
    // Longer than the API server's 90 s: if this side closed first, a review could be lost in the race.
    keepAliveTimeout: 120_000,
  }
  const server = createServer(limits, (request, response) => {
    lastCall = performance.now()
    answering++
    response.once('close', () => answering--)
    if (stopping) response.setHeader('connection', 'close')
    listener(request, response)
  })
  const sockets = new Set<Socket>()
  server.on('connection', (socket: Socket) => sockets.add(socket.once('close', () => sockets.delete(socket))))
  await once(server.listen(address.port, address.host), 'listening').catch((error: unknown) => {
    throw new ConfigError(`Cannot serve webhooks: ${messageOf(error)}. Choose another --webhook-bind-address.`)
  })
  server.on('error', (error) => log.error(`The webhook server cannot accept a connection: ${error.message}`))

  const { port, address: bound } = server.address() as AddressInfo
  if (publicUrl?.port === '0') publicUrl.port = String(port)
  const use = ({ cert, key, notAfter }: ServingCertificate): void => {
    server.setSecureContext({ cert, key })
    metrics.expiry.set(notAfter / 1000)
  }
  const rotation = new Rotation({ ...host, url: publicUrl?.href.replace(/\/+$/, '') }, use, times)
  rotation.start(mounted)

  async function stop(): Promise<void> {
    await rotation.stop()
    if (performance.now() - lastCall < LINGER) await sleep(LINGER)
    const closed = once(server.close(), 'close')
    for (const deadline = performance.now() + 10_000; answering > 0 && performance.now() < deadline;) await sleep(20)
    for (const socket of sockets) socket.destroy()
    await closed
  }

  const reachable = ['::', '0.0.0.0'].includes(bound) ? '127.0.0.1' : bound.includes(':') ? `[${bound}]` : bound
  return { url: `https://${reachable}:${port}`, problems: () => rotation.problems(), stop: () => (stopping ??= stop()) }
}

function parseUrl(text: string): URL {
  const url = URL.parse(text)
  if (url?.protocol === 'https:' && url.href === url.origin + url.pathname) return url
  throw new ConfigError(
    'Cannot use that --webhook-url: give an https URL with no user, query or fragment, such as https://127.0.0.1:9443.',
  )
}
