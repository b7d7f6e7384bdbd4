/** Gathers the bytes of one value that spans chunks, up to a limit, and decodes them once. */
export class Fragments {
  readonly #limit: number
  readonly #onOverflow: () => never
  #parts: Buffer[] = []
  #size = 0

  constructor(limit: number, onOverflow: () => never) {
    this.#limit = limit
    this.#onOverflow = onOverflow
  }

  add(part: Buffer): void {
    if (part.length === 0) return
    if ((this.#size += part.length) > this.#limit) this.#onOverflow()
    this.#parts.push(part)
  }

  /** The text of what was gathered and of this last range. Starts afresh. */
  finish(chunk: Buffer, start: number, end: number): string {
    if (this.#size === 0 && end - start <= this.#limit) return chunk.toString('utf8', start, end)
    this.add(chunk.subarray(start, end))
    const text = Buffer.concat(this.#parts, this.#size).toString()
    this.#parts = []
    this.#size = 0
    return text
  }
}
