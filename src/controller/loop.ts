import { setMaxListeners } from 'node:events'
import type { Change } from '../cache/object-store.ts'
import { paced } from '../cache/paced.ts'
import { persist } from '../cache/persist.ts'
import type { Permit } from '../lease/authority.ts'
import { type Priority, WorkQueue } from '../queue/work-queue.ts'
import { ConnectionError, isApiError } from '../client/errors.ts'
import { backoff } from '../resource/backoff.ts'
import { messageOf } from '../resource/errors.ts'
import { type AnyObject, formatKey, type ObjectKey, parseKey } from '../resource/object.ts'
import { Roster } from '../resource/roster.ts'
import { conclude } from './conclude.ts'
import { resolveDoubts } from './doubts.ts'
import { Timeout } from './failure.ts'
import { heldUntil } from './hold.ts'
import { claimOn, sweepForLeavers } from './leavers.ts'
import { locate, type Located } from './locate.ts'
import { Memories, type Memory, type Stripped } from './memory.ts'
import type { LoopMetrics, MeasuredLoop } from './metrics.ts'
import { logEnding, reportOf, resultOf } from './outcome.ts'
import { Pass } from './pass.ts'
import type { ReconcileReport, Trigger } from './report.ts'
import { runPass } from './run-pass.ts'
import type { Setup } from './setup.ts'
import { chooseStep, unknownFinalizerMessage, unknownFinalizers } from './steps.ts'
import { connectTriggers, isEdit, mergeTriggers } from './triggers.ts'

const DEFAULT_CONCURRENCY = 8
/** How long a deleted object outside the filter is left to its own install before the log mentions it. */
const OTHER_INSTALLS_TURN = 60_000
/** Failures in a row after which a reconcile that cannot begin is logged as a warning. */
const ROUTINE_DELAYS = 3

/** Runs one controller or watcher: takes keys from its queue, runs a pass for each, and plans the next. */
export class Loop implements MeasuredLoop {
  readonly setup: Setup
  readonly name: string
  readonly concurrency: number
  readonly #queue: WorkQueue<Trigger>
  readonly #metrics: LoopMetrics
  readonly #memories: Memories
  readonly #passes: Roster<Pass> = new Roster()
  /** Work outside the queue that may add to it. */
  readonly #pending: Set<Promise<void>> = new Set()
  readonly #unknownFinalizers: Set<string> = new Set()
  readonly #stopping: AbortController = new AbortController()

