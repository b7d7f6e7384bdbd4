import type { DeleteOptions } from '../../client/api.ts'
import type { Store } from '../../client/store.ts'
import type { SubresourceOf } from '../../client/store-types.ts'
import type { Pods } from '../../client/streams/api.ts'
import type { Pod } from '../../kinds/core.ts'
import type { OperatorState, StandardStatus } from '../../resource/conditions.ts'
import type { BodyOf, DraftOf, GroupKindOf, Kind, ObjectOf, StatusOf } from '../../resource/kind.ts'
import type { AnyObject, ObjectKey } from '../../resource/object.ts'
import type { NoServices, ServiceValues, Uses } from '../../services/service.ts'
import type { Logger } from '../../telemetry/logger.ts'
import type { External, WithExternals } from './external.ts'
import type { GetOnly, PodRight, Query, Watch, WatchedKind, Writes } from './uses.ts'

/** A kind listed in `owns`. */
export interface DeclaredInOwns<GroupKind extends string> extends Kind {
  readonly '~groupKind'?: GroupKind
}

/** The handler's own kind, or one listed in `owns`, `reads`, `watches` or `writes`. */
export interface Declared<GroupKind extends string> extends Kind {
  readonly '~groupKind'?: GroupKind
}

/** A name in the parent's namespace, or a full key. A cluster-scoped parent has no namespace, so it must give one for a namespaced object. */
export type NameOrKey<Parent extends Kind, K extends Kind> =
  DraftOf<Parent> extends { metadata: { namespace: string } }
    ? string | ObjectKey
    : DraftOf<K> extends { metadata: { namespace: string } }
      ? KeyWithNamespace
      : string | ObjectKey

/** The key of a namespaced object. */
export interface KeyWithNamespace {
  readonly namespace: string
  readonly name: string
}

/** The options of `prune`. */
export interface PruneOptions {
  /** Children that are still wanted, although this reconcile left them as they are. */
  readonly keep?: readonly ({ readonly metadata: { readonly uid: string } } | undefined)[]
}

/** The options of every call that makes a child. */
export interface RetainOptions {
  /**
   * The child outlives its parent, and `prune` leaves it. A later parent of the same name takes it back. If users decide,
   * pass their choice every time, as in `{ retain: spec.keep }`: it then counts even just before a deletion.
   */
  readonly retain?: boolean
}

/** The options of a context's `apply`. */
export interface ChildOptions extends RetainOptions {
  /** Take an existing object that no other controller owns, instead of reporting a conflict. */
  readonly adopt?: boolean
  /**
   * If the server refuses a change to an immutable field, deletes the child and creates it again. With `orphan`, the
   * child's own dependents, such as a StatefulSet's pods, keep running meanwhile.
   */
  readonly recreate?: 'cascade' | 'orphan'
}

/**
 * What `applyAll` takes: a list of objects, one YAML text, or several YAML texts under names that errors then refer to.
 */
export type Manifests = readonly object[] | string | Readonly<Record<string, string>>

/** The options of a context's `applyAll`. */
export interface ApplyAllOptions extends ChildOptions {
  /** The namespace for namespaced objects that name none. Default: the parent's. */
  readonly namespace?: string
}

/** A condition of your own. */
export interface ConditionInput<Status extends boolean | 'Unknown' = boolean> {
  readonly status: Status
  /** Why the condition has this status, in CamelCase, such as `BackupDone`. */
  readonly reason: string
  readonly message?: string
}

/** How the object is doing, for the standard conditions. */
export interface Health extends Pick<OperatorState, 'descriptiveState' | 'details'> {
  /**
   * Sets the condition `Ready`. While it is false, `Reconciling` is true. A reconcile that succeeds and does not set it
   * counts as ready.
   */
  readonly ready?: boolean
  /** Sets the condition `Stalled`: the object is not ready, and will stay so until a person acts. */
  readonly stalled?: boolean
  /** The reason on the conditions, in CamelCase, such as `RollingOut`. */
  readonly reason?: string
  /** The message on the conditions, for people to read. */
  readonly message?: string
  /** Conditions of your own, by type. `undefined` removes one. */
  readonly conditions?: Readonly<Record<string, ConditionInput<boolean | 'Unknown'> | undefined>>
}

