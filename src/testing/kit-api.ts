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
  readonly startOptions?: TestStartOptions
  /** Default: the one that the run shares. */
  readonly cluster?: TestCluster
  /** On a named cluster, runs the operator from this image. Default: the cluster's `image`. With `''` it runs in this process. */
  readonly image?: string
}

/**
 * An operator under test, in a namespace of its own. A plain name means an object in that namespace.
 * A wait that times out shows the objects, their Events and the last reconciles.
 */
export interface TestOperator extends AsyncDisposable {
  readonly cluster: TestCluster
  /** An administrator's client, whose calls for one object default to the test's namespace. No fault touches it. */
  readonly client: Client
  readonly namespace: string
  /** Where the operator's ServiceAccount and Leases are. */
  readonly operatorNamespace: string
  readonly node: SimulatedNode
  readonly clock: TestClock
  /** Stands between the operator and the API server. */
  readonly proxy: FaultProxy
  /** The running operator. Throws while it is stopped. */
  readonly operator: RunningOperator
  /** The operator's writes so far, failed ones included, without those of Events, Leases and webhook certificates. */
  readonly writes: readonly ProxiedRequest[]
  /** Each run of a handler so far. */
  readonly reconciles: readonly ReconcileReport[]
  /** The operator's log so far, at every level. */
  readonly logs: readonly LogLine[]
  /** Empties `writes`, `reconciles` and `logs`. */
  clear(): void

  /** Creates or changes an object by server-side apply, so a field that you leave out next time is removed. */
  apply<K extends Kind>(kind: K, name: string | ObjectKey, body: BodyOf<K>): Promise<DraftOf<K>>
  /** Applies the objects in files or folders to the test's namespace, whichever namespace they name. */
  applyFiles(...paths: readonly (string | URL)[]): Promise<KubeObject[]>
  /** Reads an object, and throws if there is none. */
  get<K extends Kind>(kind: K, name: string | ObjectKey): Promise<DraftOf<K>>
  /** Reads an object, or gives `undefined`. */
  find<K extends Kind>(kind: K, name: string | ObjectKey): Promise<DraftOf<K> | undefined>
  /** The objects in the test's namespace, or all of a cluster-scoped kind. */
  list<K extends Kind>(kind: K): Promise<DraftOf<K>[]>
  patch<K extends Kind>(
    kind: K,
    name: string | ObjectKey,
    patch: MergePatch<DraftOf<K>> | readonly JsonPatchOperation[],
  ): Promise<DraftOf<K>>
  /** Asks for an object's deletion. Resolves with false if there was none. */
  delete(kind: Kind, name: string | ObjectKey): Promise<boolean>

  /**
   * Waits until the operator has seen everything and is idle, and workloads and garbage collection are at rest.
   * It waits for the first quick retries of a failure, and not for later ones or for a requeue: `clock.advance` runs those.
   */
  settled(options?: WaitOptions): Promise<void>
  /** Waits until an object exists and `predicate` returns something truthy for it. */
  waitFor<K extends Kind>(
    kind: K,
    name: string | ObjectKey,
    predicate?: (object: DraftOf<K>) => unknown,
    options?: WaitOptions,
  ): Promise<DraftOf<K>>
  /** Waits until an object is ready at its current generation. */
  ready<K extends Kind>(kind: K, name: string | ObjectKey, options?: WaitOptions): Promise<DraftOf<K>>
  /** Waits until an object does not exist. */
  gone(kind: Kind, name: string | ObjectKey, options?: WaitOptions): Promise<void>

  /** The Events about one object, about one kind, or in the whole namespace, oldest first. */
  events(kind?: Kind, name?: string | ObjectKey): Promise<DraftOf<typeof Event>[]>
  /** The operator's metrics, as Prometheus would scrape them. */
  metrics(): Promise<string>
  /** The sum of a metric's series that have these labels. Throws if there is none. */
  metric(name: string, labels?: Readonly<Record<string, string>>): Promise<number>

  /** Starts the operator, and waits until it is ready. */
  start(options?: TestStartOptions): Promise<void>
  stop(): Promise<void>
  /** Stops it and starts it with empty caches. Variables of your own modules keep their values. */
  restart(options?: TestStartOptions): Promise<void>
  /** Stops the operator and deletes what the test made, without running finalizers. On the local cluster, CRDs stay. */
  close(): Promise<void>
}
