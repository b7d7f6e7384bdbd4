/** Runs one controller or watcher. `#process` is the whole way from a key in the queue to the object's next run. */
import { setMaxListeners } from 'node:events'
import { forEachYielding } from '../../cache/yielding.ts'
import { retryUntilDone } from '../../cache/retry.ts'
import { ConnectionError, isApiError } from '../../client/errors.ts'
import type { LeaderElector } from '../../lease/elector.ts'
import { type Priority, WorkQueue } from '../../queue/work-queue.ts'
import { backoff } from '../../resource/backoff.ts'
import { messageOf } from '../../resource/errors.ts'
import { type AnyObject, formatKey, type ObjectKey, parseKey } from '../../resource/object.ts'
import { Roster } from '../../resource/roster.ts'
import { usedBy, valuesOf } from '../../services/uses.ts'
import type { Logger } from '../../telemetry/logger.ts'
import type { Controller } from '../api/define-controller.ts'
import { TimeoutError } from '../api/errors.ts'
import { type Marks, marksOf } from '../api/marks.ts'
import { type Result, succeeded } from '../api/middleware.ts'
import { isNextStep } from '../api/next-step.ts'
import { isPaused } from '../api/pause.ts'
import { installOf, ownRecord } from '../api/record.ts'
import { isEdit, type Trigger } from '../api/report.ts'
import { explainUnknownFinalizer, unknownFinalizers } from '../reconcile/finalizers.ts'
import type { KeptConditions } from '../reconcile/status.ts'
import { addEventHandlers, type Enqueuer, mergeAndCountTriggers, mergeTriggers } from '../watch/event-handlers.ts'
import { ParentTracker } from '../watch/parent-tracker.ts'
import { ReadTracker } from '../watch/read-tracker.ts'
import { openSources, readableSources, type Sources } from '../watch/sources.ts'
import { StatusRelay } from '../watch/status-relay.ts'
import type { Target } from '../watch/target.ts'
import { isWorkOwed, leaveToOtherInstall } from './lifecycle.ts'
import type { LoopMetrics, MeasuredLoop } from './metrics.ts'
import { confirmWrites, dueAt, isWorthKeeping, type ObjectState, stateFor } from './object-state.ts'
import { OWN_AND_UPGRADING, UpgradePacer } from './paced-upgrades.ts'
import { createReconciler, type Reconciler, type ReconcilerOptions, resyncOf, type Turn } from './reconcile.ts'

export interface ControllerLoopOptions extends ReconcilerOptions {
  readonly elector: Pick<LeaderElector, 'owns' | 'enter'>
  /** The key of the Lease that the operator's replicas share, if they have one. */
  readonly lease?: string
  /** The text of the operator's namespace selector, if it has one. */
  readonly namespaceSelector?: string
  measure(loop: MeasuredLoop): LoopMetrics
}

const DEFAULT_CONCURRENCY = 8
/** How often in a row the API server may fail to say what an object is like before that is worth a warning. */
const ROUTINE_POSTPONEMENTS = 3

export class ControllerLoop implements MeasuredLoop {
  readonly controller: Controller
  readonly name: string
  readonly concurrency: number
  readonly conditions: KeptConditions
  readonly sources: Sources
  readonly marks: Marks
  readonly #options: ControllerLoopOptions
  readonly #log: Logger
  readonly #metrics: LoopMetrics
  readonly #queue: WorkQueue<Trigger>
  readonly #tracker: ParentTracker
  readonly #reconcile: Reconciler
  readonly #pacer: UpgradePacer | undefined
  readonly #relay: StatusRelay
  readonly #reads: ReadTracker = new ReadTracker()
  readonly #states: Map<string, ObjectState> = new Map()
  /** By key: how often in a row a reconcile could not begin. */
  readonly #postponed: Map<string, number> = new Map()
  readonly #running: Roster<AbortController> = new Roster()
  /** Work outside the queue that may add to it. */
  readonly #pending: Set<Promise<void>> = new Set()
  readonly #stopping: AbortController = new AbortController()

