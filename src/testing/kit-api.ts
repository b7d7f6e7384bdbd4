import type { Client, JsonPatchOperation, MergePatch } from '../client/api.ts'
import type { ReconcileReport } from '../controller/api/report.ts'
import type { Event } from '../kinds/core.ts'
import type { RunningOperator, StartOptions } from '../operator/options.ts'
import type { BodyOf, DraftOf, Kind } from '../resource/kind.ts'
import type { KubeObject, ObjectKey } from '../resource/object.ts'
import type { ServiceOverride } from '../services/service.ts'
import type { TestClock } from './clock.ts'
import type { TestCluster } from './cluster.ts'
import type { WaitOptions } from './eventually.ts'
import type { SimulatedNode } from './node.ts'
import type { LogLine } from './operator-under-test.ts'
import type { FaultProxy, ProxiedRequest } from './proxy/proxy.ts'

/** The start options that a test may set. The kit sets the others. */
export type TestStartOptions = Omit<StartOptions, 'kubeconfig' | 'context' | 'log' | 'logLevel' | 'logFormat'>

/** The options of {@link testOperator}. Its `timeout` is the default of every wait. */
export interface TestOptions extends WaitOptions {
  /** Labels of the test's namespace, such as a Pod Security level. */
  readonly namespaceLabels?: Readonly<Record<string, string>>
  /** An existing namespace, such as that of an earlier version of the operator. `close()` leaves it as it is. */
  readonly namespace?: string
  /** More namespaces to watch. With `all` the operator also sees the objects of tests that run beside this one. */
  readonly watchNamespaces?: readonly string[] | 'all'
  /** Runs the operator as `--namespace-selector` does. Give your namespaces these labels, and no other test's. */
  readonly namespaceSelector?: Readonly<Record<string, string>>
  /** False installs the operator and leaves `start()` to you. */
  readonly start?: boolean
  /** Settings and replacements, such as `[backend.withValue(fake)]`. They hold across restarts. */
  readonly services?: readonly ServiceOverride[]
  /** Options for the operator's `start`, such as `leaderElect`. */
  readonly startOptions?: TestStartOptions
  /** The cluster to run on. Default: the one that the test run shares. */
  readonly cluster?: TestCluster
  /** On a named cluster, runs the operator from this image. Default: the cluster's `image`. With `''` it runs in this process. */
  readonly image?: string
}

/**
 * An operator under test, in a namespace of its own. A plain name means an object in that namespace.
 * A wait that times out shows the objects, their Events and the last reconciles.
 */
export interface TestOperator extends AsyncDisposable {
  /** The cluster that the test runs on. */
  readonly cluster: TestCluster
  /** An administrator's client, whose calls for one object default to the test's namespace. No fault touches it. */
  readonly client: Client
  /** The test's own namespace. */
  readonly namespace: string
  /** Where the operator's ServiceAccount and Leases are. */
  readonly operatorNamespace: string
  /** Makes pods, Jobs and claims fail or wait. */
  readonly node: SimulatedNode
  /** The operator's clock, which the test can move. */
  readonly clock: TestClock
  /** The proxy between the operator and the API server, which injects faults. */
  readonly proxy: FaultProxy
  /** The running operator. Throws while it is stopped. */
  readonly operator: RunningOperator
  /** The operator's writes so far, failed ones included, without those of Events, Leases and webhook certificates. */
  readonly writes: readonly ProxiedRequest[]
  /** Each run of a handler so far. */
  readonly reconciles: readonly ReconcileReport[]
  /** The operator's log so far, at every level. */
  readonly logs: readonly LogLine[]
  /**
   * Empties `writes`, `reconciles` and `logs`.
   *
   * @example
   * ```ts
   * t.clear()
   * await t.restart()
   * await t.settled()
   * expect(t.writes).toEqual([])
   * ```
   */
  clear(): void

