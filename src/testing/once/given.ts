import type { RetainOptions } from '../../controller/api/context.ts'
import type { External } from '../../controller/api/external.ts'
import type { DraftOf, Kind } from '../../resource/kind.ts'
import type { ObjectKey } from '../../resource/object.ts'

/** Any part of a value, at every depth. */
export type Parts<T> = T extends readonly (infer Item)[]
  ? readonly Parts<Item>[]
  : T extends object
    ? { readonly [P in keyof T]?: Parts<T[P]> }
    : T

/** As much of a stored object as the handler reads. */
export type GivenBody<K extends Kind> = Parts<DraftOf<K>>

/** What is observed of a thing outside the cluster. */
export interface GivenExternal<Spec, Status> {
  readonly spec?: Parts<Spec>
  readonly status?: Parts<Status>
}

/** How a given child was made. `prune` deletes only those from `apply` that are not retained. */
export interface GivenChildOptions extends RetainOptions {
  /** Default `apply`. */
  readonly madeBy?: 'apply' | 'ensure' | 'replace' | 'create'
}

/** An entry of the `objects` of {@link reconcileOnce}. */
export interface Given {
  readonly kind: Kind | External
  readonly name: string | ObjectKey
  readonly body: object
  /** Present if it is a child of the object that is reconciled. */
  readonly child?: GivenChildOptions
}

/**
 * Describes an object that exists during {@link reconcileOnce} and is not a child. A plain name is in the parent's
 * namespace.
 *
 * @example
 * ```ts
 * const tls = given(Secret, 'tls', { stringData: { 'tls.key': 'secret' } })
 * const { result } = await reconcileOnce(sites, { spec: { image: 'nginx' } }, { objects: [tls] })
 * ```
 */
export function given<K extends Kind>(kind: K, name: string | ObjectKey, body?: GivenBody<K>): Given
/** A thing outside the cluster that exists, and is not the parent's. */
export function given<Spec, Status>(
  external: External<string, Spec, Status>,
  name: string,
  observed?: NoInfer<GivenExternal<Spec, Status>>,
): Given
export function given(kind: Given['kind'], name: string | ObjectKey, body: object = {}): Given {
  return { kind, name, body }
}

/**
 * Describes a child that an earlier reconcile made, for {@link reconcileOnce}. When the handler applies that child, it
 * gets this status back.
 *
 * @example
 * ```ts
 * const deployment = givenChild(Deployment, 'test', { status: { readyReplicas: 1 } })
 * const { status } = await reconcileOnce(sites, { spec: { image: 'nginx' } }, { objects: [deployment] })
 * ```
 */
export function givenChild<K extends Kind>(
  kind: K,
  name: string | ObjectKey,
  body?: GivenBody<K>,
  options?: GivenChildOptions,
): Given
/** A thing outside the cluster that an earlier reconcile made. */
export function givenChild<Spec, Status>(
  external: External<string, Spec, Status>,
  name: string,
  observed?: NoInfer<GivenExternal<Spec, Status>>,
  options?: RetainOptions,
): Given
export function givenChild(
  kind: Given['kind'],
  name: string | ObjectKey,
  body: object = {},
  child: GivenChildOptions = {},
): Given {
  return { kind, name, body, child }
}
