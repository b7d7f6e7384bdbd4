import type { DraftOf, Kind, ObjectOf } from '../resource/kind.ts'
import type { Frozen, KubeObject, ObjectKey } from '../resource/object.ts'
import type { Labels } from '../resource/selector.ts'

/** Narrows a watch on the server, so that other objects never enter memory. */
export interface Filter {
  /** Default: every namespace that the operator watches. */
  readonly namespaces?: readonly string[]
  readonly labels?: Labels
  /** A field selector, such as `type=kubernetes.io/tls`. */
  readonly fields?: string
}

/** Named ways to look cached objects up. Each gives the values under which to file an object. */
export type Indexes<T> = Readonly<Record<string, (object: T) => string | readonly string[] | undefined>>

/** Which objects to list. */
export interface Query {
  /** Default: every namespace that the operator watches. */
  readonly namespace?: string
  readonly labels?: Labels
  /** Values to look up in declared indexes, such as `{ node: 'worker-1' }`. */
  readonly index?: Readonly<Record<string, string>>
}

/** The options of {@link watching}. */
export interface WatchingOptions<T> extends Filter {
  /** Cache only metadata. `get` and `list` then ask the API server, and changes still trigger. */
  readonly metadataOnly?: boolean
  readonly indexes?: Indexes<T>
  /**
   * The parents to reconcile when an object changes; called with its old and its new state.
   * Needed only for objects that a reconcile has not read: those that it has read trigger it by themselves.
   */
  map?(object: T, parents: (query?: Query) => ObjectKey[]): readonly ObjectKey[]
}

/** An entry of `watches`. */
export interface Watch<K extends Kind = Kind> extends WatchingOptions<Frozen<KubeObject>> {
  readonly watched: K
}

/** Declares a watch with a filter, indexes or a mapping to parents. */
export function watching<K extends Kind, const MetadataOnly extends boolean = false>(
  kind: K,
  options: WatchingOptions<MetadataOnly extends true ? Frozen<Pick<DraftOf<K>, keyof KubeObject>> : ObjectOf<K>> & {
    readonly metadataOnly?: MetadataOnly
  },
): Watch<K> {
  // The engine calls these functions only with objects of this kind.
  return { ...(options as WatchingOptions<unknown>), watched: kind }
}

/** A way to change an object. */
export type WriteVerb = 'create' | 'update' | 'patch' | 'delete'

/** An entry of `writes`: a kind that the handler changes without owning it. */
export interface Writes<K extends Kind = Kind, V extends WriteVerb = WriteVerb> {
  readonly kind: K
  readonly verbs: readonly V[]
  /** Subresources that the verbs also cover, such as `status`. */
  readonly subresources?: readonly string[]
}

export type WatchedKind<W> = W extends Watch<infer K> ? K : W extends Kind ? W : never
