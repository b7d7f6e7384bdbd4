/**
 * The part of a parent's record that says what `ensure` found. It is a stored format.
 *
 * It has an entry for each child, and annotations hold only 256 KiB. So a long one is stored with hashes in place of
 * the ids, and without the newest entries that still do not fit. A child with no entry works like any other, but once
 * it has lost its marks it counts as the user's own, and so is never deleted.
 */
import { hashJson } from '../../resource/json.ts'
import type { ParentRecord } from './record.ts'

type Entries = NonNullable<ParentRecord['children']>

/** How many entries stay for children that the latest reconcile did not ask for. */
const MOST_UNUSED = 64
/** Up to this size the ids stay readable. */
const MOST_PLAIN_BYTES = 8 * 1024
/** Half of all annotations, so that users can still add theirs. */
const MOST_BYTES = 128 * 1024

function isHashed(key: string): boolean {
  return key.startsWith('#')
}

function hashed(id: string): string {
  return `#${hashJson(id).slice(0, 10)}`
}

/** The key under which a child's entry is, or is to be put. */
export function ensuredKey({ children }: ParentRecord, id: string): string {
  if (!children || id in children) return id
  const key = hashed(id)
  return key in children ? key : id
}

/** Keeps the record from growing for ever when the names of children change. */
export function trimEnsured(record: ParentRecord, ensured: ReadonlySet<string>): void {
  const { children } = record
  if (!children) return
  const used = new Set(Array.from(ensured, (id) => ensuredKey(record, id)))
  const unused = Object.keys(children).filter((key) => !used.has(key))
  for (const key of unused.slice(0, -MOST_UNUSED)) delete children[key]
}

/** The entries as they are stored. @param room - Gives how many bytes the parent's annotations have left for them. */
export function fitEnsured(entries: Entries, room: () => number): Entries {
  if (JSON.stringify(entries).length <= MOST_PLAIN_BYTES) return entries
  const fitted: Entries = {}
  let left = Math.min(room(), MOST_BYTES)
  for (const [id, fingerprint] of Object.entries(entries)) {
    const key = isHashed(id) ? id : hashed(id)
    left -= JSON.stringify([key, fingerprint]).length - 1
    if (left < 0) break
    fitted[key] = fingerprint
  }
  return fitted
}
