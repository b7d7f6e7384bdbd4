/**
 * Follows objects out of a controller's filter, so that one which is deleted later is still cleaned up.
 *
 * Installs that share a name share a finalizer, so the finalizer alone does not say whose an object is. The record on
 * the object does. A label on each held object lets a second watch, of metadata only, see those outside the filter.
 */
import { matcherOf } from '../cache/matching.ts'
import { equalJson } from '../resource/json.ts'
import { type AnyObject, formatKey } from '../resource/object.ts'
import { hasFinalizer } from './marks.ts'
import { fingerprint, type ParentRecord, storedRecord } from './record.ts'
import type { Setup } from './setup.ts'

/**
 * Whose finalizer an object outside the filter holds. A `copy` carries this install's marks, but they were written on
 * another object. Without a record there is no telling, and the object counts as another install's.
 */
export function claimOn({ marks, install }: Setup, object: AnyObject): 'ours' | 'copy' | 'theirs' | undefined {
  if (!hasFinalizer(object, ...marks.finalizers)) return undefined
  const record = storedRecord(object, marks)
  if (!record?.heldBy) return 'theirs'
  const { filter, lease } = record.heldBy
  if (!equalJson(filter, install.filter) && !(lease && lease === install.lease)) return 'theirs'
  return record.for === fingerprint(object) ? 'ours' : 'copy'
}

/** Whether an object has been outside the filter of the install that last held it. */
export function hasLeft({ left, heldBy }: ParentRecord, object: AnyObject): boolean {
  try {
    return left ?? !matcherOf({ ...heldBy?.filter })(object)
  } catch {
    // Someone has damaged the record. Running `add` again is safe.
    return true
  }
}

/** Whether there may be work to do for an object outside the filter. Its metadata is enough to tell. */
export function needsAttention(setup: Setup, object: AnyObject): boolean {
  const claim = claimOn(setup, object)
  if (!claim || setup.parents.view.get(object.metadata)) return false
  if (claim === 'copy' || object.metadata.deletionTimestamp) return true
  const record = storedRecord(object, setup.marks)
  const isFollowed = record?.left && object.metadata.labels?.[setup.marks.held]
  return claim === 'ours' && !(isFollowed && equalJson(record.heldBy, setup.install))
}

/** Finds the held objects that lack the label, as when a release has added a filter. It keeps nothing that it reads. */
export async function sweepForLeavers(setup: Setup, signal: AbortSignal, found: (key: string) => void): Promise<void> {
  const { view } = setup.parents
  if (!view.served) return
  for (const { selection } of view.informers)
    await setup.client.listEach(view.kind, { namespace: selection.namespace, metadataOnly: true, signal }, (object) => {
      if (needsAttention(setup, object)) found(formatKey(object.metadata))
    })
}
