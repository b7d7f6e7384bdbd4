/**
 * Runs a controller for the status that another of the operator's reconciles has written to its object.
 *
 * Two handlers that each write a new value in every run, such as the time, would wake each other for ever. So a write
 * carries the number of such wake-ups that led to it, and a long chain of them is slowed down and named.
 */
import { backoff } from '../../resource/backoff.ts'
import type { Clock } from '../../resource/clock.ts'
import type { Middleware } from '../api/middleware.ts'
import { isEdit, type Trigger } from '../api/report.ts'
import type { EchoFilter } from './echo-filter.ts'

/** Enough for two controllers to take an object through a workflow by turns. */
const FREE_ROUNDS = 20
const FIRST_PAUSE = 1000
const LONGEST_PAUSE = 300_000

/** How many status writes in a row have led to the reconcile with these triggers, directly or through a child's write. */
export function roundOf(triggers: readonly Trigger[], echoes: EchoFilter): number {
  const led = ({ round = 0, object }: Trigger): number => (object ? echoes.roundOfWrite(object) : round)
  return triggers.some(isEdit) ? 0 : Math.max(0, ...triggers.map(led))
}

export class StatusRelay {
  readonly #clock: Clock
  readonly #enqueue: (key: string, trigger: Trigger) => void
  /** By key: cancels the wake-up that is being held back. */
  readonly #held: Map<string, () => void> = new Map()

  constructor(clock: Clock, enqueue: (key: string, trigger: Trigger) => void) {
    this.#clock = clock
    this.#enqueue = enqueue
  }

  /** A wake-up that is held back stands in for all that come meanwhile. It leaves the object's planned run as it is. */
  wake(key: string, trigger: Trigger): void {
    if (this.#held.has(key)) return
    const beyond = (trigger.round ?? 0) - FREE_ROUNDS
    if (beyond <= 0) return this.#enqueue(key, trigger)
    const release = (): void => {
      this.#held.delete(key)
      this.#enqueue(key, trigger)
    }
    this.#held.set(key, this.#clock.after(backoff(beyond, FIRST_PAUSE, LONGEST_PAUSE), release))
  }

  /** Call when the object runs for another reason that ends the chain, or is gone. */
  cancel(key: string): void {
    this.#held.get(key)?.()
    this.#held.delete(key)
  }

  stop(): void {
    for (const key of this.#held.keys()) this.cancel(key)
  }
}

export const warningOfStatusLoops: Middleware = ({ controller, triggers, context }, next) => {
  const looping = triggers.find(({ round = 0 }) => round > FREE_ROUNDS)
  if (looping) {
    const message =
      `"${looping.by}" and "${controller}" keep waking each other through ${looping.fields?.join(', ')}, so they are ` +
      'run less and less often. Write a status only when there is news, or pass over that field with "triggerOn".'
    context.event('Warning', 'NoProgress', message)
    context.log.warn(message)
  }
  return next()
}
