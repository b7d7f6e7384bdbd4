/** The types of a store's keys, patches and subresources. */
import type { BodyOf, DraftOf, Kind } from '../resource/kind.ts'
import type { Frozen, KubeObject, ObjectKey } from '../resource/object.ts'
import type { JsonPatchOperation, MergePatch, PatchOptions } from './api.ts'
import type { Status } from './errors.ts'

/** An object's name in the store's namespace, or its name and namespace. */
export type StoreKey = string | ObjectKey

/** Edits a copy of an object, or returns its replacement. After a conflict it runs again, on the newer object. */
export type Change<T> = (draft: T) => T | void | Promise<T | void>

/** A strategic merge patch of `T`: list items may be partial too, and any level may hold a directive such as `$patch`. */
export type StrategicPatch<T> = T extends readonly (infer Item)[]
  ? readonly StrategicPatch<Item>[]
  : T extends object
    ? { readonly [P in keyof T]?: StrategicPatch<T[P]> | null } & { readonly [directive: `$${string}`]: unknown }
    : T

/**
 * Changes part of an object. Only built-in kinds take a strategic merge patch.
 * It has one signature, because overloads cannot be called on a union of stores.
 */
export type Patch<T> = <Type extends NonNullable<PatchOptions['type']> = 'merge' | 'json'>(
  key: StoreKey,
  patch: { merge: MergePatch<T>; json: readonly JsonPatchOperation[]; strategic: StrategicPatch<T> }[Type],
  options?: { readonly type?: Type },
) => Promise<T>

/** The options of a store's `apply`. */
export interface StoreApplyOptions {
  /** Names the owner of the applied fields. Writers that share an object need one each, or they remove each other's fields. */
  readonly fieldManager: string
  /** Take over fields that another manager holds. Default false. */
  readonly force?: boolean
}

/** A subresource that answers with `T`. The `apiVersion`, `kind` and name of a body are filled in. */
export interface Subresource<T, Body> {
  /**
   * Reads the subresource. It throws if there is no such object.
   *
   * @example
   * ```ts
   * const { status } = await createStore(client, Deployment).subresource('scale').get('web')
   * ```
   */
  get(key: StoreKey): Promise<T>
  /**
   * Posts to the subresource, as an eviction or a token request does.
   *
   * @example
   * ```ts
   * const tokens = createStore(client, ServiceAccount).subresource('token')
   * const { status } = await tokens.create('builder', { spec: { expirationSeconds: 600 } })
   * ```
   */
  create(key: StoreKey, body?: Body): Promise<T>
  /**
   * Reads the subresource, calls `change` and writes the result, and starts over after a conflict. It writes nothing if
   * nothing changed.
   *
   * @example
   * ```ts
   * const scale = createStore(client, Deployment).subresource('scale')
   * await scale.update('web', ({ spec }) => {
   *   spec.replicas = (spec.replicas ?? 0) + 1
   * })
   * ```
   */
  update(key: StoreKey, change: Change<T>): Promise<T>
  /**
   * Changes part of the subresource, with the same formats as a store's `patch`.
   *
   * @example
   * ```ts
   * const scale = createStore(client, Deployment).subresource('scale')
   * await scale.patch('web', { spec: { replicas: 3 } })
   * ```
   */
  patch: Patch<T>
  /**
   * Sets fields of the subresource by server-side apply.
   *
   * @example
   * ```ts
   * const scale = createStore(client, Deployment).subresource('scale')
   * await scale.apply('web', { spec: { replicas: 3 } }, { fieldManager: 'autoscaler', force: true })
   * ```
   */
  apply(key: StoreKey, body: Body, options: StoreApplyOptions): Promise<T>
}

/** The `scale` subresource. The server leaves out `spec.replicas` when it is 0. */
export interface Scale extends KubeObject {
  spec: { replicas?: number }
  status: { replicas: number; selector?: string }
}

/** The body of an eviction. */
export interface Eviction {
  readonly deleteOptions?: {
    readonly gracePeriodSeconds?: number
    readonly preconditions?: { readonly uid?: string; readonly resourceVersion?: string }
  }
}

/** A ServiceAccount's `token` subresource. */
export interface TokenRequest extends KubeObject {
  spec: {
    audiences?: string[]
    expirationSeconds?: number
    boundObjectRef?: { apiVersion?: string; kind?: string; name?: string; uid?: string }
  }
  status: { token: string; expirationTimestamp: string }
}

/** Kubernetes' own subresources, with the calls that each takes. */
export interface KnownSubresources<K extends Kind> {
  scale: Omit<Subresource<Scale, Frozen<Pick<Scale, 'spec'>>>, 'create'>
  eviction: Pick<Subresource<Status, Eviction>, 'create'>
  token: Pick<Subresource<TokenRequest, Frozen<Pick<TokenRequest, 'spec'>>>, 'create'>
  binding: Pick<Subresource<Status, { readonly target: { readonly kind?: string; readonly name: string } }>, 'create'>
  status: Omit<Subresource<DraftOf<K>, MergePatch<DraftOf<K>>>, 'create'>
}

/** Any other subresource is taken to hold the object itself, as `resize`, `ephemeralcontainers` and `approval` do. */
export type SubresourceOf<K extends Kind, Name extends string> = Name extends keyof KnownSubresources<K>
  ? KnownSubresources<K>[Name]
  : Subresource<DraftOf<K>, BodyOf<K> | Readonly<Record<string, unknown>>>
