import { mkdtemp, rm } from 'node:fs/promises'
import { createSecureServer, type Http2Session } from 'node:http2'
import { createServer } from 'node:https'
import type { Socket } from 'node:net'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { findAccess } from '../../client/config/find-access.ts'
import { loopbackCertificates } from '../../cluster/certificates.ts'
import { writeKubeconfig } from '../../cluster/credentials.ts'
import { milliseconds } from '../../resource/duration.ts'
import type { Fault, FaultCount, FaultProxy, ProxyInterceptor, ProxyOptions } from './api.ts'
import type { ActiveFault } from './faults.ts'
import { listen, Network } from './network.ts'
import { errorEvent, failureStatus, Relay } from './relay.ts'
import { matches, type ProxiedRequest, type RequestMatch } from './request.ts'
import { Upstream } from './upstream.ts'
import type { WatchRelay } from './watch.ts'

export type { Fault, FaultCount, FaultProxy, ProxyInterceptor, ProxyOptions, ProxyReply } from './api.ts'
export type { ProxiedRequest, RequestMatch } from './request.ts'

type Action = (fault: ActiveFault<unknown>, forward: () => Promise<void>) => ReturnType<ProxyInterceptor>

/** Starts a proxy on loopback in front of a kubeconfig's cluster. Point a client or an operator at its `kubeconfig`. */
export async function startProxy(options: ProxyOptions): Promise<FaultProxy> {
  const { kubeconfig, http1 = false, record = true, streamingLists = false, kubelet } = options
  const access = await findAccess({ kubeconfig })
  const certificates = await loopbackCertificates()
  const folder = await mkdtemp(join(tmpdir(), 'setpoint-proxy-'))
  const requests: ProxiedRequest[] = []
  const upstream = new Upstream(access)
  const relay = new Relay(upstream, (request) => record && requests.push(request), { kubelet, streamingLists })

  const sessions = new Set<Http2Session>()
  // The stream limit is the API server's. Node's own limits on memory and resets would add faults that nobody asked for.
  const limits = { settings: { maxConcurrentStreams: 100 }, maxSessionMemory: 1024, streamResetBurst: 1e6 }
  const tls = http1
    ? createServer({ ...certificates.server, keepAliveTimeout: 0 }, relay.handle)
    : createSecureServer({ ...certificates.server, ...limits, allowHTTP1: true }, relay.handle).on(
        'session',
        (session) => {
          sessions.add(session.on('close', () => sessions.delete(session)))
        },
      )
  // A command travels in the URL, for which the API server allows 1 MiB.
  Object.assign(tls, { maxHeaderSize: 1 << 20 }).on('upgrade', relay.handleUpgrade)
  const sockets = new Set<Socket>()
  tls.on('connection', (socket: Socket) => sockets.add(socket.on('close', () => sockets.delete(socket))))
  const network = new Network(await listen(tls))
  const server = `https://127.0.0.1:${await listen(network.server)}`
  const user = { server, ca: certificates.authority.cert, token: upstream.token, namespace: access.namespace }

  const watches = (match: RequestMatch = {}): WatchRelay[] =>
    [...relay.watches].filter(({ request }) => matches(match, request))
  const lag = (delay: number, match: RequestMatch = {}, coalesce = false): Fault =>
    relay.lags.add({ match, delay }, () => watches(match).forEach((watch) => watch.release(coalesce)))
  const counted = (match: RequestMatch, { times = 1 }: FaultCount = {}, action: Action): Fault => {
    let taken = 0
    const fault: ActiveFault<unknown> = relay.interceptors.add((request, forward) => {
      if (taken >= times || !matches(match, request)) return undefined
      taken++
      return action(fault, forward)
    })
    return fault
  }

  return {
    kubeconfig: await writeKubeconfig(join(folder, 'kubeconfig'), user),
    server,
    requests,
    get writes() {
      return requests.filter(({ method, dryRun }) => method !== 'GET' && !dryRun)
    },
    get connections() {
      return network.connections
    },
    clear: () => void requests.splice(0),
    reset: () => network.reset(),
    blackhole: () => network.blackhole(),
    goAway: () => sessions.forEach((session) => session.close()),
    refuse() {
      network.reset()
      return network.refusals.add(undefined)
    },
    answer: (match, reply, count) =>
      counted(match, count, (fault) => {
        fault.hit()
        return reply
      }),
    holdResponse: (match, count) =>
      counted(match, count, async (fault, forward) => {
        await forward()
        fault.hit()
        await fault.ended
      }),
    loseResponse: (match, count) =>
      counted(match, count, async (fault, forward) => {
        await forward()
        fault.hit()
        return 'drop' as const
      }),
    trickle: (match = {}, bytes = 1) => relay.trickles.add({ match, bytes: Math.max(1, Math.floor(bytes)) }),
    intercept(interceptor) {
      const fault: ActiveFault<unknown> = relay.interceptors.add((request, forward) => {
        fault.hit()
        return interceptor(request, forward)
      })
      return fault
    },
    closeWatches: (match) => watches(match).forEach((watch) => watch.cut()),
    expireWatches: (match) => watches(match).forEach((watch) => watch.cut(errorEvent(failureStatus(410)))),
    delayWatches: (delay, match) => lag(milliseconds(delay), match),
    holdWatches: (match, options) => lag(Infinity, match, options?.coalesce),
    async close() {
      const stopped = [network.server, tls].map((each) => new Promise((resolve) => each.close(resolve)))
      network.reset()
      for (const socket of relay.upgrades) socket.destroy()
      for (const session of sessions) session.destroy()
      // A destroyed session can leave its socket open, and the server would wait for that.
      for (const socket of sockets) socket.destroy()
      await Promise.all([...stopped, upstream.close(), rm(folder, { recursive: true, force: true })])
    },
  }
}