  /**
   * Creates or changes an object by server-side apply, so a field that you leave out next time is removed.
   *
   * @example
   * ```ts
   * await t.apply(Site, 'blog', { spec: { image: 'nginx', replicas: 2 } })
   * ```
   */
  apply<K extends Kind>(kind: K, name: string | ObjectKey, body: BodyOf<K>): Promise<DraftOf<K>>
  /**
   * Applies the objects in files or folders to the test's namespace, whichever namespace they name.
   *
   * @example
   * ```ts
   * await t.applyFiles(new URL('../samples', import.meta.url))
   * ```
   */
  applyFiles(...paths: readonly (string | URL)[]): Promise<KubeObject[]>
  /**
   * Reads an object, and throws if there is none.
   *
   * @example
   * ```ts
   * const deployment = await t.get(Deployment, 'blog')
   * expect(deployment.spec?.replicas).toBe(2)
   * ```
   */
  get<K extends Kind>(kind: K, name: string | ObjectKey): Promise<DraftOf<K>>
  /**
   * Reads an object, or gives `undefined` if there is none.
   *
   * @example
   * ```ts
   * expect(await t.find(Ingress, 'blog')).toBeUndefined()
   * ```
   */
  find<K extends Kind>(kind: K, name: string | ObjectKey): Promise<DraftOf<K> | undefined>
  /**
   * The objects in the test's namespace, or all of a cluster-scoped kind.
   *
   * @example
   * ```ts
   * expect(await t.list(Job)).toHaveLength(1)
   * ```
   */
  list<K extends Kind>(kind: K): Promise<DraftOf<K>[]>
  /**
   * Changes part of an object, with a merge patch or, for an array, a JSON Patch.
   *
   * @example
   * ```ts
   * await t.patch(Deployment, 'blog', { spec: { replicas: 0 } })
   * await t.waitFor(Deployment, 'blog', ({ spec }) => spec?.replicas === 2)
   * ```
   */
  patch<K extends Kind>(
    kind: K,
    name: string | ObjectKey,
    patch: MergePatch<DraftOf<K>> | readonly JsonPatchOperation[],
  ): Promise<DraftOf<K>>
  /**
   * Asks for an object's deletion. Resolves with false if there was none.
   *
   * @example
   * ```ts
   * await t.delete(Site, 'blog')
   * await t.gone(Site, 'blog')
   * ```
   */
  delete(kind: Kind, name: string | ObjectKey): Promise<boolean>

  /**
   * Waits until nothing more will happen by itself: the operator has seen every change and is idle, and so are the
   * workload controllers and the garbage collector. It waits for the first quick retries of a failure, but not for
   * later ones or for a requeue. `clock.advance` runs those.
   *
   * @example
   * ```ts
   * await t.apply(Site, 'blog', { spec: { image: 'nginx' } })
   * await t.settled()
   * expect(await t.list(Deployment)).toHaveLength(1)
   * ```
   */
  settled(options?: WaitOptions): Promise<void>
  /**
   * Waits until an object exists and `predicate` returns something truthy for it.
   *
   * @example
   * ```ts
   * const blog = await t.waitFor(Site, 'blog', ({ status }) => status?.url)
   * ```
   */
  waitFor<K extends Kind>(
    kind: K,
    name: string | ObjectKey,
    predicate?: (object: DraftOf<K>) => unknown,
    options?: WaitOptions,
  ): Promise<DraftOf<K>>
  /**
   * Waits until an object is ready at its current generation.
   *
   * @example
   * ```ts
   * const blog = await t.ready(Site, 'blog')
   * expect(blog.status?.url).toBe('http://blog')
   * ```
   */
  ready<K extends Kind>(kind: K, name: string | ObjectKey, options?: WaitOptions): Promise<DraftOf<K>>
  /**
   * Waits until an object does not exist.
   *
   * @example
   * ```ts
   * await t.delete(Site, 'blog')
   * await t.gone(Deployment, 'blog')
   * ```
   */
  gone(kind: Kind, name: string | ObjectKey, options?: WaitOptions): Promise<void>

  /**
   * The Events about one object, about one kind, or in the whole namespace, oldest first.
   *
   * @example
   * ```ts
   * const events = await t.events(Site, 'blog')
   * expect(events.map(({ reason }) => reason)).toContain('BackupStarted')
   * ```
   */
  events(kind?: Kind, name?: string | ObjectKey): Promise<DraftOf<typeof Event>[]>
  /**
   * The operator's metrics, as Prometheus would scrape them.
   *
   * @example
   * ```ts
   * expect(await t.metrics()).toContain('# TYPE sites gauge')
   * ```
   */
  metrics(): Promise<string>
  /**
   * The sum of a metric's series that have these labels. Throws if there is none.
   *
   * @example
   * ```ts
   * expect(await t.metric('sites', { image: 'nginx' })).toBe(1)
   * ```
   */
  metric(name: string, labels?: Readonly<Record<string, string>>): Promise<number>

  /**
   * Starts the operator, and waits until it is ready.
   *
   * @example
   * ```ts
   * await using t = await testOperator(operator, { start: false })
   * await t.apply(Site, 'blog', { spec: { image: 'nginx' } })
   * await t.start()
   * ```
   */
  start(options?: TestStartOptions): Promise<void>
  /**
   * Stops the operator and leaves its objects as they are, so that the test can change them while it is down.
   *
   * @example
   * ```ts
   * await t.stop()
   * await t.delete(Deployment, 'blog')
   * await t.start()
   * await t.ready(Deployment, 'blog')
   * ```
   */
  stop(): Promise<void>
  /**
   * Stops the operator and starts it with empty caches. Variables in your own modules keep their values.
   *
   * @example
   * ```ts
   * await t.restart({ leaderElect: true })
   * ```
   */
  restart(options?: TestStartOptions): Promise<void>
  /**
   * Stops the operator and deletes what the test made, without running finalizers. On the local cluster, CRDs stay.
   *
   * @example
   * ```ts
   * const t = await testOperator(operator)
   * try {
   *   await t.applyFiles('samples')
   *   await t.ready(Site, 'blog')
   * } finally {
   *   await t.close()
   * }
   * ```
   */
  close(): Promise<void>
}
