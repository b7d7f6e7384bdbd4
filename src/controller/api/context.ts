import type { DeleteOptions } from '../../client/api.ts'
import type { Store } from '../../client/store.ts'
import type { SubresourceOf } from '../../client/store-types.ts'
import type { OperatorState, StandardStatus } from '../../resource/conditions.ts'
import type { BodyOf, DraftOf, Kind, ObjectOf, StatusOf } from '../../resource/kind.ts'
import type { ObjectKey } from '../../resource/object.ts'
import type { Logger } from '../../telemetry/logger.ts'
import type { GetOnly, Query, Writes, WriteVerb } from './uses.ts'

/** A kind listed in `owns`. */
export interface DeclaredInOwns<Name extends string> extends Kind {
  readonly kind: Name
}

/** The handler's own kind, or one listed in `owns`, `reads`, `watches` or `writes`. */
export interface Declared<Name extends string> extends Kind {
  readonly kind: Name
}

type InNamespace = { readonly metadata: { readonly namespace: string } }

/** A name in the parent's namespace, or a full key. A cluster-scoped parent has no namespace to lend. */
export type Name<Parent extends Kind, K extends Kind> =
  DraftOf<Parent> extends InNamespace
    ? string | ObjectKey
    : DraftOf<K> extends InNamespace
      ? KeyWithNamespace
      : string | ObjectKey

/** The key of a namespaced object. */
export interface KeyWithNamespace {
  readonly namespace: string
  readonly name: string
}

/** The options of a context's `apply`. */
export interface ChildOptions {
  /** Take an existing object that no other controller owns, instead of reporting a clash. */
  readonly adopt?: boolean
  /**
   * When an immutable field changed, delete the object and create it anew.
   * With `orphan` its own dependents, such as a StatefulSet's pods, keep running meanwhile.
   */
  readonly recreate?: 'cascade' | 'orphan'
}

/** A condition of your own. */
export interface ConditionInput {
  readonly status: boolean
  /** In CamelCase. */
  readonly reason: string
  readonly message?: string
}

/** How the object is doing, for the standard conditions. */
export interface Health extends Pick<OperatorState, 'descriptiveState' | 'details'> {
  /** Sets `Ready`, and `Reconciling` while false. A pass that succeeds without saying is ready. */
  readonly ready?: boolean
  /** Not ready, and it will stay so until a person acts. */
  readonly stalled?: boolean
  /** In CamelCase. */
  readonly reason?: string
  readonly message?: string
  /** Conditions of your own, by type. `undefined` removes one. */
  readonly conditions?: Readonly<Record<string, ConditionInput | undefined>>
}

/** The status fields that a handler may set: all but those that the engine keeps. */
export type StatusFields<Status> = [Status] extends [never]
  ? Record<string, never>
  : Omit<Status, 'operatorStates' extends keyof Status ? keyof StandardStatus : never> extends infer Own
    ? { [Field in keyof Own]?: Own[Field] }
    : never

/** The entries of `writes` for one kind. */
type WritesOn<W extends Writes, Name> = W extends unknown ? (Name extends W['kind']['kind'] ? W : never) : never

type OnSubresources = { readonly subresources: readonly [string, ...string[]] }
type ObjectVerbs<W extends Writes> = Exclude<W, OnSubresources>['verbs'][number]
type SubresourceNames<W extends Writes> = Extract<W, OnSubresources>['subresources'][number]
type SubresourceVerbs<W extends Writes, Name> = W extends OnSubresources
  ? Name extends W['subresources'][number]
    ? W['verbs'][number]
    : never
  : never

type WithoutGetOnly<K extends Kind> = K extends unknown ? (keyof GetOnly extends keyof K ? never : K) : never

/** The names of the kinds that a handler may list. */
type Listable<Read extends Kind, Written extends Writes> = (
  WithoutGetOnly<Read> | Exclude<Written, { readonly names: readonly string[] }>['kind']
)['kind']

interface MethodsByVerb {
  create: 'add'
  update: 'update'
  patch: 'patch' | 'apply'
  delete: 'delete'
}

type StoreMethods<W extends Writes> =
  | MethodsByVerb[ObjectVerbs<W>]
  | ('create' | 'update' extends ObjectVerbs<W> ? 'upsert' : never)
  | ('update' extends SubresourceVerbs<W, 'status'> ? 'updateSubresource' : never)

type SubresourceMethods<V extends WriteVerb> = 'get' | V | ('patch' extends V ? 'apply' : never)

/** The subresources that the entries `W` of `writes` declare, each with the methods that its verbs allow. */
export interface DeclaredSubresources<K extends Kind, W extends Writes> {
  /** One of the kind's subresources in `writes`, such as `eviction` or `scale`. */
  subresource<Name extends SubresourceNames<W>>(
    name: Name,
  ): Pick<SubresourceOf<K, Name>, keyof SubresourceOf<K, Name> & SubresourceMethods<SubresourceVerbs<W, Name>>>
}

