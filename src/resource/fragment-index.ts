/**
 * Finds the few values that may contain a piece of text, without reading the others.
 *
 * Values are kept in blocks. Each block has a Bloom filter of every run of `GRAM` characters in it, so it can be passed
 * over if it lacks one of the fragment's.
 */

const GRAM = 5
/** Characters. With four bits for each, a filter is about a fifth full. */
const BLOCK_SIZE = 32 * 1024
const FILTER_BITS = 17

interface Block {
  readonly values: string[]
  readonly filter: Uint8Array
  size: number
}

function gramAt(text: string, start: number): number {
  let hash = 0
  for (let i = start; i < start + GRAM; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 0x9e3779b1)
  return hash >>> (32 - FILTER_BITS)
}

export class FragmentIndex {
  /** How many values it holds. */
  count: number = 0
  readonly #blocks: Block[] = []

  add(value: string): void {
    let block = this.#blocks.at(-1)
    if (!block || block.size + value.length > BLOCK_SIZE)
      this.#blocks.push((block = { values: [], filter: new Uint8Array(2 ** FILTER_BITS / 8), size: 0 }))
    const { filter } = block
    for (let start = 0; start + GRAM <= value.length; start++) {
      const bit = gramAt(value, start)
      filter[bit >> 3] = (filter[bit >> 3] ?? 0) | (1 << (bit & 7))
    }
    block.values.push(value)
    block.size += value.length
    this.count++
  }

  /** Every value that contains the fragment, among some that do not. */
  *candidates(fragment: string): Generator<string> {
    const bits = Array.from({ length: fragment.length - GRAM + 1 }, (_, start) => gramAt(fragment, start))
    for (const { values, filter } of this.#blocks)
      if (bits.every((bit) => (filter[bit >> 3] ?? 0) & (1 << (bit & 7)))) yield* values
  }
}
