/** Timeouts that a step may take in all, while its objects keep changing. */
const WHILE_MOVING = 3

/** When to give up on a step. A slow machine must not make a finding, so progress buys time, and a fault starts it anew. */
export class Patience {
  readonly #timeout: number
  #faults: number = -1
  #version: string = ''
  #startedAt: number = 0
  #movedAt: number = 0

  constructor(timeout: number) {
    this.#timeout = timeout
  }

  deadline(faults: number, version: string): number {
    const now = performance.now()
    if (faults !== this.#faults) this.#startedAt = this.#movedAt = now
    if (version !== this.#version) this.#movedAt = now
    this.#faults = faults
    this.#version = version
    return Math.min(this.#movedAt + this.#timeout, this.#startedAt + WHILE_MOVING * this.#timeout)
  }
}
