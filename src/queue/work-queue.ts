/**
 * Runs work per key: one entry per key, one run per key at a time, and a bounded number of runs.
 *
 * Additions during a run collapse into one follow-up. Fresh work goes ahead of background work,
 * which still gets one turn in five, so it cannot starve.
 */
import { type Clock, realClock } from '../resource/clock.ts'

export type Priority = 'fresh' | 'background'

export interface QueueOptions<Reason> {
  readonly concurrency: number
  /** Must not reject. The key is held until the promise settles. */
  run(key: string, reasons: readonly Reason[], waited: number): Promise<void>
  /** Adds a reason to those an entry has, and keeps their number bounded. */
  merge(reasons: readonly Reason[], reason: Reason): readonly Reason[]
  /** Called for each new entry. */
  added?(): void
  readonly clock?: Clock
}

interface Entry<Reason> {
  reasons: readonly Reason[]
  priority: Priority
  readonly since: number
}

const BACKGROUND_TURN = 5

/** A set of keys in order of arrival. */
class Lane {
  readonly keys: Set<string> = new Set()
  // Kept, because a new iterator would step over every deleted slot again.
  readonly #cursor: Iterator<string, undefined> = this.keys.values()

  take(): string | undefined {
    const key = this.keys.size > 0 ? this.#cursor.next().value : undefined
    if (key !== undefined) this.keys.delete(key)
    return key
  }
}

export class WorkQueue<Reason> {
  readonly #options: QueueOptions<Reason>
  readonly #clock: Clock
  readonly #entries: Map<string, Entry<Reason>> = new Map()
  readonly #lanes: Record<Priority, Lane> = { fresh: new Lane(), background: new Lane() }
  readonly #running: Map<string, { since: number; done: Promise<void> }> = new Map()
  readonly #timers: Map<string, () => void> = new Map()
  #state: 'paused' | 'started' | 'stopped' = 'paused'
  #dispatching: boolean = false
  #turn: number = 0

  constructor(options: QueueOptions<Reason>) {
    this.#options = options
    this.#clock = options.clock ?? realClock
  }

  /** Entries that wait for their turn. */
  get depth(): number {
    return this.#entries.size
  }

  /** How long each current run has taken so far. */
  ages(): number[] {
    return Array.from(this.#running.values(), ({ since }) => this.#clock.now() - since)
  }

  /** How long the run for this key has taken so far, if there is one. */
  age(key: string): number | undefined {
    const run = this.#running.get(key)
    return run && this.#clock.now() - run.since
  }

  add(key: string, reason: Reason, priority: Priority): void {
    if (this.#state === 'stopped') return
    let entry = this.#entries.get(key)
    if (entry) {
      entry.reasons = this.#options.merge(entry.reasons, reason)
      if (entry.priority === 'fresh' || priority === 'background') return
      this.#lanes.background.keys.delete(key)
      entry.priority = priority
    } else {
      entry = { reasons: [reason], priority, since: this.#clock.now() }
      this.#entries.set(key, entry)
      this.#options.added?.()
    }
    if (!this.#running.has(key)) this.#lanes[priority].keys.add(key)
    this.#wake()
  }

  /** Adds the key after a delay or at a time of the wall clock, in place of any earlier `addAfter` for it. */
  addAfter(key: string, when: number | Date, reason: Reason, priority: Priority): void {
    this.cancelAfter(key)
    if (this.#state === 'stopped') return
    const add = (): void => {
      this.#timers.delete(key)
      this.add(key, reason, priority)
    }
    this.#timers.set(key, when instanceof Date ? this.#clock.at(when.getTime(), add) : this.#clock.after(when, add))
  }

  cancelAfter(key: string): void {
    this.#timers.get(key)?.()
    this.#timers.delete(key)
  }

  /** Begins to run entries, including those added before. */
  start(): void {
    if (this.#state === 'paused') this.#state = 'started'
    this.#wake()
  }

  /** Starts nothing more, and resolves when the current runs have ended. */
  async stop(): Promise<void> {
    this.#state = 'stopped'
    for (const key of this.#timers.keys()) this.cancelAfter(key)
    this.#entries.clear()
    await Promise.all(Array.from(this.#running.values(), ({ done }) => done))
  }

  // Through the event loop, so that runs which never wait cannot keep timers and sockets from their turn.
  #wake(): void {
    if (this.#dispatching || this.#state !== 'started' || this.#entries.size === 0) return
    this.#dispatching = true
    this.#clock.after(0, () => {
      this.#dispatching = false
      while (this.#state === 'started' && this.#running.size < this.#options.concurrency && this.#runNext());
    })
  }

  #runNext(): boolean {
    const { fresh, background } = this.#lanes
    const key =
      this.#turn === BACKGROUND_TURN - 1 ? (background.take() ?? fresh.take()) : (fresh.take() ?? background.take())
    const entry = key === undefined ? undefined : this.#entries.get(key)
    if (key === undefined || !entry) return false
    this.#turn = entry.priority === 'background' ? 0 : Math.min(this.#turn + 1, BACKGROUND_TURN - 1)
    this.#entries.delete(key)
    const since = this.#clock.now()
    const run = { since, done: Promise.resolve() }
    this.#running.set(key, run)
    run.done = this.#options.run(key, entry.reasons, since - entry.since).finally(() => {
      this.#running.delete(key)
      const followUp = this.#entries.get(key)
      if (followUp) this.#lanes[followUp.priority].keys.add(key)
      this.#wake()
    })
    return true
  }
}
