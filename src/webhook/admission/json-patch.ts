import { createPatch, type Operation, type Pointer } from 'rfc6902'
import { equalJson } from '../../resource/json.ts'

/** The library's search for the shortest edit of a list is quadratic. Beyond this many pairs the list is replaced. */
const MOST_PAIRS = 10_000

/** The RFC 6902 patch that turns one JSON value into another. */
export function jsonPatch(from: unknown, to: unknown): Operation[] {
  return createPatch(from, to, (a: unknown, b: unknown, pointer: Pointer): Operation[] | undefined => {
    if (equalJson(a, b)) return []
    const isLong = Array.isArray(a) && Array.isArray(b) && (a.length + 10) * (b.length + 10) > MOST_PAIRS
    return isLong ? [{ op: 'replace', path: pointer.toString(), value: b }] : undefined
  })
}
