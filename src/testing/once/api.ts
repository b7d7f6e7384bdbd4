import type { Call } from '../../client/api.ts'
import type { Pods } from '../../client/streams/api.ts'
import type { External } from '../../controller/api/external.ts'
import type { Result } from '../../controller/api/middleware.ts'
import type { BodyOf, Kind, StatusOf } from '../../resource/kind.ts'
import type { ObjectKey } from '../../resource/object.ts'
import type { ServiceOverride } from '../../services/service.ts'
import type { LogLine } from '../operator-under-test.ts'
import type { Given, GivenBody } from './given.ts'

/** The object to reconcile. It gets its schema's defaults, and by default the name `test` in the namespace `default`. */
export type ParentInput<K extends Kind> = BodyOf<K> & Pick<GivenBody<K>, 'metadata' | ('status' & keyof GivenBody<K>)>

/** The options of {@link reconcileOnce}. */
export interface ReconcileOnceOptions<K extends Kind = Kind> {
  /** All else that exists, from {@link given} and {@link givenChild}. */
  readonly objects?: readonly Given[]
  /** A service that has a `start` must be here, as `withValue(fake)` or, to really start it, `withSettings({ ... })`. */
  readonly services?: readonly ServiceOverride[]
  /** What `now()` gives, and when given objects were created. Default: the present. */
  readonly now?: Date | string
  /** For a watcher, the version that it last handled. It then calls `update` or `sync`, and without it `add`. */
  readonly old?: ParentInput<K>
  /** Runs a watcher's `leave` or a controller's `gone`. To run the cleanup, set `metadata.deletionTimestamp`. */
  readonly phase?: 'left' | 'gone'
  /** The `optional` kinds for which `served` gives false. */
  readonly unserved?: readonly Kind[]
  /** Stands in for the context's `pods`. A call that is not here fails the test. */
  readonly pods?: Partial<Pods>
}

/** One write that a handler asked for. */
export interface IntendedWrite extends ObjectKey {
  /** The call on the context or on a store. `remove`, `prune` and a store's `delete` give `delete`; its `add` gives `create`. */
  readonly verb: Exclude<Call['verb'], 'get'> | 'ensure' | 'replace'
  /** Such as `Deployment`, or the name of an external. */
  readonly kind: string
  readonly subresource?: string
  /** As the handler gave it. */
  readonly body?: object
  /** The call's options, such as `retain`. */
  readonly options?: object
}

/** One Event that a reconcile recorded. */
export interface IntendedEvent {
  readonly type: 'Normal' | 'Warning'
  readonly reason: string
  readonly message: string
  /** The object that it is on, if not the one that was reconciled. */
  readonly about?: ObjectKey & { readonly kind: string }
}

/** What one reconcile did. */
export interface Reconciled<K extends Kind = Kind> {
  /** A handler's error is in here, with the `outcome` that the engine would give it. */
  readonly result: Result
  /** The object's status afterwards, with the conditions that the engine keeps. */
  readonly status: StatusOf<K> | undefined
  /**
   * The writes that the handler asked for, in order. Writes of status and of Setpoint's own labels, annotations and
   * finalizers are left out.
   */
  readonly writes: readonly IntendedWrite[]
  /** The Events that it recorded. */
  readonly events: readonly IntendedEvent[]
  /** The lines that it logged. */
  readonly logs: readonly LogLine[]
  /**
   * The last whole body that was written for an object. Throws if there is none. For `create`, the name is the prefix.
   *
   * @example
   * ```ts
   * const { written } = await reconcileOnce(sites, { metadata: { name: 'blog' }, spec: { image: 'nginx' } })
   * expect(written(Deployment, 'blog').spec?.replicas).toBe(1)
   * ```
   */
  written<Child extends Kind>(kind: Child, name: string | ObjectKey): BodyOf<Child>
  /** The last spec that was applied for a thing outside the cluster. */
  written<Spec>(external: External<string, Spec>, name: string): Spec
}
