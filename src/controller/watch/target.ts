/**
 * Decides from an object's marks what a controller owes it.
 *
 * Installs that share a name share a finalizer, so the finalizer alone does not say whose an object is, and it travels
 * with a copy. The record on the object says both. Cleanup is owed only to an object that is being deleted.
 */
import { matcherOf } from '../../cache/matching.ts'
import type { AnyObject } from '../../resource/object.ts'
import type { Marks } from '../api/marks.ts'
import type { Reconcile } from '../api/middleware.ts'
import { claimOn, heldFinalizer, type Install, ownRecord, storedRecord } from '../api/record.ts'

/** The object behind a key, and how it stands with the controller. */
export interface Target extends Pick<Reconcile, 'phase' | 'isNew'> {
  readonly object: AnyObject
  /** The version to read the marks from: `object`, or an earlier one if an edit has dropped them. */
  readonly marked: AnyObject
  /** Whose finalizer it holds. Whatever passes the filter is `ours`. */
  readonly claim: ReturnType<typeof claimOn>
  /** It lost its finalizer, and was deleted before that could be put back. */
  readonly isGone?: boolean
  /** How its deletion was asked for, if this process saw that. */
  readonly propagation?: 'Orphan' | 'Foreground' | 'Background'
}

export function targetOf(
  object: AnyObject,
  marked: AnyObject,
  isSelected: boolean,
  marks: Marks,
  install: Install,
): Target {
  const claim = isSelected ? 'ours' : claimOn(marked, marks, install)
  const isDeleting = claim === 'ours' && object.metadata.deletionTimestamp !== undefined
  const phase = isDeleting ? 'deleting' : isSelected ? 'live' : 'left'
  return { object, marked, claim, phase, isNew: isNew(object, marked, marks) }
}

function isNew(object: AnyObject, marked: AnyObject, marks: Marks): boolean {
  if (heldFinalizer(marked, marks)?.endsWith('-pending') ?? true) return true
  if (!storedRecord(marked, marks)) return false
  const record = ownRecord(marked, marks)
  try {
    // It is also new if it has come from outside the filter of the install that held it.
    return !record || (record.left ?? !matcherOf({ ...record.heldBy?.filter })(object))
  } catch {
    // Someone has damaged the filter in the record.
    return true
  }
}

/** Whether an object outside the filter is this install's to look at, or is waiting for some install's cleanup. */
export function needsAttention(object: AnyObject, marks: Marks, install: Install): boolean {
  const claim = claimOn(object, marks, install)
  return claim === 'theirs' ? object.metadata.deletionTimestamp !== undefined : claim !== undefined
}

/** Whether an edit, such as `kubectl replace`, has dropped the finalizer or the record that `marked` had. */
export function hasLostMarks(marked: AnyObject, current: AnyObject, marks: Marks): boolean {
  if (heldFinalizer(marked, marks) && !heldFinalizer(current, marks)) return true
  const [before, now] = [marked, current].map(({ metadata }) => metadata.annotations?.[marks.record])
  const [had, has] = before === now ? [] : [ownRecord(marked, marks), ownRecord(current, marks)]
  return had !== undefined && (!has || (has.revision ?? 0) < (had.revision ?? 0))
}
