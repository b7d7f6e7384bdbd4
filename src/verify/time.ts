/**
 * The time of one run. What handlers see as `now()` stands still, and starts at the same moment in every run.
 * So a schedule fires where the script lets time pass and nowhere else, however slow the machine or the fault is.
 */
import type { Middleware } from '../controller/api/middleware.ts'
import { type Clock, realClock } from '../resource/clock.ts'
import { parseDuration } from '../resource/duration.ts'
import { ConfigError } from '../resource/errors.ts'
import { CreationTimes } from '../testing/creation-times.ts'
import type { StepClock } from './verification.ts'

/** Thrown when a scenario ends with an operator that waits for the clock, so that it needs parts in which time passes. */
export class NeedsTime extends Error {
  readonly scenario: string

  constructor(scenario: string) {
    super()
    this.scenario = scenario
  }
}

export class RunTime {
  /** Backoff and pauses go by real time. What waits for a moment is run by the settler, when the clock gets there. */
  readonly clock: Clock = { ...realClock, wall: () => this.now, at: () => () => {} }
  readonly middleware: readonly Middleware[]
  now: number
  /** Where a step has asked the clock to go, once the step has settled. */
  destination: number | undefined
  /** Whether a handler has looked at the clock, or asked to run at a time. */
  isWatched: boolean = false

  /** By controller and UID, the time that the last reconcile gave to `requeueAt`. */
  readonly asked: Map<string, number | undefined> = new Map()

  constructor(start: number) {
    this.now = start
    this.middleware = [new CreationTimes(() => this.now).middleware, this.#noticing]
  }

  readonly forSteps: StepClock = {
    now: () => new Date(this.destination ?? this.now),
    advance: async (duration) => {
      const distance = parseDuration(duration)
      if (distance < 0) throw new ConfigError(`Cannot advance the clock by ${duration}: it only moves ahead.`)
      this.destination = (this.destination ?? this.now) + Math.ceil(distance)
    },
  }

  readonly #noticing: Middleware = async (reconcile, next) => {
    const { handler } = reconcile
    const now = (): Date => {
      this.isWatched = true
      return new Date(this.now)
    }
    reconcile.handler = { ...handler, run: (object, context) => handler.run(object, { ...context, now }) }
    const result = await next()
    if (result.requeueAt) this.isWatched = true
    this.asked.set(`${reconcile.controller} ${reconcile.object.metadata.uid}`, result.requeueAt?.getTime())
    return result
  }
}
