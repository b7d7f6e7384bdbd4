/**
 * Runs work per key: one entry per key, one run per key at a time, and a bounded number of runs.
 *
 * Additions during a run collapse into one follow-up. A higher priority goes first, but each lower one still gets one
 * turn in five, so it cannot starve. Within a priority, groups of keys take turns, so a large one delays no other.
 */
import { type Clock, realClock } from '../resource/clock.ts'
import { Lane } from './lane.ts'

/**
 * Highest first: the object itself has changed; something that it depends on has, as its children do with each of our
 * own writes; a retry or a poll is due; nothing is known to need doing.
 */
const PRIORITIES = ['edited', 'fresh', 'due', 'background'] as const

export type Priority = (typeof PRIORITIES)[number]

export interface QueueOptions<Reason> {
  readonly concurrency: number
  /** Must not reject. The key is held until the promise settles. */
  run(key: string, reasons: readonly Reason[], waited: number): Promise<void>
  /** Adds a reason to those an entry has, and keeps their number bounded. */
  merge(reasons: readonly Reason[], reason: Reason): readonly Reason[]
  /** Default: all keys are in one group. */
  readonly groupOf?: (key: string) => string
  /** Called for each new entry. */
  added?(): void
  readonly clock?: Clock
}

interface Entry<Reason> {
  reasons: readonly Reason[]
  priority: Priority
  readonly since: number
}

/** How many turns in a row a priority with waiting keys gives to the others. */
const MOST_PASSED_OVER = 4

export class WorkQueue<Reason> {
  readonly #options: QueueOptions<Reason>
  readonly #clock: Clock
  readonly #entries: Map<string, Entry<Reason>> = new Map()
  readonly #lanes: Record<Priority, Lane>
  readonly #passedOver: Record<Priority, number> = { edited: 0, fresh: 0, due: 0, background: 0 }
  readonly #running: Map<string, { since: number; done: Promise<void> }> = new Map()
  readonly #timers: Map<string, () => void> = new Map()
  #state: 'paused' | 'started' | 'stopped' = 'paused'
  #dispatching: boolean = false

  constructor(options: QueueOptions<Reason>) {
    this.#options = options
    this.#clock = options.clock ?? realClock
    const { groupOf = () => '' } = options
    const lane = (): Lane => new Lane(groupOf)
    this.#lanes = { edited: lane(), fresh: lane(), due: lane(), background: lane() }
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
      if (PRIORITIES.indexOf(priority) >= PRIORITIES.indexOf(entry.priority)) return
      this.#lanes[entry.priority].delete(key)
      entry.priority = priority
    } else {
      entry = { reasons: [reason], priority, since: this.#clock.now() }
      this.#entries.set(key, entry)
      this.#options.added?.()
    }
    if (!this.#running.has(key)) this.#lanes[priority].add(key)
    this.#wake()
  }

  /** Adds the key after a delay or at a time of the wall clock, in place of any earlier `addAfter` for it. */
  addAfter(key: string, when: number | Date, reason: Reason, priority: Priority): void {
    this.cancelAfter(key)
    if (this.#state === 'stopped') return
    const add = (): void => {
      if (this.#timers.get(key) !== cancel) return
      // A run that is under way may do the planned work, and then cancels this.
      const run = this.#running.get(key)
      if (run) return void run.done.then(add)
      this.#timers.delete(key)
      this.add(key, reason, priority)
    }
    const cancel = when instanceof Date ? this.#clock.at(when.getTime(), add) : this.#clock.after(when, add)
    this.#timers.set(key, cancel)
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

  #takeNext(): string | undefined {
    const waiting = PRIORITIES.filter((each) => !this.#lanes[each].isEmpty)
    const next = waiting.findLast((each) => this.#passedOver[each] >= MOST_PASSED_OVER) ?? waiting[0]
    for (const each of PRIORITIES)
      this.#passedOver[each] = each !== next && waiting.includes(each) ? this.#passedOver[each] + 1 : 0
    return next && this.#lanes[next].take()
  }

  #runNext(): boolean {
    const key = this.#takeNext()
    const entry = key === undefined ? undefined : this.#entries.get(key)
    if (key === undefined || !entry) return false
    this.#entries.delete(key)
    const since = this.#clock.now()
    const run = { since, done: Promise.resolve() }
    this.#running.set(key, run)
    run.done = this.#options.run(key, entry.reasons, since - entry.since).finally(() => {
      this.#running.delete(key)
      const followUp = this.#entries.get(key)
      if (followUp) this.#lanes[followUp.priority].add(key)
      this.#wake()
    })
    return true
  }
}
