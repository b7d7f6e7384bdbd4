import type { Fault } from './api.ts'

/** A fault in force, with what it does. */
export class ActiveFault<Rule> implements Fault {
  hits = 0
  readonly rule: Rule
  readonly reached: Promise<void>
  readonly ended: Promise<void>
  readonly #onEnd: () => void
  #reach = (): void => {}
  #finish = (): void => {}

  constructor(rule: Rule, onEnd: () => void) {
    this.rule = rule
    this.#onEnd = onEnd
    this.reached = new Promise((resolve) => (this.#reach = resolve))
    this.ended = new Promise((resolve) => (this.#finish = resolve))
  }

  hit(): void {
    this.hits++
    this.#reach()
  }

  readonly end = (): void => {
    this.#onEnd()
    this.#finish()
  }
}

/** The faults of one sort that are in force, oldest first. */
export class Faults<Rule> {
  readonly #active = new Set<ActiveFault<Rule>>()

  add(rule: Rule, onEnd?: () => void): ActiveFault<Rule> {
    const fault: ActiveFault<Rule> = new ActiveFault(rule, () => this.#active.delete(fault) && onEnd?.())
    this.#active.add(fault)
    return fault
  }

  get active(): ActiveFault<Rule>[] {
    return [...this.#active]
  }
}
