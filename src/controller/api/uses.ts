import type { Client } from '../../client/api.ts'
import type { Pods } from '../../client/streams/api.ts'
import { ConfigError } from '../../resource/errors.ts'
import type { DraftOf, Kind, ObjectOf } from '../../resource/kind.ts'
import type { Frozen, KubeObject, ObjectKey } from '../../resource/object.ts'
import { type Labels, namespacesProblem } from '../../resource/selector.ts'

/** Narrows a watch on the server, so that other objects never enter memory. */
export interface Filter {
  /**
   * Default: every namespace that the operator watches. The operator gets a Role for the kind in each, and no wider right.
   * A watch covers them whatever `--namespace` says; a controller or watcher works only in those that `--namespace` allows.
   */
  readonly namespaces?: readonly string[]
  /** Only objects with these labels. */
  readonly labels?: Labels
  /** A field selector, such as `type=kubernetes.io/tls`. */
  readonly fields?: string
}

/** Named ways to look cached objects up. Each gives the values under which to file an object. */
export type Indexes<T, Index extends string = string> = Readonly<
  Record<Index, (object: T) => string | readonly string[] | undefined>
>

/** Which objects to list. */
export interface Query<Index extends string = string> {
  /** Default: every namespace in which the declarations allow listing the kind. */
  readonly namespace?: string
  /** Only objects with these labels. */
  readonly labels?: Labels
  /** A field selector, such as `spec.nodeName=worker-1`. The API server answers it, unless a watch has the same one. */
  readonly fields?: string
  /** Values to look up in declared indexes, such as `{ node: 'worker-1' }`. */
  readonly index?: Index extends unknown ? Readonly<Record<Index, string>> : never
}

/** The options of {@link watching}. */
export interface WatchingOptions<T, Index extends string = string> extends Filter {
  /** Cache only metadata. `get` and `list` then ask the API server, and changes still trigger. */
  readonly metadataOnly?: boolean
  /** Functions that file each object under one or more values, by index name. `list` looks them up with `index`. */
  readonly indexes?: Indexes<T, Index>
  /** Whether a change runs the parents that it concerns. A new or deleted object always does. */
  triggerOn?(old: T, object: T): boolean
  /**
   * The parents to reconcile when an object changes; called with its old and its new state.
   * Needed only for objects that a reconcile has not read: those that it has read trigger it by themselves.
   */
  map?(object: T, parents: (query?: Query) => ObjectKey[]): readonly ObjectKey[]
}

/** An entry of `watches`. */
export interface Watch<K extends Kind = Kind, Index extends string = string> extends WatchingOptions<
  Frozen<KubeObject>
> {
  readonly watched: K
  /** Carries the names of its indexes as a type; it has no value at run time. */
  readonly '~indexes'?: readonly Index[]
  /** Tells the cache that the operator's own namespaces do not narrow `namespaces`. @internal */
  readonly unconfined?: boolean
}

/**
 * Declares a watch with a filter, indexes or a mapping to parents.
 *
 * @example
 * ```ts
 * const counter = defineController(Site, {
 *   watches: [watching(Pod, { labels: { app: 'web' }, indexes: { site: (pod) => pod.metadata.labels?.site } })],
 *   async reconcile({ metadata }, { list, setStatus }) {
 *     const webPods = await list(Pod, { namespace: metadata.namespace, index: { site: metadata.name } })
 *     await setStatus({}, { ready: webPods.some(isReady) })
 *   },
 * })
 * ```
 */
export function watching<K extends Kind, const MetadataOnly extends boolean = false, Index extends string = never>(
  kind: K,
  options: WatchingOptions<
    MetadataOnly extends true ? Frozen<Pick<DraftOf<K>, keyof KubeObject>> : ObjectOf<K>,
    Index
  > & {
    readonly metadataOnly?: MetadataOnly
  },
): Watch<K, NoInfer<Index>> {
  const problem = unknownOption(options, [
    'namespaces',
    'labels',
    'fields',
    'metadataOnly',
    'indexes',
    'map',
    'triggerOn',
  ])
  if (problem) throw new ConfigError(`Cannot declare a watch of ${kind.kind}: ${problem}.`)
  // The engine calls these functions only with objects of this kind.
  return { ...(options as WatchingOptions<unknown>), watched: kind }
}

/** A misspelt option would be ignored, and the operator would get the rights that it was meant to give up. */
export function unknownOption(options: object | undefined, known: readonly string[]): string | undefined {
  const unknown = Object.keys(options ?? {}).find((option) => !known.includes(option))
  return unknown === undefined ? undefined : `there is no option "${unknown}". The options are ${known.join(', ')}`
}

/** Narrows the RBAC of an entry of `reads` or `writes`. */
export interface Limits {
  /** Only in these namespaces, whatever `--namespace` says. Default: every namespace that the operator watches. */
  readonly namespaces?: readonly string[]
  /** Only the objects with these names, which rules out `list`. */
  readonly names?: readonly string[]
}

