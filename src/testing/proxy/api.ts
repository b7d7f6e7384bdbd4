import type { Duration } from '../../resource/duration.ts'
import type { ScriptedKubelet } from '../scripts.ts'
import type { ProxiedRequest, RequestMatch } from './request.ts'

/** The options of {@link startProxy}. */
export interface ProxyOptions {
  /** The cluster to stand in front of, and the user to be. */
  readonly kubeconfig: string
  /** Offer HTTP/1.1 alone, as some load balancers do. */
  readonly http1?: boolean
  /** False keeps no log of requests, for long runs. */
  readonly record?: boolean
  /**
   * Lets streaming lists through, as watches. By default it refuses them without a record, as a server that lacks them
   * does, so that a fault on `list` or on `watch` means the same on every cluster.
   */
  readonly streamingLists?: boolean
  /** Answers the streams that reach the simulated node. */
  readonly kubelet?: ScriptedKubelet
}

/** An answer that the proxy gives in the server's place. */
export interface ProxyReply {
  readonly code: number
  readonly headers?: Readonly<Record<string, string>>
  /** Default: a `Status` for a failure, and nothing for a success, which makes a watch close at once. */
  readonly body?: string | object
  /** Answer 200 and put the failure in an `ERROR` event, as a watch does. */
  readonly inStream?: boolean
}

/**
 * Runs for each request, which waits for it. Await `forward()` to act after the server has answered and before the client knows.
 * Return nothing to carry on, a reply to give that instead, or `drop` to cut the request off.
 */
export type ProxyInterceptor = (
  request: ProxiedRequest,
  forward: () => Promise<void>,
) => ProxyReply | 'drop' | void | Promise<ProxyReply | 'drop' | void>

/** A fault that is in force. */
export interface Fault {
  /** How many requests, events or connections it has touched. */
  readonly hits: number
  /** Resolves at the first hit. */
  readonly reached: Promise<void>
  /**
   * Lifts the fault and releases whatever it holds.
   *
   * @example
   * ```ts
   * const outage = t.proxy.refuse()
   * await outage.reached
   * outage.end()
   * ```
   */
  end(): void
}

/** How many requests a fault touches. `Infinity` lasts until `end()`. */
export interface FaultCount {
  /** The number of requests. Default 1. */
  readonly times?: number
}

/** A proxy on loopback in front of a real API server, which records requests and makes things go wrong. */
export interface FaultProxy {
  /** The path of a kubeconfig that leads through the proxy, as the same user. Any other token passes through as it is. */
  readonly kubeconfig: string
  /** The proxy's URL. */
  readonly server: string
  /** Every request so far, in order of arrival. */
  readonly requests: readonly ProxiedRequest[]
  /** The requests that were not reads or dry runs, whatever their outcome. Leases and Events are among them. */
  readonly writes: readonly ProxiedRequest[]
  /** How many connections are open. */
  readonly connections: number
  /**
   * Empties `requests` and `writes`.
   *
   * @example
   * ```ts
   * t.proxy.clear()
   * await t.clock.advance('1h')
   * expect(t.proxy.requests.filter(({ resource }) => resource === 'secrets')).toEqual([])
   * ```
   */
  clear(): void

  /**
   * Resets every open connection.
   *
   * @example
   * ```ts
   * t.proxy.reset()
   * await t.patch(Site, 'blog', { spec: { replicas: 3 } })
   * await t.ready(Site, 'blog')
   * ```
   */
  reset(): void
  /**
   * Drops all bytes on the open connections, without closing them. New connections work.
   *
   * @example
   * ```ts
   * t.proxy.blackhole()
   * await t.patch(Site, 'blog', { spec: { replicas: 3 } })
   * await t.ready(Site, 'blog', { timeout: '1m' })
   * ```
   */
  blackhole(): void
  /**
   * Sends GOAWAY on every open HTTP/2 connection, as a server does before it stops.
   *
   * @example
   * ```ts
   * t.proxy.goAway()
   * await t.settled()
   * ```
   */
  goAway(): void
  /**
   * Resets every open connection, and every new one until the fault ends.
   *
   * @example
   * ```ts
   * const outage = t.proxy.refuse()
   * await t.delete(Deployment, 'blog')
   * outage.end()
   * await t.ready(Deployment, 'blog')
   * ```
   */
  refuse(): Fault

