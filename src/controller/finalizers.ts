/** Writes a controller's marks on a parent: its finalizer, its record, and the label by which it follows the parent. */
import { equalJson } from '../resource/json.ts'
import type { AnyObject } from '../resource/object.ts'
import { claimOn } from './leavers.ts'
import type { Pass } from './pass.ts'
import { type ParentRecord, storedRecord } from './record.ts'

type Entries = Readonly<Record<string, string>>

function withEntry(
  entries: Entries | undefined,
  replaced: readonly string[],
  key: string,
  value: string | undefined,
): Entries | undefined {
  const kept = Object.entries(entries ?? {}).filter(([each]) => each !== key && !replaced.includes(each))
  if (value !== undefined) kept.push([key, value])
  return kept.length > 0 ? Object.fromEntries(kept) : undefined
}

function metadataWith(pass: Pass, parent: AnyObject, finalizer: string | null | undefined): object {
  const { marks, setup } = pass
  const { metadata } = parent
  const own = (metadata.finalizers ?? []).find((each) => marks.finalizers.includes(each))
  const renamed = own && (own.endsWith('-pending') ? marks.pendingFinalizer : marks.finalizer)
  // The server allows no new finalizer on an object that is being deleted.
  const kept = finalizer === null ? undefined : metadata.deletionTimestamp ? own : (finalizer ?? renamed)
  const finalizers = (metadata.finalizers ?? []).filter((each) => each === kept || !marks.finalizers.includes(each))
  if (kept && !finalizers.includes(kept)) finalizers.push(kept)
  const changed = { ...metadata, finalizers: finalizers.length > 0 ? finalizers : undefined }
  if (pass.finalizing) return changed

  const stored = storedRecord(parent, marks)
  const record: ParentRecord = { ...pass.record, heldBy: kept ? setup.install : undefined }
  const isNeeded = kept ?? stored ?? (pass.needsRecord || undefined)
  const isCurrent = metadata.annotations?.[marks.record] !== undefined && equalJson(stored, record)
  const text = isNeeded && !isCurrent ? JSON.stringify(record) : metadata.annotations?.[marks.record]
  const formerLabels = marks.names.map((name) => marks.held.replace(/\/.*/, `/${name}.held`))
  return {
    ...changed,
    annotations: withEntry(metadata.annotations, marks.formerRecords, marks.record, text),
    labels: withEntry(metadata.labels, formerLabels, marks.held, kept && setup.held ? 'true' : undefined),
  }
}

/**
 * Brings the marks up to date in one write, or none. The write is guarded by the resourceVersion, so another
 * controller's finalizer is neither lost nor restored, and a reconcile whose object has begun to go ends here.
 *
 * @param finalizer - The one finalizer to hold, or `null` for none. By default it stays as it is.
 */
export function saveMarks(pass: Pass, finalizer?: string | null): Promise<void> {
  return pass.edit('metadata', (parent) => {
    // Another install may have taken over an object that left this one's filter.
    const isTaken = !pass.setup.parents.view.selects(parent) && claimOn(pass.setup, parent) === 'theirs'
    return isTaken && !pass.finalizing ? parent.metadata : metadataWith(pass, parent, finalizer)
  })
}
