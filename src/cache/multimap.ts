/** A set of values for each key. Most keys have one value, which a `Set` would make ten times as large. */
export class Multimap<Value extends string | object> {
  readonly #entries: Map<string, Value | Set<Value>> = new Map()

  add(key: string, value: Value): void {
    const known = this.#entries.get(key) ?? value
    if (known instanceof Set) known.add(value)
    else this.#entries.set(key, known === value ? value : new Set([known, value]))
  }

  delete(key: string, value: Value): void {
    const known = this.#entries.get(key)
    if (known instanceof Set ? known.delete(value) && known.size === 0 : known === value) this.#entries.delete(key)
  }

  /** In the order in which they were added. */
  get(key: string): Iterable<Value> {
    const known = this.#entries.get(key)
    if (known === undefined) return []
    return known instanceof Set ? known : [known]
  }

  count(key: string): number {
    const known = this.#entries.get(key)
    return known instanceof Set ? known.size : Number(known !== undefined)
  }

  has(key: string): boolean {
    return this.#entries.has(key)
  }

  keys(): Iterable<string> {
    return this.#entries.keys()
  }
}
