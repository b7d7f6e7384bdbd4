import type { Registry } from 'prom-client'
import type { Client } from '../client/api.ts'
import type { ConnectOptions } from '../client/connect.ts'
import type { LoopDeclaration } from '../controller/api/declaration.ts'
import type { Middleware } from '../controller/api/middleware.ts'
import type { ReconcileReport } from '../controller/api/report.ts'
import type { Clock } from '../resource/clock.ts'
import type { Duration } from '../resource/duration.ts'
import type { ObjectKey } from '../resource/object.ts'
import type { ServiceOverride } from '../services/service.ts'
import type { Labels } from '../resource/selector.ts'
import type { Logger } from '../telemetry/logger.ts'

/**
 * How to run an operator. Most options are its flags in camelCase.
 * An address is `host:port` or `:port`; port 0 picks a free one, and the address `0` turns the server off.
 */
export interface StartOptions extends Pick<ConnectOptions, 'kubeconfig' | 'context' | 'maxConcurrentRequests'> {
  /** The namespaces to work in. Default: all. */
  readonly namespaces?: readonly string[]
  /** In place of `namespaces`: works in those with these labels, as they come and go. */
  readonly namespaceSelector?: Labels
  /** Where to serve `/metrics`. Default: off. */
  readonly metricsBindAddress?: string
  /** Serve metrics over TLS, to callers whom the API server allows to get `/metrics`. */
  readonly metricsSecure?: boolean
  /** A folder with `tls.crt` and `tls.key` for the metrics server. Default: a self-signed certificate. */
  readonly metricsCertPath?: string
  /** Where to serve `/healthz` and `/readyz`. Default: off. */
  readonly healthProbeBindAddress?: string
  /** Where to serve the inspector. An address with no host binds to loopback. Default: off. */
  readonly inspectorBindAddress?: string
  /** Serves CPU and heap profiles of the process, on loopback only. Default off. */
  readonly profilingBindAddress?: string
  /** Turns on leader election, so that only one replica runs handlers at a time. */
  readonly leaderElect?: boolean
  /** The namespace of the Lease. Default: the operator's own. */
  readonly leaderElectionNamespace?: string
  /** The name of the Lease. Default: the operator's `leaderElectionId`, or else one made from its name. */
  readonly leaderElectionId?: string
  /** How long other replicas wait before they take a Lease that is not renewed. Whole seconds. Default 15 seconds. */
  readonly leaseDuration?: Duration
  /** How long a holder goes on working without a successful renewal. Default 10 seconds. */
  readonly renewDeadline?: Duration
  /** How often the leader renews its Lease. Default 2 seconds. */
  readonly retryPeriod?: Duration
  /** Divides the work into this many slots among all replicas. */
  readonly shards?: number
  /** Where to serve the webhooks, if the operator has any. Default `:9443`. */
  readonly webhookBindAddress?: string
  /** Where the API server reaches the webhooks when the operator runs outside the cluster. */
  readonly webhookUrl?: string
  /** A folder with a mounted `tls.crt` and `tls.key`. Default: the operator makes and rotates its own. */
  readonly webhookCertPath?: string
  /** Applies the webhooks' namespaces and default match condition itself, since OLM's configurations hold neither. */
  readonly webhookFilter?: boolean
  /** The namespace that it is installed in. Default: the pod's or the context's, or `<name>-system` if a person's context says `default`. */
  readonly operatorNamespace?: string
  /** The lowest level that is logged. Default `info`. */
  readonly logLevel?: 'debug' | 'info' | 'warn' | 'error' | 'silent'
  /** Default: `text` on a terminal, else `json`. */
  readonly logFormat?: 'json' | 'text'
  /** Your own logger, in place of `logLevel` and `logFormat`. */
  readonly log?: Logger
  /** How many objects the caches ask for in each page of a list. */
  readonly pageSize?: number
  /** How long `stop()` waits for handlers that ignore their signal. Default 20 seconds. */
  readonly shutdownTimeout?: Duration
  /** Settings and replacements, such as `[backend.withSettings({ endpoint }), mailer.withValue(fake)]`. */
  readonly services?: readonly ServiceOverride[]
  /** @internal The flags of a standalone operator, for the settings of its services. */
  readonly flags?: ReadonlyMap<string, readonly string[]>
  /** Called after each run of a handler, unless a stop or a lost Lease cut it short. */
  onReconcile?(report: ReconcileReport): void
  /** @internal All code in the process is the operator's. */
  readonly wholeProcess?: boolean
  /** @internal The cluster's own address, if the kubeconfig names a proxy of it. */
  readonly upstream?: string
  /** @internal The controllers' clock, which the test kit can move. */
  readonly clock?: Clock
  /** @internal The test kit's, which goes around the operator's. */
  readonly middleware?: readonly Middleware[]
}

/** A started operator. */
export interface RunningOperator {
  /** A client with the operator's credentials, closed by `stop()`. */
  readonly client: Client
  /** The operator's metrics, to serve from a server of your own. */
  readonly registry: Registry
  /** The base URL of each server that is on. */
  readonly urls: Readonly<Partial<Record<'metrics' | 'health' | 'webhooks' | 'inspector' | 'profiling', string>>>
  /**
   * Whether no handler or periodic task is running, no object waits for its turn, and no free Lease is being taken.
   * Planned retries and requeues do not count.
   */
  readonly idle: boolean
  /** Resolves after `stop()`, and rejects if the operator had to stop itself. */
  readonly stopped: Promise<void>
  /**
   * Why the operator is not ready, as `/readyz` says it. Empty when it is.
   *
   * @example
   * ```ts
   * const problems = running.problems()
   * if (problems.length > 0) console.warn(`Not ready: ${problems.join('; ')}`)
   * ```
   */
  problems(): string[]
  /**
   * Resolves once it is ready. It waits through outages, and rejects only if the operator stops.
   *
   * @example
   * ```ts
   * await running.ready()
   * console.log(`Metrics are at ${running.urls.metrics}`)
   * ```
   */
  ready(): Promise<void>
  /**
   * Resolves once every cache has seen all that the API server held at the moment of the call.
   *
   * @example
   * ```ts
   * await running.client.patch(Site, { name: 'blog' }, { spec: { replicas: 3 } })
   * await running.catchUp()
   * ```
   */
  catchUp(): Promise<void>
  /**
   * Queues an object for one of the operator's controllers or watchers.
   *
   * @example
   * ```ts
   * running.trigger(sites, { namespace: 'shop', name: 'blog' })
   * ```
   */
  trigger(controller: LoopDeclaration, key: ObjectKey): void
  /**
   * Stops the operator: it aborts the handlers' signals, waits for the handlers, releases its Leases, and closes
   * everything that `start` opened.
   *
   * @example
   * ```ts
   * process.once('SIGTERM', () => void running.stop())
   * ```
   */
  stop(): Promise<void>
}
