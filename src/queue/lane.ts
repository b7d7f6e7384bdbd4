/** A set in order of arrival, whose oldest member is found at once. */
class Fifo<T> {
  readonly members: Set<T> = new Set()
  // Kept, because a new iterator would step over every deleted slot again.
  readonly #cursor: Iterator<T, undefined> = this.members.values()

  take(): T | undefined {
    const member = this.members.size > 0 ? this.#cursor.next().value : undefined
    if (member !== undefined) this.members.delete(member)
    return member
  }
}

/** The waiting keys of one priority. Groups take turns, and within a group keys go in order of arrival. */
export class Lane {
  readonly #groupOf: (key: string) => string
  readonly #groups: Map<string, Fifo<string>> = new Map()
  readonly #rotation: Fifo<string> = new Fifo()

  constructor(groupOf: (key: string) => string) {
    this.#groupOf = groupOf
  }

  get isEmpty(): boolean {
    return this.#groups.size === 0
  }

  add(key: string): void {
    const group = this.#groupOf(key)
    const keys = this.#groups.get(group) ?? new Fifo()
    keys.members.add(key)
    this.#groups.set(group, keys)
    this.#rotation.members.add(group)
  }

  delete(key: string): void {
    const group = this.#groupOf(key)
    const keys = this.#groups.get(group)?.members
    if (!keys?.delete(key) || keys.size > 0) return
    this.#groups.delete(group)
    this.#rotation.members.delete(group)
  }

  take(): string | undefined {
    const group = this.#rotation.take()
    const keys = group === undefined ? undefined : this.#groups.get(group)
    if (group === undefined || !keys) return undefined
    const key = keys.take()
    if (keys.members.size > 0) this.#rotation.members.add(group)
    else this.#groups.delete(group)
    return key
  }
}
