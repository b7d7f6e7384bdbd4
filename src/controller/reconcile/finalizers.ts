/** Computes a parent's metadata with a controller's marks: its finalizer, its record, and the label on held objects. */
import { equalJson } from '../../resource/json.ts'
import type { AnyObject } from '../../resource/object.ts'
import { fitEnsured } from '../api/ensured.ts'
import type { Marks } from '../api/marks.ts'
import {
  annotationBytes,
  heldFinalizer,
  type Install,
  MOST_ANNOTATION_BYTES,
  type ParentRecord,
  storedRecord,
} from '../api/record.ts'

type Metadata = AnyObject['metadata']

/** @param wanted - The one finalizer to hold, `null` for none, or `undefined` for the current name of the one held. */
export function withFinalizer(object: AnyObject, wanted: string | null | undefined, marks: Marks): Metadata {
  const [{ metadata }, held] = [object, heldFinalizer(object, marks)]
  const renamed = held && (held.endsWith('-pending') ? marks.pendingFinalizer : marks.finalizer)
  // The server allows no new finalizer on an object that is being deleted.
  const kept = wanted === null ? undefined : metadata.deletionTimestamp ? held : (wanted ?? renamed)
  const finalizers = (metadata.finalizers ?? []).filter(
    (each) => each === kept || (each !== held && !marks.finalizers.includes(each)),
  )
  if (kept && !finalizers.includes(kept)) finalizers.push(kept)
  return { ...metadata, finalizers: finalizers.length > 0 ? finalizers : undefined }
}

/** @param isWanted - Whether to store the record on an object that has neither a finalizer nor a record yet. */
export function withRecord(
  object: AnyObject,
  given: ParentRecord,
  isWanted: boolean,
  marks: Marks,
  install: Install,
): Metadata {
  const { metadata } = object
  const [isHeld, stored] = [heldFinalizer(object, marks), storedRecord(object, marks)]
  const finalizer = isHeld && !marks.finalizer.startsWith(marks.prefix) ? marks.finalizer : undefined
  const record: ParentRecord = { ...given, heldBy: isHeld ? install : undefined, finalizer, revision: stored?.revision }
  // Without the revision, whose length would otherwise change what fits, and so call for yet another write.
  const room = (): number =>
    MOST_ANNOTATION_BYTES - annotationBytes(object, { ...record, children: undefined, revision: undefined }, marks)
  record.children &&= fitEnsured(record.children, room)
  const revision = Math.max(stored?.revision ?? 0, given.revision ?? 0) + 1
  const old = metadata.annotations?.[marks.record]
  const isStale = (isHeld || isWanted || stored) && !(old && equalJson(stored, record))
  return {
    ...metadata,
    annotations: withEntry(
      metadata.annotations,
      marks.record,
      isStale ? JSON.stringify({ ...record, revision }) : old,
      marks.formerRecords,
    ),
    labels: withEntry(metadata.labels, marks.held, isHeld && install.filter ? 'true' : undefined, marks.formerHeld),
  }
}

function withEntry(
  entries: Metadata['labels'],
  key: string,
  value: string | undefined,
  formerKeys: readonly string[],
): Metadata['labels'] {
  const kept = Object.entries(entries ?? {}).filter(([each]) => each !== key && !formerKeys.includes(each))
  if (value !== undefined) kept.push([key, value])
  return kept.length > 0 ? Object.fromEntries(kept) : undefined
}

/** The finalizers under an operator's prefix that none of its controllers will remove, as after one was renamed. */
export function unknownFinalizers({ metadata }: AnyObject, { prefix }: Marks, known: ReadonlySet<string>): string[] {
  return metadata.finalizers?.filter((each) => each.startsWith(prefix) && !known.has(each)) ?? []
}

export function explainUnknownFinalizer(finalizer: string): string {
  const name = finalizer.replace(/^.*\/|-pending$/g, '')
  return (
    `No controller of this operator removes the finalizer "${finalizer}", so deletion cannot finish. ` +
    `If the controller "${name}" was renamed, give it formerNames: ['${name}']. ` +
    'If it was dropped, remove the finalizer once its cleanup is done.'
  )
}
