/**
 * A clock that runs as the real one does, and that a test can also move ahead.
 *
 * While it is being moved it stands still between timers, so each one fires at exactly its time, however slow the machine is.
 */
import { type Clock, realClock } from '../resource/clock.ts'
import { type Duration, parseDuration } from '../resource/duration.ts'
import { ConfigError } from '../resource/errors.ts'

/**
 * The time of an operator under test: its `now()`, requeues, resyncs and retries. It survives a restart.
 * Leases, timeouts, watches and the API server's timestamps stay on real time.
 */
export interface TestClock {
  now(): Date
  /**
   * Moves the clock ahead. All that falls due on the way runs at its own time, and settles before the next.
   *
   * @example await t.clock.advance('24h')
   */
  advance(duration: Duration): Promise<void>
  /**
   * Like `advance`, up to a moment.
   *
   * @example await t.clock.advanceTo(nextRun('@daily', t.clock.now()))
   */
  advanceTo(time: Date): Promise<void>
}

interface Timer {
  readonly time: number
  readonly call: () => void
  /** Cancels the real timer that stands for it while the clock runs. */
  disarm?: () => void
}

export class MovableClock implements Clock {
  readonly #timers: Set<Timer> = new Set()
  #origin: number = Date.now() - Math.floor(realClock.now())
  #stoppedAt: number | undefined

  get isStopped(): boolean {
    return this.#stoppedAt !== undefined
  }

  /** The times of the calls that are planned, the earliest first. */
  get planned(): number[] {
    return Array.from(this.#timers, ({ time }) => time).sort((a, b) => a - b)
  }

  /** Whole milliseconds, so that 24 delays of an hour end exactly a day later. */
  now(): number {
    return this.#stoppedAt ?? this.#origin + Math.floor(realClock.now())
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

  /** Stops the clock at a later time, and makes the calls that are due by then, in order. */
  jumpTo(time: number): void {
    if (!this.isStopped) this.stop()
    this.#stoppedAt = Math.max(time, this.now())
    const due = [...this.#timers].filter((timer) => timer.time <= this.now()).sort((a, b) => a.time - b.time)
    for (const timer of due) if (this.#timers.delete(timer)) timer.call()
  }

  /** The clock never falls behind the real one, or what the API server stamps would seem to come from the future. */
  resume(): void {
    if (!this.isStopped) return
    this.#origin = Math.max(this.#origin, this.now() - Math.floor(realClock.now()))
    this.#stoppedAt = undefined
    for (const timer of this.#timers) this.#arm(timer)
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
  /** Resolves when the operator has no work in hand. */
  idle(): Promise<void>
  /** Changes whenever the operator writes. */
  writes(): number
}

export function testClock(clock: MovableClock, { settled, idle, writes }: Settling): TestClock {
  async function moveBy(distance: number): Promise<void> {
    if (clock.isStopped) throw new ConfigError('The clock is being moved already. Await each advance() in turn.')
    const end = clock.now() + Math.ceil(distance)
    clock.stop()
    try {
      await settled()
      for (let [next] = clock.planned; next !== undefined && next <= end; [next] = clock.planned) {
        const before = writes()
        clock.jumpTo(next)
        await idle()
        // A run that wrote nothing has set nothing going, which makes a day of polling cheap.
        if (writes() !== before) await settled()
      }
      clock.jumpTo(end)
    } finally {
      clock.resume()
    }
  }
  const now = (): Date => new Date(clock.wall())
  return {
    now,
    async advance(duration) {
      const distance = parseDuration(duration)
      if (distance < 0) throw new ConfigError(`Cannot advance the clock by ${duration}: it only moves ahead.`)
      await moveBy(distance)
    },
    async advanceTo(time) {
      const distance = time.getTime() - clock.wall()
      if (!(distance >= 0))
        throw new ConfigError(
          `Cannot advance the clock to ${time.toJSON() ?? 'an invalid date'}: it is ${now().toJSON()}, and only moves ahead.`,
        )
      await moveBy(distance)
    },
  }
}