/** The part of a {@link Store} that the entries `W` of `writes` allow, and the methods in `More`. */
export type StoreFor<K extends Kind, W extends Writes, More extends keyof Store<K>> = Pick<
  Store<K>,
  'get' | More | StoreMethods<W>
> &
  ([SubresourceNames<W>] extends [never] ? unknown : DeclaredSubresources<K, W>)

/** The context of a handler whose declarations are not known, as in middleware. */
export type AnyContext = Context<Kind, Kind, Kind, Writes>

/**
 * What a handler can do while it works on one object. The functions are bound, so destructure freely.
 *
 * To pass it on to a function of your own, name what that function needs: `Context<typeof Site, typeof Job>`.
 */
export interface Context<
  Parent extends Kind,
  Owned extends Kind = never,
  Read extends Kind = never,
  Written extends Writes = never,
> {
  /** Keeps a child as described, by server-side apply. Sends nothing if it already is, and repairs drift. */
  apply<K extends DeclaredInOwns<Owned['kind']>>(
    kind: K,
    name: Name<Parent, K>,
    body: BodyOf<K>,
    options?: ChildOptions,
  ): Promise<ObjectOf<K>>
  /** Creates a child once, and leaves it to its users. One that they made themselves is used, but not owned. */
  ensure<K extends DeclaredInOwns<Owned['kind']>>(
    kind: K,
    name: Name<Parent, K>,
    make: () => BodyOf<K> | Promise<BodyOf<K>>,
  ): Promise<ObjectOf<K>>
  /** Keeps an immutable child, such as a Job. When `body` changes, the old one goes with its pods before the new one comes. */
  replace<K extends DeclaredInOwns<Owned['kind']>>(
    kind: K,
    name: Name<Parent, K>,
    body: BodyOf<K>,
  ): Promise<ObjectOf<K>>
  /** Creates one more child, named by the server after `prefix`. Count them with `children`. */
  create<K extends DeclaredInOwns<Owned['kind']>>(
    kind: K,
    prefix: Name<Parent, K>,
    body: BodyOf<K>,
  ): Promise<ObjectOf<K>>
  /** This parent's children of a kind, from the cache, including those just written. */
  children<K extends DeclaredInOwns<Owned['kind']>>(kind: K): ObjectOf<K>[]
  /** Deletes a child. Does nothing if there is none, or if the object is someone else's. */
  remove<K extends DeclaredInOwns<Owned['kind']>>(
    kind: K,
    name: Name<Parent, K>,
    options?: Pick<DeleteOptions, 'propagation'>,
  ): Promise<void>
  /** Deletes the children that `apply` made in an earlier pass and has not been given in this one. */
  prune(): Promise<void>
  /**
   * Runs one part of the pass, such as one of many namespaces, so that its failure holds up no other part.
   * It then gives `undefined`, `prune` deletes nothing, and the pass fails with that error when the handler returns.
   */
  attempt<T>(work: () => T | Promise<T>): Promise<T | undefined>

  /** Reads an object: from the cache where a watch can answer, else from the API server. Watched objects trigger on change. */
  get<K extends Declared<(Parent | Owned | Read | Written['kind'])['kind']>>(
    kind: K,
    name: Name<Parent, K>,
  ): Promise<ObjectOf<K> | undefined>
  /** Like `get`, for every object that matches. */
  list<K extends Declared<Listable<Parent | Owned | Read, Written>>>(kind: K, query?: Query): Promise<ObjectOf<K>[]>
  /** Direct access to a kind on the API server: reads, the verbs and subresources in `writes`, and `patch` and `delete` on owned kinds. */
  store<K extends Declared<(Parent | Owned | Read | Written['kind'])['kind']>>(
    kind: K,
  ): StoreFor<
    K,
    WritesOn<Written, K['kind']>,
    | (K['kind'] extends Listable<Parent | Owned | Read, Written> ? 'list' : never)
    | (K['kind'] extends Owned['kind'] ? 'patch' | 'delete' : never)
  >
  /** Whether the cluster serves an `optional` kind now. The object is reconciled again when that changes. */
  served(kind: Declared<(Parent | Owned | Read | Written['kind'])['kind']>): boolean

  /** Writes the given status fields now, if they changed. Other fields stay; `undefined` removes one. */
  setStatus(status: StatusFields<StatusOf<Parent>>, health?: Health): Promise<void>
  /** Records an Event on the object. Repeats are counted, not stored again. */
  event(type: 'Normal' | 'Warning', reason: string, message: string): void

  /** Adds the controller and the object to each line, and masks the values of Secrets that this pass has seen. */
  readonly log: Logger
  /** Fires on shutdown, Lease loss and timeout. Every call above obeys it; pass it on to your own. */
  readonly signal: AbortSignal
  /** True under `setpoint plan`. The calls above then change nothing; skip your own side effects. */
  readonly dryRun: boolean
}
