import type { Kind, ObjectOf } from '../resource/kind.ts'
import type { AnyObject } from '../resource/object.ts'
import type { Context } from './context.ts'
import { declareLoop, type Handler, type LoopDeclaration, type LoopOptions, type Outcome } from './declaration.ts'
import type { Watch, WatchedKind, Writes } from './uses.ts'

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
  /** Runs for an object that was already added: at start, and on a resync, requeue or trigger with no change. */
  sync?(object: T, context: C): Outcome
  /**
   * What counts as a change: the `generation` (default), that or the `labels`, or `any` change but the operator's own.
   * For a kind with no generation, any change outside metadata and status stands in for it.
   */
  readonly updateOn?: 'generation' | 'labels' | 'any'
}

/** A declared watcher. */
export interface Watcher<K extends Kind = Kind>
  extends LoopDeclaration<K>, WatcherCallbacks<AnyObject, Parameters<Handler>[1]> {
  readonly type: 'watcher'
}

/** Declares a watcher: callbacks for the events in an object's life, none of which is ever missed. */
export function defineWatcher<
  K extends Kind,
  const Owned extends readonly Kind[] = [],
  const Read extends readonly Kind[] = [],
  const Watched extends readonly (Kind | Watch)[] = [],
  const Written extends readonly Writes[] = [],
>(
  kind: K,
  options: LoopOptions<ObjectOf<K>, Owned, Read, Watched, Written> &
    WatcherCallbacks<
      ObjectOf<K>,
      Context<K, Owned[number], Read[number] | WatchedKind<Watched[number]>, Written[number]>
    >,
): Watcher<K> {
  return { ...declareLoop(kind, options), type: 'watcher' }
}