  constructor(setup: Setup, measure: (loop: MeasuredLoop) => LoopMetrics) {
    this.setup = setup
    this.name = setup.declaration.name
    this.concurrency = setup.declaration.concurrency ?? DEFAULT_CONCURRENCY
    this.#metrics = measure(this)
    this.#memories = new Memories(setup.marks)
    this.#queue = new WorkQueue({
      concurrency: this.concurrency,
      merge: mergeTriggers,
      added: this.#metrics.added,
      run: (key, triggers, waited) => this.#process(key, triggers, waited),
    })
    setMaxListeners(0, this.#stopping.signal)
    connectTriggers(setup, {
      enqueue: (key, trigger, priority) => this.#enqueue(key, trigger, priority),
      enqueueAll: (trigger) => this.#enqueueAll(trigger, () => true),
      saw: (change) => this.#saw(change),
      deciding: (work) => this.#track(work),
    })
  }

  depth(): number {
    return this.#queue.depth
  }

  ages(): number[] {
    return this.#queue.ages()
  }

  age(key: string): number | undefined {
    return this.#queue.age(key)
  }

  get idle(): boolean {
    return this.depth() === 0 && this.ages().length === 0 && this.#pending.size === 0
  }

  /** Starts work once this loop's own caches are in, so that a kind which cannot be listed holds up only its users. */
  start(): void {
    const { cache, parents, held, watched, owned, declaration, log } = this.setup
    const { signal } = this.#stopping
    const views = [parents.view, ...(held ? [held] : []), ...watched.map(({ view }) => view), ...owned]
    const begin = (): void => {
      this.#queue.start()
      this.#sweep()
      const failed = (error: unknown): void =>
        log.error(`The source failed, and will be started again: ${messageOf(error)}`)
      const trigger = (key: ObjectKey): void => this.trigger(key)
      void persist(() => declaration.source?.({ trigger, signal, log }), { signal, maxDelay: 60_000, failed })
    }
    this.#track(cache.synced(views.flatMap(({ informers }) => informers)).then(begin, () => {}))
  }

  /** Starts no more passes, signals the running ones, and resolves when they have ended. */
  stop(): Promise<void> {
    const reason = new Error('The operator is stopping.')
    this.#stopping.abort(reason)
    for (const pass of this.#passes.values()) pass.abort(reason)
    return this.#queue.stop()
  }

  trigger({ name, namespace }: ObjectKey): void {
    const { kind } = this.setup.declaration
    if (kind.scope === 'Namespaced' && !namespace)
      throw new TypeError(`Cannot trigger ${kind.kind} "${name}" without its namespace.`)
    this.#enqueue(
      formatKey({ name, namespace: kind.scope === 'Cluster' ? undefined : namespace }),
      { cause: 'external' },
      'fresh',
    )
  }

  /** Begins afresh with keys that another replica may have worked on. */
  acquired(covers: (key: string) => boolean): void {
    this.released(covers)
    this.#enqueueAll({ cause: 'start' }, covers)
    this.#sweep()
  }

  released(covers: (key: string) => boolean): void {
    for (const key of [...this.#memories.keys(), ...this.setup.dependencies.readers()])
      if (covers(key)) this.#forget(key)
  }

  /** Retries at once what failed during an outage, which may have backed off far beyond its end. */
  recovered(): void {
    for (const key of this.#memories.keys())
      if (this.#memories.peek(key)?.cutOff) this.#enqueue(key, { cause: 'retry' }, 'background')
  }

  /** One pass outside the queue, for an object that need not be stored. */
  runOnce(object: AnyObject, permit: Permit): Promise<ReconcileReport | undefined> {
    return this.#run(
      { object, standing: 'selected', isOriginal: true },
      { uid: object.metadata.uid },
      [{ cause: 'start' }],
      permit,
    )
  }

  #saw(change: Change): void {
    const { setup } = this
    // Every replica notes the propagation policy, since any of them may come to work on the object.
    this.#memories.notePropagation(change)
    if (setup.authority.owns(change.key)) this.#memories.noteMarks(change)
    for (const finalizer of change.current ? unknownFinalizers(setup, change.current) : []) {
      if (!this.#unknownFinalizers.has(finalizer))
        setup.log.warn({ object: change.key }, unknownFinalizerMessage(finalizer))
      this.#unknownFinalizers.add(finalizer)
    }
  }

  #track(work: Promise<void>): void {
    this.#pending.add(work)
    void work.finally(() => this.#pending.delete(work))
  }

  #enqueue(key: string, trigger: Trigger, priority: Priority): void {
    if (this.setup.authority.owns(key)) this.#queue.add(key, trigger, priority)
  }

  #enqueueAll(trigger: Trigger, covers: (key: string) => boolean): void {
    const enqueue = ({ metadata }: AnyObject): void => {
      const key = formatKey(metadata)
      if (covers(key)) this.#enqueue(key, trigger, 'background')
    }
    this.#track(paced(this.setup.parents.view.values(), enqueue))
  }

  #sweep(): void {
    if (!this.setup.held) return
    const { signal } = this.#stopping
    const failed = (error: unknown): void =>
      this.setup.log.debug(`Cannot look for objects that left the filter yet. ${messageOf(error)}`)
    const found = (key: string): void => this.#enqueue(key, { cause: 'start' }, 'background')
    this.#track(persist(() => sweepForLeavers(this.setup, signal, found), { signal, maxDelay: 5000, failed }))
  }

  async #process(key: string, triggers: readonly Trigger[], waited: number): Promise<void> {
    const { setup } = this
    const { signal } = this.#stopping
    const permit = setup.authority.enter(key)
    if (!permit) return this.#forget(key)
    this.#metrics.dequeued(waited)
    try {
      const known = this.#memories.peek(key)
      if (known?.doubts) {
        await resolveDoubts(setup, known.doubts, signal, permit.signal)
        known.doubts = undefined
      }
      const stripped = this.#memories.stripped.get(key)
      const located = await locate(setup, key, stripped, signal)
      if (!located) return this.#forget(key)
      const memory = this.#memories.of(key, located.object)
      await this.#run(located, memory, triggers, permit)
      if (located.standing === 'unselected') this.#watchOtherInstall(key, located.object, triggers)
      if (stripped) this.#afterRepair(key, stripped, located, memory)
      this.#memories.tidy(key)
    } catch (error) {
      if (signal.aborted || permit.signal.aborted) return
      const known = this.#memories.peek(key)
      const failures = known ? (known.failures = (known.failures ?? 0) + 1) : 5
      if (known) Object.assign(known, { cutOff: true, edited: known.edited || triggers.some(isEdit) })
      const isOutside = isApiError(error) || error instanceof ConnectionError
      // An outage has been logged by the cache already.
      const isRoutine = failures <= ROUTINE_DELAYS || setup.cache.problems().length > 0
      const stack = !isOutside && error instanceof Error ? error.stack : undefined
      setup.log[!isOutside ? 'error' : isRoutine ? 'debug' : 'warn'](
        { object: key, stack },
        `Cannot reconcile the object yet, and will try again. ${messageOf(error)}`,
      )
      this.#metrics.finished('error', 0)
      this.#queue.plan(key, backoff(failures, 100, 15_000), { cause: 'retry' }, 'background')
    } finally {
      permit.release()
    }
  }

  /** Forgets that an object lost its marks, once they are back or its cleanup is over. */
  #afterRepair(key: string, stripped: Stripped, { object, standing, marked }: Located, memory: Memory): void {
    const hasNamesake = standing === 'gone' && this.setup.parents.view.get(parseKey(key)) !== undefined
    const isUnfinished =
      marked && (memory.failures || (object.metadata.deletionTimestamp && this.#queue.isPlanned(key)))
    // Cleanup that goes by name must not be retried once a new object has that name.
    if (isUnfinished && !hasNamesake) return
    const isOutdated = this.#memories.stripped.get(key) !== stripped
    if (!isOutdated || object.metadata.deletionTimestamp) this.#memories.stripped.delete(key)
    if (standing === 'gone') this.#enqueue(key, { cause: 'created' }, 'fresh')
  }

  /** An object that another install holds is never touched, but that install may no longer exist. */
  #watchOtherInstall(key: string, object: AnyObject, triggers: readonly Trigger[]): void {
    if (!object.metadata.deletionTimestamp || claimOn(this.setup, object) !== 'theirs') return
    if (!triggers.some(({ cause }) => cause === 'resync'))
      return this.#queue.plan(key, OTHER_INSTALLS_TURN, { cause: 'resync' }, 'background')
    this.setup.log.warn(
      { object: key },
      "This object is outside the controller's filter, and its deletion waits for an install with another filter. " +
        'If there is none, edit the object to match this filter, and it will be cleaned up.',
    )
  }

  #forget(key: string): void {
    this.#memories.forget(key)
    this.#queue.cancelPlan(key)
    this.setup.dependencies.retain(key)
  }

  async #run(
    located: Located,
    memory: Memory,
    triggers: readonly Trigger[],
    permit: Permit,
  ): Promise<ReconcileReport | undefined> {
    const { setup } = this
    const { object } = located
    memory.edited ||= triggers.some(isEdit)
    if (memory.hold) {
      memory.hold.until = heldUntil(memory.hold, object, triggers)
      const delay = memory.hold.until - performance.now()
      if (delay > 0) {
        this.#queue.plan(formatKey(object.metadata), delay, { cause: 'retry' }, 'fresh')
        return undefined
      }
    }
    const step = chooseStep(setup, located, memory, triggers)
    if (!step || permit.signal.aborted || this.#stopping.signal.aborted) return undefined
    // This pass stands in for the planned one, and plans the next.
    this.#queue.cancelPlan(formatKey(object.metadata))
    const pass = new Pass(setup, located, memory, triggers, permit)
    const lost = (): void => pass.abort(new Error('This replica no longer holds the Lease for the object.'))
    permit.signal.addEventListener('abort', lost)
    this.#passes.add(pass)
    const started = performance.now()
    const ending = await runPass(pass, step)
    const duration = performance.now() - started
    this.#passes.delete(pass)
    permit.signal.removeEventListener('abort', lost)
    if (ending.interrupted) return undefined
    const next = conclude(pass, ending)
    if (next) this.#queue.plan(pass.key, next.delay, { cause: next.cause }, next.priority)
    if (next && next.cause !== 'resync') this.#metrics.retried()
    this.#metrics.finished(resultOf(ending), duration)
    if (ending.error instanceof Timeout) this.#metrics.timedOut()
    logEnding(pass, step, ending, duration)
    const report = setup.onReconcile && reportOf(pass, step, ending, duration, next?.delay)
    if (report) setup.onReconcile?.(report, (text) => pass.redact(text))
    return report
  }
}
