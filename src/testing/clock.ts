/**
 * A clock that runs as the real one does, and that a test can also move ahead.
 *
 * While it is being moved it stands still between timers, so each one fires at exactly its time, however slow the machine is.
 */
import { type Clock, realClock } from '../resource/clock.ts'
import { type Duration, parseDuration } from '../resource/duration.ts'
import { ConfigError } from '../resource/errors.ts'

/** The options of a move of the {@link TestClock}. */
export interface AdvanceOptions {
  /**
   * With `false`, the clock waits only for the operator between two scheduled runs, and for workloads once at the end.
   * That is faster, since Kubernetes takes a second or more to finish each Job. Use it if no run depends on the outcome
   * of the one before.
   */
  readonly waitForWorkloads?: boolean
}

/**
 * The clock of an operator under test, which drives its `now()`, requeues, resyncs and retries. It survives a restart.
 * Leases, timeouts and watches stay on real time. So do the API server's timestamps, except for the `creationTimestamp`
 * of the object that a handler is given.
 */
export interface TestClock {
  /**
   * The time that the operator's `now()` gives.
   *
   * @example
   * ```ts
   * const tomorrow = nextRun('@daily', t.clock.now())
   * ```
   */
  now(): Date
  /**
   * Moves the clock ahead. Each requeue, resync or retry that falls due on the way runs at its own time, and settles
   * before the next.
   *
   * @example
   * ```ts
   * await t.clock.advance('24h')
   * ```
   */
  advance(duration: Duration, options?: AdvanceOptions): Promise<void>
  /**
   * Like `advance`, up to a given time.
   *
   * @example
   * ```ts
   * await t.clock.advanceTo(nextRun('@daily', t.clock.now()))
   * ```
   */
  advanceTo(time: Date, options?: AdvanceOptions): Promise<void>
}

interface Timer {
  readonly time: number
  readonly call: () => void
  /** Cancels the real timer that stands for it while the clock runs. */
  disarm?: () => void
}

export class MovableClock implements Clock {
  readonly #timers: Set<Timer> = new Set()
  readonly #origin: number = Date.now() - Math.floor(realClock.now())
  #lead: number = 0
  #stoppedAt: number | undefined

  get isStopped(): boolean {
    return this.#stoppedAt !== undefined
  }

  /** How far it is ahead of real time. That never shrinks, or what the API server stamps would seem to come from the future. */
  get lead(): number {
    return Math.max(this.#lead, this.isStopped ? this.now() - this.#real() : 0)
  }

  /** The times of the calls that are planned, the earliest first. */
  get planned(): number[] {
    return Array.from(this.#timers, ({ time }) => time).sort((a, b) => a - b)
  }

  /** Whole milliseconds, so that 24 delays of an hour end exactly a day later. */
  now(): number {
    return this.#stoppedAt ?? this.#real() + this.#lead
  }

  wall(): number {
    return this.now()
  }

  after(delay: number, call: () => void): () => void {
    return delay === 0 ? realClock.after(0, call) : this.at(this.now() + Math.ceil(delay), call)
  }

  at(time: number, call: () => void): () => void {
    const timer: Timer = { time, call }
    this.#timers.add(timer)
    if (!this.isStopped) this.#arm(timer)
    return () => {
      timer.disarm?.()
      this.#timers.delete(timer)
    }
  }

  stop(): void {
    this.#stoppedAt = this.now()
    for (const timer of this.#timers) timer.disarm?.()
  }

  /** Sets the stopped clock to a later time, and makes the calls that are due by then, in order. */
  jumpTo(time: number): void {
    this.#stoppedAt = Math.max(time, this.now())
    const due = [...this.#timers].filter((timer) => timer.time <= this.now()).sort((a, b) => a.time - b.time)
    for (const timer of due) if (this.#timers.delete(timer)) timer.call()
  }

  resume(): void {
    if (!this.isStopped) return
    this.#lead = this.lead
    this.#stoppedAt = undefined
    for (const timer of this.#timers) this.#arm(timer)
  }

  #real(): number {
    return this.#origin + Math.floor(realClock.now())
  }

  #arm(timer: Timer): void {
    timer.disarm = realClock.after(Math.max(timer.time - this.now(), 1), () => {
      if (this.now() < timer.time) return this.#arm(timer)
      this.#timers.delete(timer)
      timer.call()
    })
  }
}

/** What moving the clock has to wait for. */
interface Settling {
  settled(): Promise<void>
  /** Fixes the creation times of the objects that exist, which a stopped operator has not seen. */
  seeObjects(): Promise<void>
  /** Resolves when the operator has no work in hand. */
  idle(): Promise<void>
  /** Like `idle`, once the operator has also seen all that the API server holds. */
  caughtUp(): Promise<void>
  /** Changes whenever the operator writes. */
  writes(): number
}

export function testClock(clock: MovableClock, { settled, seeObjects, idle, caughtUp, writes }: Settling): TestClock {
  async function moveTo(end: number, { waitForWorkloads = true }: AdvanceOptions = {}): Promise<void> {
    if (clock.isStopped) throw new ConfigError('The clock is being moved already. Await each advance() in turn.')
    clock.stop()
    try {
      await seeObjects()
      await settled()
      for (let [next] = clock.planned; next !== undefined && next <= end; [next] = clock.planned) {
        const before = writes()
        clock.jumpTo(next)
        await idle()
        // A run that wrote nothing has set nothing going, which makes a day of polling cheap.
        if (writes() !== before) await (waitForWorkloads ? settled() : caughtUp())
      }
      clock.jumpTo(end)
      if (!waitForWorkloads) await settled()
    } finally {
      clock.resume()
    }
  }
  const now = (): Date => new Date(clock.wall())
  return {
    now,
    async advance(duration, options) {
      const distance = parseDuration(duration)
      if (distance < 0) throw new ConfigError(`Cannot advance the clock by ${duration}: it only moves ahead.`)
      await moveTo(clock.now() + Math.ceil(distance), options)
    },
    async advanceTo(time, options) {
      if (!(time >= now()))
        throw new ConfigError(
          `Cannot advance the clock to ${time.toJSON() ?? 'an invalid date'}: it is ${now().toJSON()}, and only moves ahead.`,
        )
      await moveTo(time.getTime(), options)
    },
  }
}
