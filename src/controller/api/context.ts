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
  /** The child outlives its parent, and `prune` leaves it. A later parent of the same name takes it back. */
  readonly retain?: boolean
}

/** The options of a context's `apply`. */
export interface ChildOptions extends RetainOptions {
  /** Take an existing object that no other controller owns, instead of reporting a conflict. */
  readonly adopt?: boolean
  /**
   * When an immutable field changed, delete the object and create it anew.
   * With `orphan` its own dependents, such as a StatefulSet's pods, keep running meanwhile.
   */
  readonly recreate?: 'cascade' | 'orphan'
}

/** Objects, the YAML of some, or several texts by the names that errors give them. */
export type Manifests = readonly object[] | string | Readonly<Record<string, string>>

/** The options of a context's `applyAll`. */
export interface ApplyAllOptions extends ChildOptions {
  /** For namespaced objects that name none. Default: the parent's. */
  readonly namespace?: string
}

/** A condition of your own. */
export interface ConditionInput<Status extends boolean | 'Unknown' = boolean> {
  readonly status: Status
  /** In CamelCase. */
  readonly reason: string
  readonly message?: string
}

/** How the object is doing, for the standard conditions. */
export interface Health extends Pick<OperatorState, 'descriptiveState' | 'details'> {
  /** Sets `Ready`, and `Reconciling` while false. A reconcile that succeeds without saying is ready. */
  readonly ready?: boolean
  /** Not ready, and it will stay so until a person acts. */
  readonly stalled?: boolean
  /** In CamelCase. */
  readonly reason?: string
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
 * The context that a function of your own needs. That of any handler which declares at least as much fits it.
 *
 * @example
 * ```ts
 * type Restarter = ContextWith<{ parent: typeof Site; owns: typeof Job; writes: Writes<typeof Pod, 'delete'> }>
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
  WithExternals<Needs['owns']>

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
  /** Keeps a child as described, by server-side apply. Sends nothing if it already is, and repairs drift. */
  apply<K extends DeclaredInOwns<GroupKindOf<Owned>>>(
    kind: K,
    name: NameOrKey<Parent, K>,
    body: BodyOf<K>,
    options?: ChildOptions,
  ): Promise<ObjectOf<K>>
  /**
   * Applies objects, or the YAML of some, whose kinds the controller's `runtimeKinds` allows. Gives them in the same order.
   * Namespaces and CRDs go first, and are retained.
   */
  applyAll(objects: Manifests, options?: ApplyAllOptions): Promise<AnyObject[]>
  /** Creates a child once, and leaves it to its users. One that they made themselves is used, but not owned. */
  ensure<K extends DeclaredInOwns<GroupKindOf<Owned>>>(
    kind: K,
    name: NameOrKey<Parent, K>,
    make: () => BodyOf<K> | Promise<BodyOf<K>>,
    options?: RetainOptions,
  ): Promise<ObjectOf<K>>
  /** Keeps an immutable child, such as a Job. When `body` changes, the old one goes with its pods before the new one comes. */
  replace<K extends DeclaredInOwns<GroupKindOf<Owned>>>(
    kind: K,
    name: NameOrKey<Parent, K>,
    body: BodyOf<K>,
    options?: RetainOptions,
  ): Promise<ObjectOf<K>>
  /** Creates one more child, named by the server after `prefix`. Count them with `children`. */
  create<K extends DeclaredInOwns<GroupKindOf<Owned>>>(
    kind: K,
    prefix: NameOrKey<Parent, K>,
    body: BodyOf<K>,
    options?: RetainOptions,
  ): Promise<ObjectOf<K>>
  /** This parent's children of a kind, from the cache, including those just written. */
  children<K extends DeclaredInOwns<GroupKindOf<Owned>>>(kind: K): ObjectOf<K>[]
  /** Deletes a child. Does nothing if there is none, or if the object is someone else's. */
  remove<K extends DeclaredInOwns<GroupKindOf<Owned>>>(
    kind: K,
    name: NameOrKey<Parent, K>,
    options?: Pick<DeleteOptions, 'propagation'>,
  ): Promise<void>
  /** Deletes the children that `apply` made in an earlier reconcile and has not been given in this one. */
  prune(options?: PruneOptions): Promise<void>
  /**
   * Runs one part of the reconcile, such as one of many namespaces, so that its failure holds up no other part.
   * If the part fails, this gives `undefined`, `prune` deletes nothing, and the reconcile fails with that error when the handler returns.
   */
  attempt<T>(work: () => T | Promise<T>): Promise<T | undefined>

  /** Reads an object: from the cache where a watch can answer, else from the API server. Watched objects trigger on change. */
  get<K extends Declared<Gettable<Parent | Owned | Read, Written>>>(
    kind: K,
    name: NameOrKey<Parent, K>,
  ): Promise<ObjectOf<K> | undefined>
  /** Like `get`, for every object that matches. */
  list<K extends Declared<Listable<Parent | Owned | Read, Written>>>(
    kind: K,
    query?: Query<IndexesOn<Indexed, K>>,
  ): Promise<ObjectOf<K>[]>
  /** Direct access to a kind on the API server: reads, the verbs and subresources in `writes`, and `patch` and `delete` on owned kinds. */
  store<K extends Declared<GroupKindOf<Parent | Owned | Read | Written['kind']>>>(
    kind: K,
  ): StoreFor<
    K,
    WritesOn<Written, K>,
    | (GroupKindOf<K> extends Gettable<Parent | Owned | Read, Written> ? 'get' : never)
    | (GroupKindOf<K> extends Listable<Parent | Owned | Read, Written> ? 'list' : never)
    | (GroupKindOf<K> extends GroupKindOf<Owned> ? 'patch' | 'delete' : never)
  >
  /** Whether the cluster serves an `optional` kind now. The object is reconciled again when that changes. */
  served(kind: Declared<GroupKindOf<Parent | Owned | Read | Written['kind']>>): boolean

  /** Writes the given status fields now, if they changed. Other fields stay; `undefined` removes one. */
  setStatus(status: StatusFields<StatusOf<Parent>>, health?: Health): Promise<void>
  /** Records an Event on the object, or on the one given as `about`. Repeats are counted, not stored again. */
  event(type: 'Normal' | 'Warning', reason: string, message: string, about?: AnyObject): void

  /**
   * The present time. Use it in place of `new Date()`, so that a test can move it.
   *
   * @example if (now() < expiry) return requeueAt(expiry)
   */
  now(): Date

  /** Exec, logs and port-forward, as far as the option `pods` declares them. What is still open is cut when the reconcile ends. */
  readonly pods: Pick<Pods<NameOrKey<Parent, typeof Pod>>, PodMethods[Rights]>
  /** The started services in `uses`. */
  readonly services: Values
  /** Adds the controller and the object to each line, and masks the values of Secrets that this reconcile has seen. */
  readonly log: Logger
  /** Fires on shutdown, Lease loss and timeout. Every call above obeys it; pass it on to your own. */
  readonly signal: AbortSignal
  /** True under `setpoint plan`. The calls above then change nothing; skip your own side effects. */
  readonly dryRun: boolean
  /** Keeps a context from being passed to a function that needs a verb or an index which it lacks. It has no value at run time. */
  readonly '~abilities'?: (needed: Abilities<Written | Writes<Owned, 'patch' | 'delete'> | Indexed>) => void
}