/** What is wrong with limits, if anything. RBAC takes an empty list of names to mean every object. */
export function limitsProblem(kind: Kind, { namespaces, names }: Limits): string | undefined {
  if (namespaces && kind.scope === 'Cluster')
    return `namespaces cannot narrow ${kind.kind}, which is cluster-scoped. Leave it out, or select by labels or name`
  const isName = (name: unknown): boolean => typeof name === 'string' && name !== ''
  if (names !== undefined && !(Array.isArray(names) && names.length > 0 && Array.from(names).every(isName)))
    return 'names must list one name or more, each a string that is not empty'
  return namespacesProblem(namespaces)
}

/** The options of {@link reading}. */
export interface ReadingOptions extends Limits {
  /** Default: `get` and `list`, or only `get` with `names`. */
  readonly verbs?: readonly ['get'] | readonly ['get', 'list']
}

/** An entry of `reads`. */
export interface Reading extends Kind {
  /** Set by {@link reading}. */
  readonly reading?: ReadingOptions
}

/** Marks a kind that cannot be listed. It has no value at run time. */
export interface GetOnly {
  readonly '~getOnly'?: true
}

/**
 * Narrows an entry of `reads`, so that the operator's RBAC has fewer rights than `get` and `list` on every object of
 * the kind.
 *
 * @example
 * ```ts
 * const checker = defineController(Site, {
 *   reads: [reading(Secret, { names: ['tls'] })],
 *   async reconcile(site, { get, setStatus }) {
 *     await setStatus({}, { ready: (await get(Secret, 'tls')) !== undefined })
 *   },
 * })
 * ```
 */
export function reading<K extends Kind, const Options extends ReadingOptions>(
  kind: K,
  options: Options,
): Options extends { verbs: readonly ['get'] } | { names: readonly string[] } ? K & GetOnly : K
export function reading(kind: Kind, options: ReadingOptions): Reading {
  const problem = unknownOption(options, ['namespaces', 'names', 'verbs']) ?? limitsProblem(kind, options)
  if (problem) throw new ConfigError(`Cannot declare a read of ${kind.kind}: ${problem}.`)
  if (options.verbs && !['get', ...(options.names ? [] : ['get,list'])].includes(options.verbs.join()))
    throw new ConfigError(
      `Cannot declare a read of ${kind.kind}: verbs must be ["get"], or ["get", "list"] without names.`,
    )
  return { ...kind, reading: options }
}

/** A way to change an object. */
export type WriteVerb = 'create' | 'update' | 'patch' | 'delete'

/** An entry of `writes`: a kind that the handler changes without owning it. */
export interface Writes<K extends Kind = Kind, V extends WriteVerb = WriteVerb> extends Limits {
  readonly kind: K
  readonly verbs: readonly V[]
  /**
   * Makes the verbs apply to these subresources, such as `eviction` or `scale`. To also write the object itself, add a
   * second entry.
   */
  readonly subresources?: readonly string[]
  /** With `false`, the entry grants no `get` or `list`. The reply to a write still holds the object. Default true. */
  readonly read?: boolean
}

/** What is wrong with an entry of `writes`, if anything. */
export function writesProblem(write: Writes): string | undefined {
  const { kind, verbs, subresources, read = true } = write
  const unknown = unknownOption(write, ['kind', 'verbs', 'subresources', 'namespaces', 'names', 'read'])
  if (unknown) return unknown
  if (!Array.isArray(verbs) || !verbs.every((verb) => ['create', 'update', 'patch', 'delete'].includes(verb)))
    return 'verbs must be a list of "create", "update", "patch" or "delete"'
  if (subresources !== undefined && !(Array.isArray(subresources) && subresources.length > 0))
    return 'subresources must list one subresource or more. Leave it out to write to the object itself'
  if (subresources?.some((each) => typeof each !== 'string' || !/^[a-zA-Z][\w-]*$/.test(each)))
    return 'each subresource must be a plain name such as "scale"'
  if (typeof read !== 'boolean') return 'read must be true or false'
  if (!read && verbs.includes('update'))
    return 'an update reads the object first, so use "patch" or leave out "read: false"'
  return limitsProblem(kind, write)
}

/** Something that a handler may do inside pods. */
export type PodRight = 'exec' | 'logs' | 'portForward'

/** The option `pods`, as `podAccess` makes it. */
export interface PodAccess<Right extends PodRight = PodRight> {
  /** Carries its rights as a type; it has no value at run time. */
  readonly '~rights'?: readonly Right[]
  /** What RBAC must grant. @internal */
  readonly access: readonly (Limits & { kind: Kind; verbs: readonly string[]; subresource?: string })[]
  /** Reached through the declaration, so that an operator that reaches into no pod bundles none of this. @internal */
  bind(client: Client, namespace: string | undefined): Pods
}

/** The kind of an entry of `watches`. */
export type WatchedKind<W> = W extends { readonly watched: infer K extends Kind } ? K : W extends Kind ? W : never
