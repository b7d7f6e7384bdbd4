import { hashJson } from '../resource/json.ts'

/** A number in [0, 1) that depends only on its arguments, so that a case draws the same when it is replayed alone. */
export function draw(seed: number, ...topic: readonly (string | number)[]): number {
  return parseInt(hashJson([seed, topic]).slice(0, 12), 16) / 2 ** 48
}

export function shuffled<T>(items: readonly T[], seed: number, nameOf: (item: T) => string): T[] {
  return items
    .map((item) => ({ item, rank: draw(seed, nameOf(item)) }))
    .sort((a, b) => a.rank - b.rank)
    .map(({ item }) => item)
}