/** The status fields that a handler may set: all but those that the engine keeps. */
export type StatusFields<Status> = [Status] extends [never]
  ? Record<string, never>
  : Omit<Status, 'operatorStates' extends keyof Status ? keyof StandardStatus : never> extends infer Own
    ? { [Field in keyof Own]?: Own[Field] }
    : never

/** The entries of `writes` for the kind `K`. */
export type WritesOn<W extends Writes, K extends Kind> = W extends unknown
  ? K extends Declared<GroupKindOf<W['kind']>>
    ? W
    : never
  : never

/** The names of the indexes that the watches `W` declare on the kind `K`. */
export type IndexesOn<W extends Watch, K extends Kind> =
  W extends Watch<infer Watched, infer Index> ? (GroupKindOf<K> extends GroupKindOf<Watched> ? Index : never) : never

/** The verbs that the entries `W` of `writes` allow on the object itself. */
export type ObjectVerbs<W extends Writes> = Exclude<
  W,
  { readonly subresources: readonly [string, ...string[]] }
>['verbs'][number]

/** The verbs that the entries `W` of `writes` allow on one subresource. */
export type SubresourceVerbs<W extends Writes, Name> = W extends { readonly subresources: readonly (infer Each)[] }
  ? Name extends Each
    ? W['verbs'][number] | (W extends { readonly read: false } ? never : 'get')
    : never
  : never

/** The kinds that a handler may get. */
export type Gettable<Read extends Kind, Written extends Writes> = GroupKindOf<
  Read | Exclude<Written, { readonly read: false }>['kind']
>

/** The kinds that a handler may list. */
export type Listable<Read extends Kind, Written extends Writes> = Gettable<
  Read extends unknown ? (keyof GetOnly extends keyof Read ? never : Read) : never,
  Exclude<Written, { readonly names: readonly string[] }>
>

/** The subresources that the entries `W` of `writes` declare, each with the methods that its verbs allow. */
export interface DeclaredSubresources<K extends Kind, W extends Writes> {
  /** One of the kind's subresources in `writes`, such as `eviction` or `scale`. */
  subresource<Name extends Extract<W, { readonly subresources: readonly string[] }>['subresources'][number]>(
    name: Name,
  ): Pick<
    SubresourceOf<K, Name>,
    keyof SubresourceOf<K, Name> &
      (SubresourceVerbs<W, Name> | ('patch' extends SubresourceVerbs<W, Name> ? 'apply' : never))
  >
}

/** The part of a {@link Store} that the entries `W` of `writes` allow, and the methods in `More`. */
export type StoreFor<K extends Kind, W extends Writes, More extends keyof Store<K>> = Pick<
  Store<K>,
  | More
  | { create: 'add'; update: 'update'; patch: 'patch' | 'apply'; delete: 'delete' }[ObjectVerbs<W>]
  | ('create' | 'update' extends ObjectVerbs<W> ? 'upsert' : never)
  | ('update' extends SubresourceVerbs<W, 'status'> ? 'updateSubresource' : never)
> &
  ([Extract<W, { readonly subresources: readonly string[] }>] extends [never] ? unknown : DeclaredSubresources<K, W>)

/** The methods of a context's `pods` that each right gives. */
export interface PodMethods {
  exec: 'exec'
  logs: 'logs' | 'followLogs'
  portForward: 'portForward' | 'listen'
}

/** Spells out entries of `writes` and indexes, such as `delete Pod` or `index node of Pod`, so that two contexts can be compared. */
export type Abilities<Entry> = Entry extends Writes
  ? `${Entry['verbs'][number]} ${GroupKindOf<Entry['kind']>}${Entry extends { subresources: readonly string[] } ? `/${Entry['subresources'][number]}` : ''}`
  : Entry extends Watch<infer K, infer Index>
    ? string extends Index
      ? never
      : `index ${Index} of ${GroupKindOf<K>}`
    : never

