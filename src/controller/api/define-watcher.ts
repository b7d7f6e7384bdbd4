/**
 * A watcher is a controller with one middleware, which chooses among its callbacks.
 *
 * The choice is made from the object as it is now and the last version handled, never from the event that queued it,
 * so a retry cannot replay a stale event.
 */
import type { StandardStatus } from '../../resource/conditions.ts'
import { equalJson, fieldOf } from '../../resource/json.ts'
import type { Kind, ObjectOf } from '../../resource/kind.ts'
import type { AnyObject } from '../../resource/object.ts'
import { isReady } from '../../resource/readiness.ts'
import type { NoServices, ServiceValues, Uses } from '../../services/service.ts'
import type { AnyContext, Context } from './context.ts'
import { declareLoop, type LoopOptions } from './declaration.ts'
import type { Controller } from './define-controller.ts'
import { withoutMarks } from './marks.ts'
import { type Handler, type Middleware, type Outcome, type Reconcile, succeeded } from './middleware.ts'
import { isEdit } from './report.ts'
import type { PodRight, Watch, WatchedKind, Writes } from './uses.ts'

/** The callbacks of a watcher. Each may run more than once for the same state, so make them safe to repeat. */
export interface WatcherCallbacks<T, C> {
  /** Runs for a new object, and is retried until it succeeds, across restarts. */
  add?(object: T, context: C): Outcome
  /** Runs when the object changed. `old` is the last state that was handled successfully. */
  update?(old: T, object: T, context: C): Outcome
  /** Runs when the object is being deleted, even if `add` never succeeded or the object has left the filter. */
  delete?(object: T, context: C): Outcome
  /** Runs when a live object leaves the watcher's filter. If it comes back, `add` runs again. */
  leave?(object: T, context: C): Outcome
  /**
   * Runs after the object has been deleted, with its last known state. It uses no finalizer, so it is missed if the
   * operator is down at the time. Use it to drop what a restart would drop too, such as a timer.
   */
  gone?(object: T, context: C): Outcome
  /** Runs for an object that was already added: at start, and on a resync, requeue or trigger with no change. */
  sync?(object: T, context: C): Outcome
  /**
   * What counts as a change: the `generation` (default), that or the `labels`, or `any` change but the operator's own.
   * For a kind with no generation, any change outside metadata and status stands in for it.
   */
  readonly updateOn?: 'generation' | 'labels' | 'any'
}

/** A watcher from {@link defineWatcher}, for an operator's `watchers`. */
export type Watcher<K extends Kind = Kind> = Controller<K>

type Callbacks = WatcherCallbacks<AnyObject, AnyContext>

/**
 * Declares a watcher, which has a callback for each event in an object's life. A finalizer makes sure that `add` and
 * `delete` run even if the operator was down at the time. Its options are the {@link WatcherCallbacks} and the
 * {@link LoopOptions}.
 *
 * @example
 * ```ts
 * const announcer = defineWatcher(Site, {
 *   add: (site, { log }) => log.info(`Opened ${site.metadata.name}`),
 *   update: (old, site, { log }) => log.info(`Went from ${old.spec.image} to ${site.spec.image}`),
 *   delete: (site, { log }) => log.info(`Closed ${site.metadata.name}`),
 * })
 * ```
 */
export function defineWatcher<
  K extends Kind,
  const Owned extends readonly Kind[] = [],
  const Read extends readonly Kind[] = [],
  const Watched extends readonly (Kind | Watch)[] = [],
  const Written extends readonly Writes[] = [],
  Index extends string = never,
  Used extends Uses = NoServices,
  Rights extends PodRight = never,
>(
  kind: K,
  options: LoopOptions<ObjectOf<K>, Owned, Read, Watched, Written, Index, Used, Rights> &
    WatcherCallbacks<
      ObjectOf<K>,
      Context<
        K,
        Owned[number],
        Read[number] | WatchedKind<Watched[number]>,
        Written[number],
        Watch<NoInfer<K>, NoInfer<Index>> | Extract<Watched[number], Watch>,
        ServiceValues<Used>,
        NoInfer<Rights>
      >
    >,
): Watcher<K> {
  // The engine calls the author's functions only with objects of this kind.
  const callbacks = options as object as Callbacks
  const finalize: Handler['run'] = (object, context) => callbacks.delete?.(object, context)
  return {
    ...declareLoop(kind, options),
    reconcile() {},
    // The finalizer also records that `add` succeeded, so only a watcher with none of these callbacks can do without.
    finalize: callbacks.add || callbacks.delete || callbacks.leave ? finalize : undefined,
    marksFirstSuccess: callbacks.add !== undefined,
    adapter: choosingCallback(callbacks),
  }
}

function choosingCallback(callbacks: Callbacks): Middleware {
  return async (reconcile, next) => {
    const handled = reconcile.memory['handled'] as AnyObject | undefined
    const handler = handlerFor(callbacks, reconcile, handled && withoutMarks(handled))
    if (!handler) return { outcome: 'skipped' }
    reconcile.handler = handler
    const result = await next()
    if (succeeded(result) && reconcile.phase === 'live') reconcile.memory['handled'] = reconcile.handled()
    return result
  }
}

function handlerFor(callbacks: Callbacks, reconcile: Reconcile, handled?: AnyObject): Handler | undefined {
  const { object, phase, triggers, failures } = reconcile
  const calling = (name: 'add' | 'delete' | 'leave' | 'sync'): Handler => ({
    name,
    run: (each, context) => callbacks[name]?.(each, context),
  })
  const updating = (old: AnyObject): Handler => ({
    name: 'update',
    run: (each, context) => callbacks.update?.(old, each, context),
  })
  if (phase === 'gone') return reconcile.handler
  if (phase === 'deleting') return calling('delete')
  if (phase === 'left') return { ...calling('leave'), keepsStatus: true }
  if (!handled && reconcile.isNew) return calling('add')
  if (handled && (hasChanged(callbacks, handled, reconcile) || (callbacks.updateOn === 'any' && reconcile.edited)))
    return updating(handled)
  if (handled && failures === 0 && triggers.every(isEdit)) return undefined
  if (callbacks.sync) return calling('sync')
  const { observedGeneration = -1 } = (fieldOf(object, 'status') ?? {}) as StandardStatus
  const isCurrent = reconcile.keepsConditions && observedGeneration === object.metadata.generation
  // Status vouches only for the generation, so it cannot show that no label has changed.
  const isVouchedFor = isCurrent && (callbacks.updateOn ?? 'generation') === 'generation'
  const isSettled =
    isVouchedFor && isReady(object) && triggers.every(({ cause }) => cause === 'start' || cause === 'changed')
  // With no `sync`, only `update` can see to an edit that was made, or left unfinished, before this start.
  if (callbacks.update && !isSettled) return updating(object)
  return { ...calling('sync'), keepsStatus: isCurrent && failures === 0 }
}

function hasChanged({ updateOn }: Callbacks, old: AnyObject, { object, keepsConditions }: Reconcile): boolean {
  const [before, now] = [old.metadata, object.metadata]
  const content = (each: AnyObject): object => ({ ...each, metadata: undefined, status: undefined })
  if (now.generation === undefined && !equalJson(content(old), content(object))) return true
  // A Deployment's generation also counts its annotations, and so the bookkeeping of other watchers.
  const isEdited = (): boolean => !equalJson([content(old), before.annotations], [content(object), now.annotations])
  if (before.generation !== now.generation && (keepsConditions || isEdited())) return true
  return (updateOn === 'labels' || updateOn === 'any') && !equalJson(before.labels ?? {}, now.labels ?? {})
}