  constructor(controller: Controller, conditions: KeptConditions, options: ControllerLoopOptions) {
    const { operator, cluster, elector, echoes } = options
    const [log, marks] = [options.log.child({ controller: controller.name }), marksOf(operator, controller)]
    const [sources, install] = [
      openSources(cluster.cache, controller, marks, log, controller.upgrades && OWN_AND_UPGRADING),
      installOf(
        controller,
        options.lease,
        controller.kind.scope === 'Namespaced' ? options.namespaceSelector : undefined,
      ),
    ]
    const reads = this.#reads
    this.controller = controller
    this.name = controller.name
    this.concurrency = controller.concurrency ?? DEFAULT_CONCURRENCY
    this.conditions = conditions
    this.sources = sources
    this.marks = marks
    this.#options = options
    this.#log = log
    this.#metrics = options.measure(this)
    this.#queue = new WorkQueue({
      concurrency: this.concurrency,
      clock: options.clock,
      merge: options.onReconcile ? mergeAndCountTriggers : mergeTriggers,
      groupOf: (key) => parseKey(key).namespace ?? '',
      added: this.#metrics.added,
      run: (key, triggers, waited) => this.#take(key, triggers, waited),
    })
    const trustedManagers = controller.marksFirstSuccess ? [operator, ...(controller.formerManagers ?? [])] : undefined
    const hearsDeletions = controller.gone !== undefined
    const tracker = new ParentTracker({
      ...sources,
      cluster,
      marks,
      install,
      trustedManagers,
      hearsDeletions,
      owns: elector.owns,
    })
    this.#tracker = tracker
    const wake = (key: string): boolean => (this.#enqueue(key, { cause: 'external' }, 'background'), this.owns(key))
    const pacer =
      controller.upgrades && new UpgradePacer(controller.upgrades, sources.parents.view, options.clock, wake)
    this.#pacer = pacer
    this.#reconcile = createReconciler(
      { controller, sources, reads, marks, install, conditions, pacer },
      { ...options, log },
    )
    setMaxListeners(0, this.#stopping.signal)
    const queue: Enqueuer = {
      enqueue: (key, trigger, priority) => this.#enqueue(key, trigger, priority),
      enqueueAll: (trigger) => this.#enqueueAll(trigger, () => true),
      track: (work) => this.#track(work),
    }
    this.#relay = new StatusRelay(options.clock, (key, trigger) => this.#enqueue(key, trigger, 'fresh'))
    addEventHandlers(sources, queue, {
      marks,
      reads,
      echoes,
      relay: controller.adapter ? undefined : this.#relay,
      tracker,
      log,
      namesFields: options.onReconcile !== undefined,
    })
    this.#warnOfUnknownFinalizers()
  }

  async #process(key: string, given: readonly Trigger[], turn: Turn): Promise<void> {
    const { signal } = turn.abort
    const known = this.#states.get(key)
    const isEdited = given.some(isEdit)
    if (known && isEdited) known.edited = true
    if (isEdited) this.#relay.cancel(key)

    // 1. Learn what became of the last reconcile's failed writes, and find the object as it is now.
    if (known?.failing?.unconfirmed) {
      await confirmWrites(this.#options.cluster, known.failing.unconfirmed, signal, this.#log)
      known.failing.unconfirmed = undefined
    }
    const target = await this.#tracker.find(key, signal)
    this.#postponed.delete(key)
    if (!target) return this.#forget(key)
    const state = stateFor(target.object, known)
    if (isEdited) Object.assign(state, { edited: true, anchored: false })
    this.#states.set(key, state)
    if (given.some(({ cause }) => cause === 'requested'))
      Object.assign(state, { failing: undefined, fights: undefined })

    // 2. An object that is backing off is not woken by its own writes.
    if (state.failing) {
      state.failing.retryAt = dueAt(state.failing, target.object, given)
      const delay = state.failing.retryAt - this.#options.clock.now()
      if (delay > 0) return this.#queue.addAfter(key, delay, { cause: 'retry' }, 'due')
    }

    // 3. Reconcile it. Marks that an edit has dropped are put back as they would be at a start.
    signal.throwIfAborted()
    const triggers = target.marked === target.object ? given : mergeTriggers(given, { cause: 'start' })
    const started = performance.now()
    const result = isWorkOwed(target, this.marks, this.#options.finalizers, Object.keys(state.memory).length > 0)
      ? await this.#withNamespace(target, () => this.#reconcile(target, state, triggers, turn))
      : leaveToOtherInstall(target, this.#log)

    // 4. Plan its next run.
    this.#schedule(key, result)
    this.#measure(result, performance.now() - started)
    if (target.phase === 'deleting' && target.marked !== target.object) this.#afterLateCleanup(key, target, result)
    if (target.phase === 'gone') this.#afterGone(key, result)
    if (!isWorthKeeping(state)) this.#states.delete(key)
  }

  /** Gives `#process` its turn, which lasts while this replica holds the Lease and is not stopping. */
  async #take(key: string, triggers: readonly Trigger[], waited: number): Promise<void> {
    const guard = this.#options.elector.enter(key)
    if (!guard) return this.#forget(key)
    this.#metrics.dequeued(waited)
    const abort = new AbortController()
    const lost = (): void => abort.abort(new Error('This replica no longer holds the Lease for the object.'))
    if (guard.signal.aborted) lost()
    guard.signal.addEventListener('abort', lost)
    this.#running.add(abort)
    try {
      await this.#process(key, triggers, { abort, checkLease: () => guard.check() })
    } catch (error) {
      if (!abort.signal.aborted) this.#postpone(key, error)
    } finally {
      this.#running.delete(abort)
      guard.signal.removeEventListener('abort', lost)
      guard.release()
    }
  }

  /** Under a namespace selector, keeps an object's children in the cache while it is worked on, and brings them back for its cleanup. */
  #withNamespace({ phase, marked }: Target, work: () => Promise<Result>): Promise<Result> {
    const [{ selection }, { namespace }] = [this.#options.cluster.cache, marked.metadata]
    const isAtRest = phase === 'left' && ownRecord(marked, this.marks)?.left
    return selection && namespace && !isAtRest ? selection.pinned([namespace], work) : work()
  }

  #schedule(key: string, result: Result): void {
    const { outcome, requeueAfter, requeueAt, transient } = result
    // A reconcile that ran stands in for the planned one.
    if (outcome !== 'skipped') this.#queue.cancelAfter(key)
    if (requeueAfter === undefined) return
    if (!requeueAt && requeueAfter === resyncOf(this.controller))
      return this.#queue.addAfter(key, requeueAfter, { cause: 'resync' }, 'background')
    const isRetry = outcome === 'error' || outcome === 'waiting' || outcome === 'stalled'
    // The next step of a workflow, and the run after a conflict, finish what a change began.
    const priority = isNextStep(result) || (transient && outcome === 'waiting') ? 'fresh' : 'due'
    this.#queue.addAfter(key, requeueAt ?? requeueAfter, { cause: isRetry ? 'retry' : 'requeue' }, priority)
    this.#metrics.retried()
  }

  #measure({ outcome, error }: Result, duration: number): void {
    if (outcome !== 'skipped') this.#metrics.finished(outcome, duration)
    if (error instanceof TimeoutError) this.#metrics.timedOut()
  }

  /** Cleanup without a finalizer is owed until it succeeds, or until a new object has the name that it would go by. */
  #afterLateCleanup(key: string, { isGone }: Target, result: Result): void {
    const hasNamesake = isGone && this.sources.parents.view.get(parseKey(key)) !== undefined
    if (hasNamesake || (succeeded(result) && result.outcome !== 'requeue')) this.#tracker.forget(key)
    if (hasNamesake || (isGone && succeeded(result) && this.controller.gone))
      this.#enqueue(key, { cause: hasNamesake ? 'created' : 'deleted' }, 'fresh')
  }

  /** `gone` is retried until it succeeds, but never holds up a new object of the same name. */
  #afterGone(key: string, { outcome }: Result): void {
    const hasNamesake = this.sources.parents.view.get(parseKey(key)) !== undefined
    if (outcome !== 'success' && outcome !== 'skipped' && !hasNamesake) return
    this.#tracker.heard(key)
    this.#forget(key)
    if (hasNamesake) this.#enqueue(key, { cause: 'created' }, 'fresh')
  }

  /** For a reconcile that could not begin. */
  #postpone(key: string, error: unknown): void {
    const count = (this.#postponed.get(key) ?? 0) + 1
    this.#postponed.set(key, count)
    const isFromServer = isApiError(error) || error instanceof ConnectionError
    // An outage has been logged by the cache already.
    const isRoutine = count <= ROUTINE_POSTPONEMENTS || this.#options.cluster.cache.problems().length > 0
    this.#log[!isFromServer ? 'error' : isRoutine ? 'debug' : 'warn'](
      { object: key, stack: !isFromServer && error instanceof Error ? error.stack : undefined },
      `Cannot reconcile the object yet, and will try again. ${messageOf(error)}`,
    )
    this.#metrics.finished('error', 0)
    this.#queue.addAfter(key, backoff(count, 100, 15_000), { cause: 'retry' }, 'background')
  }

  /** Starts work once this controller's own caches are in, so that a kind which cannot be listed holds up only its users. */
  start(): void {
    const [{ signal }, log, { held }] = [this.#stopping, this.#log, this.sources]
    const views = [...readableSources(this.sources).map(({ view }) => view), ...(held ? [held] : [])]
    const [{ cluster, services }, used] = [this.#options, usedBy(this.controller)]
    const begin = (): void => {
      if (signal.aborted) return
      this.#queue.start()
      this.#sweep()
      const failed = (error: unknown): void =>
        log.error(`The source failed, and will be started again: ${messageOf(error)}`)
      const trigger = (key: ObjectKey): void => this.trigger(key)
      const context = { trigger, signal, log, services: valuesOf(this.controller.uses, services) }
      void services.started(used).then(async () => {
        if (!signal.aborted)
          await retryUntilDone(() => this.controller.source?.(context), { signal, maxDelay: 60_000, failed })
      })
    }
    const synced = cluster.cache.synced(views.flatMap(({ informers }) => informers))
    this.#track(Promise.all([synced, services.tried(used)]).then(begin, () => {}))
  }

  /** Starts no more reconciles, signals the running ones, and resolves when they have ended. */
  stop(): Promise<void> {
    const reason = new Error('The operator is stopping.')
    for (const each of [this.#stopping, ...this.#running.values()]) each.abort(reason)
    this.#relay.stop()
    return this.#queue.stop()
  }

  trigger({ name, namespace }: ObjectKey): void {
    const { kind } = this.controller
    if (kind.scope === 'Namespaced' && !namespace)
      throw new TypeError(`Cannot trigger ${kind.kind} "${name}" without its namespace.`)
    const key = formatKey({ name, namespace: kind.scope === 'Cluster' ? undefined : namespace })
    this.#enqueue(key, { cause: 'external' }, 'fresh')
  }

  /** Reconciles these objects once each, without the queue, and so with no retry. */
  async runOnce(keys: readonly string[]): Promise<void> {
    const rest = keys.values()
    const work = async (): Promise<void> => {
      for (const key of rest) await this.#take(key, [{ cause: 'start' }], 0)
    }
    await Promise.all(Array.from({ length: Math.min(this.concurrency, keys.length) }, work))
  }

  /** Begins afresh with keys that another replica may have worked on. */
  acquired(covers: (key: string) => boolean): void {
    this.released(covers)
    this.#enqueueAll({ cause: 'start' }, covers)
    this.#sweep()
  }

  released(covers: (key: string) => boolean): void {
    for (const key of [...this.#states.keys(), ...this.#tracker.keys(), ...this.#reads.readers()])
      if (covers(key)) {
        this.#tracker.heard(key)
        this.#forget(key)
      }
  }

  /** Retries at once what may have failed for a namespace that was not selected. */
  namespaceJoined(): void {
    for (const [key, { failing }] of this.#states)
      if (failing?.reason === 'NamespaceNotWatched') this.#enqueue(key, { cause: 'retry' }, 'background')
  }

  /** Retries at once what failed during an outage, which may have backed off far beyond its end. */
  recovered(): void {
    const failed = [...this.#states].filter(([, { failing }]) => failing?.duringOutage)
    for (const [key] of [...failed, ...this.#postponed]) this.#enqueue(key, { cause: 'retry' }, 'background')
  }

  depth(): number {
    return this.#queue.depth
  }

  /** How many of this replica's objects are being held back, by why. */
  held(): Record<string, number> {
    const paused = [...this.sources.parents.view.values()].filter(
      (each) => isPaused(each) && this.owns(formatKey(each.metadata)),
    )
    return { paused: paused.length, ...this.#pacer?.counts() }
  }

  ages(): number[] {
    return this.#queue.ages()
  }

  age(key: string): number | undefined {
    return this.#queue.age(key)
  }

  owns(key: string): boolean {
    return this.#options.elector.owns(key)
  }

  get idle(): boolean {
    return this.depth() === 0 && this.ages().length === 0 && this.#pending.size === 0
  }

  #enqueue(key: string, trigger: Trigger, priority: Priority): void {
    if (this.owns(key)) this.#queue.add(key, trigger, priority)
  }

  #enqueueAll(trigger: Trigger, covers: (key: string) => boolean): void {
    const enqueue = ({ metadata }: AnyObject): void => {
      const key = formatKey(metadata)
      if (covers(key)) this.#enqueue(key, trigger, 'background')
    }
    this.#track(forEachYielding(this.sources.parents.view.values(), enqueue))
  }

  #sweep(): void {
    const { signal } = this.#stopping
    const failed = (error: unknown): void =>
      this.#log.debug(`Cannot look for objects that left the filter yet. ${messageOf(error)}`)
    const found = (key: string): void => this.#enqueue(key, { cause: 'start' }, 'background')
    this.#track(retryUntilDone(() => this.#tracker.sweep(signal, found), { signal, maxDelay: 5000, failed }))
  }

  #track(work: Promise<void>): void {
    this.#pending.add(work)
    void work.finally(() => this.#pending.delete(work))
  }

  #forget(key: string): void {
    this.#states.delete(key)
    this.#postponed.delete(key)
    this.#tracker.forget(key)
    this.#queue.cancelAfter(key)
    this.#relay.cancel(key)
    this.#reads.retain(key)
  }

  /** Warns as soon as one is seen, and not only when it holds up a deletion. */
  #warnOfUnknownFinalizers(): void {
    const warned = new Set<string>()
    this.sources.parents.view.onChange(({ key, current }) => {
      for (const finalizer of current ? unknownFinalizers(current, this.marks, this.#options.finalizers) : []) {
        if (!warned.has(finalizer)) this.#log.warn({ object: key }, explainUnknownFinalizer(finalizer))
        warned.add(finalizer)
      }
    })
  }
}
