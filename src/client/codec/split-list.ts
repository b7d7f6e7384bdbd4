/**
 * Cuts the JSON of a list into its items as the bytes arrive, so that no page is ever held or parsed whole.
 * It looks at each byte once. Every structural character is ASCII, so UTF-8 is decoded only per whole item.
 */
import { Fragments } from './fragments.ts'

const QUOTE = 0x22
const BACKSLASH = 0x5c
const OPEN_OBJECT = 0x7b
const CLOSE_OBJECT = 0x7d
const OPEN_ARRAY = 0x5b
const CLOSE_ARRAY = 0x5d
const ITEMS_KEY = /"items"\s*:\s*$/

export class ListSplitter {
  readonly #onItem: (json: string) => void
  readonly #item: Fragments
  readonly #rest: Fragments
  #envelope = ''
  #depth = 0
  #inItems = false
  #inString = false
  /** 1 if the last chunk ended on a backslash. */
  #skip = 0

  /** `onOverflow` is called, and must throw, if an item or the rest of the list exceeds `limit` bytes. */
  constructor(onItem: (json: string) => void, limit: number, onOverflow: () => never) {
    this.#onItem = onItem
    this.#item = new Fragments(limit, onOverflow)
    this.#rest = new Fragments(limit, onOverflow)
  }

  push(chunk: Buffer): void {
    let start = 0
    for (let i = this.#nextBoundary(chunk, this.#skip); i < chunk.length; i = this.#nextBoundary(chunk, i + 1)) {
      const byte = chunk[i]
      if (!this.#inItems) {
        if (byte !== OPEN_ARRAY || this.#depth !== 2 || this.#envelope) continue
        const before = this.#rest.finish(chunk, start, i)
        this.#inItems = ITEMS_KEY.test(before)
        if (this.#inItems) this.#envelope = `${before}[`
        else this.#rest.add(Buffer.from(before))
        start = i
      } else if (byte === CLOSE_OBJECT && this.#depth === 2) this.#onItem(this.#item.finish(chunk, start, i + 1))
      else {
        this.#inItems = this.#depth > 1
        start = i
      }
    }
    if (!this.#inItems) this.#rest.add(chunk.subarray(start))
    else if (this.#depth > 2) this.#item.add(chunk.subarray(start))
  }

  /** The list's JSON with no items in it. It is not valid if the reply was cut short. */
  finish(): string {
    return this.#envelope + this.#rest.finish(Buffer.alloc(0), 0, 0)
  }

  /** The index of the next bracket that is not inside an item or a string, or else the chunk's length. */
  #nextBoundary(chunk: Buffer, from: number): number {
    const { length } = chunk
    let depth = this.#depth
    let inString = this.#inString
    let i = from
    for (; i < length; i++) {
      if (inString) {
        for (; i < length; i++) {
          const byte = chunk[i]
          if (byte === QUOTE) break
          if (byte === BACKSLASH) i++
        }
        if (i >= length) break
        inString = false
        continue
      }
      const byte = chunk[i]
      if (byte === QUOTE) inString = true
      else if (byte === OPEN_OBJECT || byte === OPEN_ARRAY) {
        if (++depth <= 3) break
      } else if ((byte === CLOSE_OBJECT || byte === CLOSE_ARRAY) && --depth <= 2) break
    }
    this.#depth = depth
    this.#inString = inString
    this.#skip = Math.max(i - length, 0)
    return i
  }
}