  /**
   * Answers matching requests without forwarding them.
   *
   * @example
   * ```ts
   * t.proxy.answer({ verb: 'apply', resource: 'deployments' }, { code: 500 }, { times: 2 })
   * ```
   */
  answer(match: RequestMatch, reply: ProxyReply, count?: FaultCount): Fault
  /**
   * Forwards matching requests, and keeps the responses until the fault ends.
   *
   * @example
   * ```ts
   * const slow = t.proxy.holdResponse({ verb: 'apply', resource: 'deployments' })
   * await t.apply(Site, 'blog', { spec: { image: 'nginx' } })
   * await slow.reached
   * await t.delete(Site, 'blog')
   * slow.end()
   * ```
   */
  holdResponse(match: RequestMatch, count?: FaultCount): Fault
  /**
   * Forwards matching requests and drops the responses, so a write happens and the operator does not learn of it.
   *
   * @example
   * ```ts
   * const lost = t.proxy.loseResponse({ verb: 'apply', resource: 'deployments' })
   * await t.apply(Site, 'blog', { spec: { image: 'nginx' } })
   * await lost.reached
   * await t.ready(Site, 'blog')
   * ```
   */
  loseResponse(match: RequestMatch, count?: FaultCount): Fault
  /**
   * Sends matching responses, and open watches, this many bytes at a time. Default 1.
   *
   * @example
   * ```ts
   * t.proxy.trickle({ resource: 'sites' }, 16)
   * ```
   */
  trickle(match?: RequestMatch, bytes?: number): Fault
  /**
   * Passes every request through `interceptor`. Earlier faults and interceptors come first.
   *
   * @example
   * ```ts
   * t.proxy.intercept(({ verb, resource }) => {
   *   if (verb === 'delete' && resource === 'jobs') return { code: 403 }
   * })
   * ```
   */
  intercept(interceptor: ProxyInterceptor): Fault

  /**
   * Ends the open watches cleanly. Events that were held or delayed are lost.
   *
   * @example
   * ```ts
   * t.proxy.closeWatches({ resource: 'deployments' })
   * ```
   */
  closeWatches(match?: RequestMatch): void
  /**
   * Ends the open watches with a 410 in the stream. Events that were held or delayed are lost.
   *
   * @example
   * ```ts
   * t.proxy.expireWatches({ resource: 'sites' })
   * ```
   */
  expireWatches(match?: RequestMatch): void
  /**
   * Delivers the events of open and future watches late, in order.
   *
   * @example
   * ```ts
   * t.proxy.delayWatches('500ms', { resource: 'deployments' })
   * ```
   */
  delayWatches(delay: Duration, match?: RequestMatch): Fault
  /**
   * Keeps the events of open and future watches until the fault ends. With `coalesce`, only each object's last state is then delivered.
   *
   * @example
   * ```ts
   * const stale = t.proxy.holdWatches({ resource: 'sites' }, { coalesce: true })
   * await t.patch(Site, 'blog', { spec: { replicas: 2 } })
   * await t.patch(Site, 'blog', { spec: { replicas: 3 } })
   * stale.end()
   * ```
   */
  holdWatches(match?: RequestMatch, options?: { readonly coalesce?: boolean }): Fault

  /**
   * Closes every connection and removes the kubeconfig. `t.close()` does this for you.
   *
   * @example
   * ```ts
   * await t.stop()
   * await t.proxy.close()
   * ```
   */
  close(): Promise<void>
}
