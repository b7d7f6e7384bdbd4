/**
 * A few things that come and go all the time, in no order.
 *
 * A long-lived Set would do, but V8 rebuilds its table in the old generation, and each discarded table keeps
 * its members alive until the next full collection. For reconciles, that is kilobytes of garbage each.
 */
export class Roster<T> {
  readonly #members: T[] = []

  get size(): number {
    return this.#members.length
  }

  has(member: T): boolean {
    return this.#members.includes(member)
  }

  /** The member must not be in it already. */
  add(member: T): void {
    this.#members.push(member)
  }

  /** False if it was not there. */
  delete(member: T): boolean {
    const position = this.#members.indexOf(member)
    if (position < 0) return false
    const last = this.#members.pop() as T
    if (position < this.#members.length) this.#members[position] = last
    return true
  }

  /** A snapshot, so that members may leave meanwhile. */
  values(): T[] {
    return this.#members.slice()
  }
}