/** What a function needs its caller to have declared. Give several kinds as a union. */
export interface ContextNeeds {
  /** Default: any kind. */
  readonly parent?: Kind
  readonly owns?: Kind | External
  readonly reads?: Kind
  /** Kinds, or `Watch<typeof Pod, 'node'>` for one that the function looks up by an index. */
  readonly watches?: Kind | Watch
  readonly writes?: Writes
  /** Services by their keys, such as `{ backend: typeof backend }`. */
  readonly uses?: Uses
  /** Such as `'exec' | 'logs'`. */
  readonly pods?: PodRight
}

/**
 * The type of the context for a function of your own, from what that function needs. Any handler that declares at least
 * as much can pass its context in.
 *
 * @example
 * ```ts
 * async function applyConfig({ apply }: ContextWith<{ parent: typeof Site; owns: typeof ConfigMap }>) {
 *   await apply(ConfigMap, 'settings', { data: { theme: 'dark' } })
 * }
 * ```
 */
export type ContextWith<Needs extends ContextNeeds & Record<Exclude<keyof Needs, keyof ContextNeeds>, never>> = Context<
  Needs extends { parent: infer Parent extends Kind } ? Parent : Kind,
  Extract<Needs['owns'], Kind>,
  WatchedKind<Needs['reads']> | WatchedKind<Needs['watches']>,
  Extract<Needs['writes'], Writes>,
  Extract<Needs['watches'], Watch>,
  Needs extends { uses: infer Used extends Uses } ? ServiceValues<Used> : NoServices,
  Extract<Needs['pods'], PodRight>
> &
  WithExternals<Needs['owns'], Needs extends { parent: infer Parent extends Kind } ? Parent : Kind>

/** The context of a handler whose declarations are not known, as in middleware. */
export type AnyContext = Context<Kind, Kind, Kind, Writes>

/**
 * What a handler can do while it works on one object. The functions are bound, so destructure freely.
 *
 * To pass it on to a function of your own, name what that function needs with {@link ContextWith}.
 */
export interface Context<
  Parent extends Kind,
  Owned extends Kind = never,
  Read extends Kind = never,
  Written extends Writes = never,
  Indexed extends Watch = Watch,
  Values = NoServices,
  Rights extends PodRight = never,
