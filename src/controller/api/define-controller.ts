import type { Kind, ObjectOf } from '../../resource/kind.ts'
import type { NoServices, ServiceValues, Uses } from '../../services/service.ts'
import type { Context } from './context.ts'
import { declareLoop, type LoopDeclaration, type LoopOptions } from './declaration.ts'
import { type External, type ExternalWrite, isExternal, type WithExternals } from './external.ts'
import type { Handler, Middleware, Outcome } from './middleware.ts'
import type { PodRight, Watch, WatchedKind, Writes } from './uses.ts'

/** The handlers of a controller. */
export interface ControllerHandlers<T, C> {
  /** Makes the world match the object. It may run at any time, so it must be safe to repeat. */
  reconcile(object: T, context: C): Outcome
  /**
   * Cleans up outside the cluster when the object is being deleted, even if it has left the controller's filter.
   * A finalizer is stored before the first `reconcile`, and removed once this returns nothing and has not said `ready: false`.
   */
  finalize?(object: T, context: C): Outcome
  /**
   * Runs after the object has been deleted, with its last known state. It uses no finalizer, so it is missed if the
   * operator is down at the time. Use it to drop what a restart would drop too, such as a timer.
   */
  gone?(object: T, context: C): Outcome
}

/** A controller from {@link defineController}, for an operator's `controllers`. */
export interface Controller<K extends Kind = Kind> extends LoopDeclaration<K> {
  readonly reconcile: Handler['run']
  readonly finalize?: Handler['run']
  readonly gone?: Handler['run']
  /** The entries of its `owns` option that are not kinds. */
  readonly externals?: readonly External[]
  /** Wraps each write to an outside system, so that `verify` can crash around it. @internal */
  aroundExternal?(write: ExternalWrite, send: () => Promise<unknown>): Promise<unknown>
  /** Middleware that chooses the handler, and so runs outside the engine's own. @internal */
  readonly adapter?: Middleware
  /** Holds the pending finalizer until a reconcile has succeeded, so that `isNew` outlasts a failure and a restart. @internal */
  readonly marksFirstSuccess?: boolean
}

/**
 * Declares a controller: one function that says what should exist for each object of a kind. Its options are the
 * {@link ControllerHandlers} and the {@link LoopOptions}.
 *
 * @example
 * ```ts
 * const sites = defineController(Site, {
 *   owns: [Deployment],
 *   async reconcile(site, { apply, setStatus }) {
 *     const deployment = await apply(Deployment, site.metadata.name, deploymentFor(site))
 *     await setStatus({ url: `http://${site.metadata.name}` }, { ready: isReady(deployment) })
 *   },
 * })
 * ```
 */
export function defineController<
  K extends Kind,
  const Owned extends readonly (Kind | External)[] = [],
  const Read extends readonly Kind[] = [],
  const Watched extends readonly (Kind | Watch)[] = [],
  const Written extends readonly Writes[] = [],
  Index extends string = never,
  Used extends Uses = NoServices,
  Rights extends PodRight = never,
>(
  kind: K,
  options: LoopOptions<ObjectOf<K>, Owned, Read, Watched, Written, Index, Used, Rights> &
    ControllerHandlers<
      ObjectOf<K>,
      Context<
        K,
        Extract<Owned[number], Kind>,
        Read[number] | WatchedKind<Watched[number]>,
        Written[number],
        Watch<NoInfer<K>, NoInfer<Index>> | Extract<Watched[number], Watch>,
        ServiceValues<Used>,
        NoInfer<Rights>
      > &
        WithExternals<Owned[number], K>
    >,
): Controller<K> {
  const entries: readonly (Kind | External)[] = options.owns ?? []
  const externals = entries.filter(isExternal)
  const owns = entries.filter((entry): entry is Kind => !isExternal(entry))
  if (externals.length === 0) return declareLoop(kind, { ...options, owns }) as Controller<K>
  const all = [...(options.reads ?? []), ...externals.flatMap((external) => external.reads)]
  // Things outside the cluster need the finalizer, whether or not the author has any cleanup.
  const { finalize = () => {} } = options as Pick<Controller, 'finalize'>
  return { ...(declareLoop(kind, { ...options, owns, reads: all }) as Controller<K>), externals, finalize }
}
