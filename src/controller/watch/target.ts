/**
 * Decides from an object's marks what a controller owes it.
 *
 * Installs that share a name share a finalizer, so the finalizer alone does not say whose an object is, and it travels
 * with a copy. The record on the object says both. Cleanup is owed only to an object that is being deleted.
 */
import { matcherOf } from '../../cache/matching.ts'
import { equalJson, fieldOf } from '../../resource/json.ts'
import type { AnyObject, ObjectMeta } from '../../resource/object.ts'
import { hasFinalizer, type Marks } from '../api/marks.ts'
import type { Reconcile } from '../api/middleware.ts'
import { claimOn, type Install, ownRecord, storedRecord } from '../api/record.ts'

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
  readonly propagation?: 'Orphan' | 'Foreground'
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
  if (!hasFinalizer(marked, ...marks.finalizers.filter((each) => !each.endsWith('-pending')))) return true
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

/**
 * Whether one of these managers put the finalizer on this very object. Format 1 kept no record, but whoever makes a
 * copy becomes the manager of its finalizers. A backup tool may restore `managedFields`, and their times are then older
 * than the object.
 */
export function wasFinalizerAddedBy(metadata: ObjectMeta, managers: readonly string[], marks: Marks): boolean {
  const { managedFields = [], creationTimestamp = '', finalizers } = metadata
  const finalizer = finalizers?.find((each) => marks.finalizers.includes(each))
  const path = ['f:metadata', 'f:finalizers', `v:${JSON.stringify(finalizer)}`]
  const byUs = managedFields.filter(
    ({ manager = '', time = '' }) => managers.includes(manager) && time >= creationTimestamp,
  )
  return managedFields.length === 0 || byUs.some(({ fieldsV1 }) => path.reduce<unknown>(fieldOf, fieldsV1))
}

/** Whether there may be work to do for an object outside the filter. Its metadata is enough to tell. */
export function needsAttention(object: AnyObject, marks: Marks, install: Install): boolean {
  const claim = claimOn(object, marks, install)
  if (!claim) return false
  if (claim === 'copy' || object.metadata.deletionTimestamp) return true
  const record = storedRecord(object, marks)
  const isFollowed = record?.left && object.metadata.labels?.[marks.held] && equalJson(record.heldBy, install)
  return claim === 'ours' && !isFollowed
}

/** Whether an edit, such as `kubectl replace`, has dropped the finalizer or the record that `marked` had. */
export function hasLostMarks(marked: AnyObject, current: AnyObject, marks: Marks): boolean {
  if (hasFinalizer(marked, ...marks.finalizers) && !hasFinalizer(current, ...marks.finalizers)) return true
  const [before, now] = [marked, current].map(({ metadata }) => metadata.annotations?.[marks.record])
  return before !== now && ownRecord(marked, marks) !== undefined && !ownRecord(current, marks)
}