> {
  /**
   * Creates or updates a child so that it matches `body`, by server-side apply, and gives the stored object. It sends
   * nothing if the child already matches, and puts back applied fields that someone else has changed. The kind must be
   * in `owns`.
   *
   * @example
   * ```ts
   * const deployment = await apply(Deployment, site.metadata.name, deploymentFor(site))
   * await setStatus({}, { ready: isReady(deployment) })
   * ```
   */
  apply<K extends DeclaredInOwns<GroupKindOf<Owned>>>(
    kind: K,
    name: NameOrKey<Parent, K>,
    body: BodyOf<K>,
    options?: ChildOptions,
  ): Promise<ObjectOf<K>>
  /**
   * Applies a list of objects, or YAML, as children, and gives the stored objects in the same order. The controller's
   * `runtimeKinds` must allow their kinds. Namespaces and CRDs are applied first, and outlive the parent.
   *
   * @example
   * ```ts
   * const chart = await get(ConfigMap, 'rendered-chart')
   * if (!chart?.data) throw new TerminalError('The ConfigMap rendered-chart is missing or empty.')
   * const objects = await applyAll(chart.data)
   * await setStatus({}, { ready: objects.every(isReady) })
   * ```
   */
  applyAll(objects: Manifests, options?: ApplyAllOptions): Promise<AnyObject[]>
  /**
   * Creates a child if it does not exist, and never changes its content afterwards. Use it for a value that is
   * generated once, such as a password. If a user has already made an object of that name, it is used and stays theirs.
   *
   * @example
   * ```ts
   * const secret = await ensure(Secret, site.metadata.name, () => ({ stringData: { token: crypto.randomUUID() } }))
   * ```
   */
  ensure<K extends DeclaredInOwns<GroupKindOf<Owned>>>(
    kind: K,
    name: NameOrKey<Parent, K>,
    make: NoInfer<() => BodyOf<K> | Promise<BodyOf<K>>>,
    options?: RetainOptions,
  ): Promise<ObjectOf<K>>
  /**
   * Keeps a child that cannot be updated, such as a Job. When `body` changes, the old child and its pods are deleted,
   * and then the new one is created.
   *
   * @example
   * ```ts
   * const migration = await replace(Job, childName(site.metadata.name, 'migrate'), jobFor(site))
   * if (!isReady(migration)) return setStatus({}, { ready: false, reason: 'Migrating' })
   * ```
   */
  replace<K extends DeclaredInOwns<GroupKindOf<Owned>>>(
    kind: K,
    name: NameOrKey<Parent, K>,
    body: BodyOf<K>,
    options?: RetainOptions,
  ): Promise<ObjectOf<K>>
  /**
   * Creates a new child on every call, with a name that the server generates from `prefix`. Check `children` first, or
   * each reconcile adds another.
   *
   * @example
   * ```ts
   * if (children(Job).length === 0) await create(Job, `${site.metadata.name}-`, jobFor(site))
   * ```
   */
  create<K extends DeclaredInOwns<GroupKindOf<Owned>>>(
    kind: K,
    prefix: NameOrKey<Parent, K>,
    body: BodyOf<K>,
    options?: RetainOptions,
  ): Promise<ObjectOf<K>>
  /**
   * Lists this parent's children of one kind, including those that were just written. It reads the cache, so it needs
   * no `await`.
   *
   * @example
   * ```ts
   * const active = children(Job).filter((job) => job.status?.active)
   * ```
   */
  children<K extends DeclaredInOwns<GroupKindOf<Owned>>>(kind: K): ObjectOf<K>[]
  /**
   * Deletes a child. Does nothing if there is none, or if the object is someone else's.
   *
   * @example
   * ```ts
   * for (const job of children(Job).filter(isReady)) await remove(Job, job.metadata.name)
   * ```
   */
  remove<K extends DeclaredInOwns<GroupKindOf<Owned>>>(
    kind: K,
    name: NameOrKey<Parent, K>,
    options?: Pick<DeleteOptions, 'propagation'>,
  ): Promise<void>
  /**
   * Deletes the children that an earlier reconcile applied and this one has not. Call it after the last `apply`.
   *
   * @example
   * ```ts
   * if (site.spec.host) await apply(ConfigMap, site.metadata.name, { data: { host: site.spec.host } })
   * await prune() // Deletes the ConfigMap once `host` is taken out of the spec.
   * ```
   */
  prune(options?: PruneOptions): Promise<void>
  /**
   * Runs one independent part of the reconcile, so that its failure does not stop the other parts. If `work` throws,
   * this gives `undefined` and the handler goes on. `prune` then deletes nothing, and the reconcile fails with that
   * error when the handler returns.
   *
   * @example
   * ```ts
   * for (const { metadata } of await list(Namespace, { labels: { tenant: 'true' } })) {
   *   await attempt(() =>
   *     apply(ConfigMap, { namespace: metadata.name, name: 'banner' }, { data: { text: 'Hello' } }),
   *   )
   * }
   * ```
   */
  attempt<T>(work: () => T | Promise<T>): Promise<T | undefined>

  /**
   * Reads one object, or gives `undefined` if there is none. It uses the cache if a watch covers the object, and
   * otherwise asks the API server. If the kind is in `watches`, a later change to the object runs this reconcile again.
   *
   * @example
   * ```ts
   * const tls = await get(Secret, 'tls')
   * if (!tls) return setStatus({}, { ready: false, reason: 'NoCertificate', message: 'Create the Secret tls.' })
   * ```
   */
  get<K extends Declared<Gettable<Parent | Owned | Read, Written>>>(
    kind: K,
    name: NameOrKey<Parent, K>,
  ): Promise<ObjectOf<K> | undefined>
  /**
   * Like `get`, for every object that matches. Without `namespace`, it covers every namespace that the declarations
   * allow, and not only the parent's.
   *
   * @example
   * ```ts
   * const webPods = await list(Pod, { namespace: site.metadata.namespace, labels: { site: site.metadata.name } })
   * ```
   */
  list<K extends Declared<Listable<Parent | Owned | Read, Written>>>(
    kind: K,
    query?: Query<IndexesOn<Indexed, K>>,
  ): Promise<ObjectOf<K>[]>
  /**
   * Gives direct access to a kind on the API server, mainly to change objects that are not children. The store has only
   * the methods that the declarations allow: reads, the verbs and subresources in `writes`, and `patch` and `delete`
   * for a kind in `owns`.
   *
   * @example
   * ```ts
   * // With `writes: [{ kind: Pod, verbs: ['patch'] }]`
   * await store(Pod).patch('web-0', { metadata: { labels: { role: 'primary' } } })
   * ```
   */
  store<K extends Declared<GroupKindOf<Parent | Owned | Read | Written['kind']>>>(
    kind: K,
  ): StoreFor<
    K,
    WritesOn<Written, K>,
    | (GroupKindOf<K> extends Gettable<Parent | Owned | Read, Written> ? 'get' : never)
    | (GroupKindOf<K> extends Listable<Parent | Owned | Read, Written> ? 'list' : never)
    | (GroupKindOf<K> extends GroupKindOf<Owned> ? 'patch' | 'delete' : never)
  >
  /**
   * Whether the cluster serves a kind that was declared with {@link optional}. The object is reconciled again when the
   * answer changes.
   *
   * @example
   * ```ts
   * if (served(ServiceMonitor)) await apply(ServiceMonitor, site.metadata.name, { spec: { jobLabel: 'site' } })
   * ```
   */
  served(kind: Declared<GroupKindOf<Parent | Owned | Read | Written['kind']>>): boolean

  /**
   * Writes the given status fields at once, if they have changed. Fields that you leave out stay, and `undefined`
   * removes one. `health` sets the conditions.
   *
   * @example
   * ```ts
   * await setStatus({ url: `https://${site.spec.host}` }, { ready: false, reason: 'RollingOut' })
   * ```
   */
  setStatus(status: StatusFields<StatusOf<Parent>>, health?: Health): Promise<void>
  /**
   * Records a Kubernetes Event on the object, or on the one given as `about`. A repeat raises the count of the first
   * Event. Record changes and not states, or a settled object keeps causing writes.
   *
   * @example
   * ```ts
   * event('Normal', 'BackupStarted', 'Started the nightly backup.')
   * ```
   */
  event(type: 'Normal' | 'Warning', reason: string, message: string, about?: AnyObject): void

  /**
   * The present time. Use it in place of `new Date()`, so that a test can move it.
   *
   * @example
   * ```ts
   * const age = now().getTime() - Date.parse(site.status?.lastBackupTime ?? '1970-01-01')
   * if (age > parseDuration('24h')) await setStatus({}, { ready: false, reason: 'BackupOverdue' })
   * ```
   */
  now(): Date

  /**
   * Exec, logs and port-forward, as far as the option `pods` allows them. Streams that are still open are closed when
   * the reconcile ends.
   */
  readonly pods: Pick<Pods<NameOrKey<Parent, typeof Pod>>, PodMethods[Rights]>
  /** The started services in `uses`. */
  readonly services: Values
  /**
   * A logger that adds the controller and the object to each line, and masks the values of Secrets that this reconcile
   * has seen.
   */
  readonly log: Logger
  /**
   * Aborts on shutdown, on the loss of the Lease and on timeout. The context's own calls obey it. Pass it on to yours,
   * such as `fetch`.
   */
  readonly signal: AbortSignal
  /**
   * True under `setpoint plan`. The context's own calls then change nothing, and you must skip any side effects of your
   * own.
   */
  readonly dryRun: boolean
  /** Keeps a context from being passed to a function that needs a verb or an index which it lacks. It has no value at run time. */
  readonly '~abilities'?: (needed: Abilities<Written | Writes<Owned, 'patch' | 'delete'> | Indexed>) => void
}
