import { createHash } from 'node:crypto'

/** A repeatable stream of choices. Each purpose has its own, so that timing in one cannot shift another. */
export class Random {
  readonly #stream: string
  #drawn = 0

  constructor(seed: number, purpose: string) {
    this.#stream = `${seed} ${purpose}`
  }

  /** A whole number from 0 up to, but not including, `limit`. */
  below(limit: number): number {
    return createHash('sha256').update(`${this.#stream} ${this.#drawn++}`).digest().readUInt32BE() % limit
  }

  shuffled<T>(values: readonly T[]): T[] {
    const left = [...values]
    return values.flatMap(() => left.splice(this.below(left.length), 1))
  }
}
