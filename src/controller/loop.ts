import { setMaxListeners } from 'node:events'
import { paced } from '../cache/paced.ts'
import { persist } from '../cache/persist.ts'
import type { Permit } from '../lease/authority.ts'
import { type Priority, WorkQueue } from '../queue/work-queue.ts'
import { backoff } from '../resource/backoff.ts'
import { messageOf } from '../resource/errors.ts'
import { type AnyObject, formatKey, type ObjectKey, parseKey } from '../resource/object.ts'
import { Roster } from '../resource/roster.ts'
import { conclude } from './conclude.ts'
import { resolveDoubts } from './doubts.ts'
import { Timeout } from './failure.ts'
import { canHaveLeavers, findLeaver, sweepForLeavers } from './leavers.ts'
import { Memories, type Memory } from './memory.ts'
import type { LoopMetrics, MeasuredLoop } from './metrics.ts'
import { logEnding, reportOf, resultOf } from './outcome.ts'
import { Pass } from './pass.ts'
import type { ReconcileReport, Trigger } from './report.ts'
import { runPass } from './run-pass.ts'
import type { Setup } from './setup.ts'
import { chooseStep } from './steps.ts'
import { connectTriggers, isEdit, mergeTriggers } from './triggers.ts'

const DEFAULT_CONCURRENCY = 8

/** Runs one controller or watcher: takes keys from its queue, runs a pass for each, and plans the next. */
export class Loop implements MeasuredLoop {
  readonly setup: Setup
  readonly name: string
  readonly concurrency: number
  readonly #queue: WorkQueue<Trigger>
  readonly #metrics: LoopMetrics
  readonly #memories: Memories = new Memories()
  readonly #passes: Roster<Pass> = new Roster()
  /** Work outside the queue that may add to it. */
  readonly #pending: Set<Promise<void>> = new Set()
  readonly #stopping: AbortController = new AbortController()

  constructor(setup: Setup, measure: (loop: MeasuredLoop) => LoopMetrics) {
    this.setup = setup
    this.name = setup.declaration.name
    this.concurrency = setup.declaration.concurrency ?? DEFAULT_CONCURRENCY
    this.#metrics = measure(this)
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
      saw: (key, object) => this.#memories.notePropagation(key, object),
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
    const { cache, parents, watched, owned, declaration, log } = this.setup
    const { signal } = this.#stopping
    const views = [parents.view, ...watched.map(({ view }) => view), ...owned]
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
    return this.#run(object, { uid: object.metadata.uid }, [{ cause: 'start' }], permit, false)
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
    if (!canHaveLeavers(this.setup)) return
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
      if (known?.doubts) await resolveDoubts(setup, known.doubts, signal).then(() => (known.doubts = undefined))
      const cached = setup.parents.view.get(parseKey(key))
      const object = cached ?? (canHaveLeavers(setup) ? await findLeaver(setup, key, signal) : undefined)
      if (!object) return this.#forget(key)
      await this.#run(object, this.#memories.of(key, object), triggers, permit, !cached)
      this.#memories.tidy(key)
    } catch (error) {
      if (signal.aborted) return
      // No handler ran: the API server could not say what the object is like now.
      const known = this.#memories.peek(key)
      const failures = known ? (known.failures = (known.failures ?? 0) + 1) : 5
      if (known) Object.assign(known, { cutOff: true, edited: known.edited || triggers.some(isEdit) })
      setup.log.debug({ object: key }, `The pass is put off. ${messageOf(error)}`)
      this.#queue.plan(key, backoff(failures, 100, 15_000), { cause: 'retry' }, 'background')
    } finally {
      permit.release()
    }
  }

  #forget(key: string): void {
    this.#memories.forget(key)
    this.#queue.cancelPlan(key)
    this.setup.dependencies.retain(key)
  }

  async #run(
    object: AnyObject,
    memory: Memory,
    triggers: readonly Trigger[],
    permit: Permit,
    leaving: boolean,
  ): Promise<ReconcileReport | undefined> {
    const { setup } = this
    memory.edited ||= triggers.some(isEdit)
    const step = chooseStep(setup, object, memory, triggers, leaving)
    if (!step || permit.signal.aborted || this.#stopping.signal.aborted) return undefined
    // This pass stands in for the planned one, and plans the next.
    this.#queue.cancelPlan(formatKey(object.metadata))
    const pass = new Pass(setup, object, memory, triggers, permit)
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
