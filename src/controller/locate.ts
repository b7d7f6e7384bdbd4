/** Finds the object behind a key, also where the cache cannot show it and cleanup is still owed for it. */
import { timestamp } from '../resource/conditions.ts'
import { fieldOf } from '../resource/json.ts'
import { type AnyObject, parseKey } from '../resource/object.ts'
import { claimOn } from './leavers.ts'
import { hasFinalizer } from './marks.ts'
import type { Stripped } from './memory.ts'
import { ownRecord, storedRecord } from './record.ts'
import type { Setup } from './setup.ts'

export interface Located {
  readonly object: AnyObject
  /** A `gone` object lost its finalizer, and was deleted before that could be put back. */
  readonly standing: 'selected' | 'unselected' | 'gone'
  /** The last state that had this controller's marks, if an edit has dropped them since. */
  readonly marked?: AnyObject
  /** For a watcher's object with a finalizer and no record: whether the operator put the finalizer on this very object. */
  readonly isOriginal?: boolean
}

/** Format 1 kept no record. Whoever makes a copy becomes the manager of its finalizers, so `managedFields` tell. */
async function isOriginal(setup: Setup, object: AnyObject, signal: AbortSignal): Promise<boolean | undefined> {
  const { declaration, marks, client, operator } = setup
  const finalizer = object.metadata.finalizers?.find((each) => marks.finalizers.includes(each))
  if (declaration.type !== 'watcher' || !finalizer || storedRecord(object, marks)) return undefined
  const live = await client.find(declaration.kind, object.metadata, { metadataOnly: true, signal })
  const { managedFields = [], creationTimestamp = '' } = live?.metadata ?? {}
  const path = ['f:metadata', 'f:finalizers', `v:${JSON.stringify(finalizer)}`]
  const managers = [operator, ...(declaration.formerManagers ?? [])]
  // A backup tool may restore `managedFields` too, but then their times are older than the object.
  return (
    managedFields.length === 0 ||
    managedFields.some(
      ({ manager = '', time = '', fieldsV1 }) =>
        managers.includes(manager) && time >= creationTimestamp && path.reduce<unknown>(fieldOf, fieldsV1),
    )
  )
}

export async function locate(
  setup: Setup,
  key: string,
  stripped: Stripped | undefined,
  signal: AbortSignal,
): Promise<Located | undefined> {
  const { parents, client, cache, marks } = setup
  const cached = parents.view.get(parseKey(key))
  const mustAsk = !cached && (setup.held !== undefined || stripped?.seen !== undefined)
  const reply = mustAsk ? await client.find(parents.view.kind, parseKey(key), { signal }) : undefined
  const object = cached ?? (reply && cache.freeze(reply))
  const isSame = stripped?.marked.metadata.uid === object?.metadata.uid
  if (stripped?.seen && !isSame && hasFinalizer(stripped.marked, ...marks.finalizers)) {
    const metadata = { ...stripped.seen.metadata, deletionTimestamp: timestamp() }
    return { object: { ...stripped.seen, metadata }, standing: 'gone', marked: stripped.marked }
  }
  // The watch is about to deliver an object that passes the filter.
  if (!object || (!cached && parents.view.selects(object))) return undefined
  const isIntact = ownRecord(object, marks) !== undefined && hasFinalizer(object, ...marks.finalizers)
  const marked = isSame && !isIntact ? stripped?.marked : undefined
  if (cached)
    return { object, standing: 'selected', marked, isOriginal: await isOriginal(setup, marked ?? object, signal) }
  // A deleted object whose finalizer is gone has been released, by this install or by a person.
  const isOwed = marked && !object.metadata.deletionTimestamp && claimOn(setup, marked) === 'ours'
  return { object, standing: 'unselected', marked: isOwed ? marked : undefined }
}
