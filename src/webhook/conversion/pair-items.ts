/**
 * Recognises the items of a list that has no keys, after an edit. An item that could be either of two is paired with
 * neither, because giving it another item's fields is worse than losing its own.
 */
import { equalJson, fieldOf, isJsonObject } from '../../resource/json.ts'

type Matcher = (item: unknown) => boolean

/** Whether `whole` has all that `part` has. The API server's defaults only ever add fields. */
export function contains(whole: unknown, part: unknown): boolean {
  if (Array.isArray(part))
    return Array.isArray(whole) && whole.length === part.length && part.every((item, i) => contains(whole[i], item))
  if (!isJsonObject(part) || !isJsonObject(whole)) return whole === part
  return Object.entries(part).every(([name, field]) => contains(fieldOf(whole, name), field))
}

/** Matches an edit of `old`: it still has at least half of the fields, and one of them that no other item had. */
function editOf(old: unknown, list: readonly unknown[]): Matcher {
  const fields = Object.entries(isJsonObject(old) ? old : {})
  const has = (item: unknown, [name, value]: [string, unknown]): boolean => equalJson(fieldOf(item, name), value)
  const distinctive = fields.filter((field) => list.filter((item) => has(item, field)).length === 1)
  return (item) =>
    distinctive.some((field) => has(item, field)) &&
    fields.filter((field) => has(item, field)).length * 2 >= fields.length
}

/** The index in `after` of each item of `before` that is still there, by its index in `before`. */
export function pairItems(before: readonly unknown[], after: readonly unknown[]): Map<number, number> {
  const surestFirst: ((old: unknown) => Matcher)[] = [
    (old) => (item) => equalJson(item, old),
    (old) => (item) => contains(item, old),
    (old) => editOf(old, before),
  ]
  const pairs = new Map<number, number>()
  const free = new Set(after.keys())
  for (const matcherOf of surestFirst) {
    const unpaired = [...before.entries()].filter(([i]) => !pairs.has(i))
    const seekers = unpaired.map(([index, old]) => ({ index, old, matches: matcherOf(old) }))
    for (const { index, old, matches } of seekers) {
      const candidates = [...free].filter((j) => matches(after[j]))
      const [first] = candidates
      if (first === undefined) continue
      const rivals = seekers.filter((each) => !pairs.has(each.index) && each.matches(after[first]))
      // Equal items are paired in their order, provided that none of them has come or gone.
      if (rivals.length !== candidates.length || !rivals.every((rival) => equalJson(rival.old, old))) continue
      pairs.set(index, first)
      free.delete(first)
    }
  }
  return pairs
}
