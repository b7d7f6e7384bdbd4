/**
 * What a controller writes down about a parent, as JSON in one of the parent's annotations. It is a stored format.
 *
 * Annotations travel with `kubectl get | apply` and with backups, so the record names the UID that it is about. On an
 * object with another UID it says only where that object came from, which lets a restored parent find its children.
 */
import { equalJson, hashJson, isJsonObject, type JsonObject } from '../../resource/json.ts'
import { type AnyObject, formatKey } from '../../resource/object.ts'
import { requirementsOf } from '../../resource/selector.ts'
import type { Marks } from './marks.ts'
import type { Filter } from './uses.ts'

/** One installation of a controller. Several may share a name, and so a finalizer, and split objects by their filters. */
export interface Install {
  readonly filter?: Pick<Filter, 'labels' | 'fields'> & { readonly namespaceSelector?: string }
  /** The key of its Lease, by which it knows itself after its filter has changed. */
  readonly lease?: string
}

/** A Job that its time to live will remove. */
export interface JobRecord {
  /** The hash of its body. */
  readonly hash: string
  readonly uid: string
  /** Whether `apply` made it, so that `prune` forgets it. */
  readonly applied?: true
  /** When it is removed, or while it runs the soonest that it could be, in milliseconds since 1970. */
  readonly expires: number
  /** Absent while it runs. */
  readonly status?: JsonObject
}

/** A thing outside the cluster that may be this parent's. Only the mark on the thing itself proves that it is. */
export interface ExternalRecord {
  readonly type: string
  readonly name: string
  /** Why it is not to be deleted. */
  readonly keep?: 'retain' | 'observe'
  /** Whether it has been seen with this parent's mark. */
  readonly held?: true
}

export interface ParentRecord {
  /** The fingerprint of the object that this record is about. */
  readonly for: string
  /** That object's key. A record with this key and another UID came with a restore, since the original must be gone. */
  readonly key?: string
  /** Counts the writes, so that an older record is noticed when a saved manifest brings it back. */
  readonly revision?: number
  /** The fingerprints of the objects that it was copied or restored from, newest first. */
  readonly was?: readonly string[]
  /** Who stored the finalizer. */
  heldBy?: Install
  /** The finalizer, if the controller's `finalizer` option named it. A later release may not. */
  finalizer?: string
  /** Whether it has been seen outside that install's filter. */
  left?: true
  /** Whether the finalizer is there only because middleware has put the reconcile off. */
  postponed?: true
  /** With paced upgrades, hashes of what its last finished reconcile was based on. */
  inputs?: Record<string, string>
  /** The `apiVersion` and `kind` of each kind of which `applyAll` may have made a child. */
  kinds?: readonly string[]
  /** Whether it has had children in other namespaces, and so an anchor. */
  anchored?: true
  /** By child id or its hash, what `ensure` found: the fingerprint of a child that it made, or empty for the user's own object. */
  children?: Record<string, string>
  /** By child id, the replicas of a child that is being recreated and whose body has none. */
  replicas?: Record<string, number>
  /** By child id. */
  jobs?: Record<string, JobRecord>
  /** The resources of the children, and the names of the externals, that a handler has asked for with a false `retain`. */
  retainable?: readonly string[]
  /** A hash of the version of the parent that last said which of those are retained. */
  retainableFor?: string
  /** Dependencies first. */
  externals?: readonly ExternalRecord[]
  /** A hash of the version of the parent that `externals` is complete for. */
  externalsFor?: string
  /** Whether its deletion has been found to orphan its externals. */
  orphaned?: true
}

const MOST_ANCESTORS = 4
/** The server allows 256 KiB of annotations. The rest is left for users. */
export const MOST_ANNOTATION_BYTES: number = 240 * 1024

/** The size that an object's annotations would have with this record. */
export function annotationBytes({ metadata }: AnyObject, record: object, marks: Marks): number {
  const { [marks.record]: _, ...others } = metadata.annotations ?? {}
  const texts = [...Object.entries(others).flat(), JSON.stringify(record)]
  return texts.reduce((sum, text) => sum + Buffer.byteLength(text), 0)
}

/** A short hash of the UID. The UID itself salts a Secret's digest, and so is not written anywhere else. */
export function fingerprint({ metadata }: AnyObject): string {
  return hashJson(metadata.uid).slice(0, 12)
}

/** The record that an object carries, whichever object it is about. People can edit it, so a damaged one counts as none. */
export function storedRecord({ metadata: { annotations = {} } }: AnyObject, marks: Marks): ParentRecord | undefined {
  const text = [marks.record, ...marks.formerRecords].map((key) => annotations[key]).find(Boolean)
  try {
    const record: unknown = text && JSON.parse(text)
    if (!isJsonObject(record) || typeof record['for'] !== 'string') return undefined
    const { was = [], heldBy = {}, children = {}, jobs = {} } = record
    const isSound = Array.isArray(was) && [heldBy, children, jobs, ...Object.values(jobs ?? {})].every(isJsonObject)
    return isSound ? (record as JsonObject & ParentRecord) : undefined
  } catch {
    return undefined
  }
}

/** The entries of `externals` that nobody has damaged. */
export function externalsIn(record: ParentRecord | undefined): ExternalRecord[] {
  const entries: readonly ExternalRecord[] = Array.isArray(record?.externals) ? record.externals : []
  return entries.filter((entry) => typeof entry?.type === 'string' && typeof entry.name === 'string')
}

/** The record that an object carries about itself. */
export function ownRecord(object: AnyObject, marks: Marks): ParentRecord | undefined {
  const stored = storedRecord(object, marks)
  return stored?.for === fingerprint(object) ? stored : undefined
}

/** The record to go on from. A copy starts afresh, and keeps only its ancestry. */
export function currentRecord(object: AnyObject, marks: Marks): ParentRecord {
  const [stored, own] = [storedRecord(object, marks), fingerprint(object)]
  const key = formatKey(object.metadata)
  if (stored?.for === own) return { ...stored, key }
  const was = stored && [stored.for, ...(stored.was ?? [])].slice(0, MOST_ANCESTORS)
  return { for: own, key, was, kinds: stored?.kinds, left: stored?.key === key ? stored.left : undefined }
}

/** The finalizer of this controller that an object holds, under whichever name it was stored. */
export function heldFinalizer(object: AnyObject, marks: Marks): string | undefined {
  const { finalizers } = object.metadata
  return (
    finalizers?.find((each) => marks.finalizers.includes(each)) ??
    finalizers?.find((each) => each.replace(/-pending$/, '') === storedRecord(object, marks)?.finalizer)
  )
}

export function installOf({ labels, fields }: Filter, lease: string | undefined, namespaceSelector?: string): Install {
  const matchExpressions = requirementsOf(labels)
  const isFiltered = matchExpressions.length > 0 || fields || namespaceSelector
  return { filter: isFiltered ? { labels: { matchExpressions }, fields, namespaceSelector } : undefined, lease }
}

/**
 * Whose finalizer an object outside the filter holds. A `copy` carries this install's marks, but they were written on
 * another object. Without a record there is no telling, and the object counts as another install's.
 */
export function claimOn(object: AnyObject, marks: Marks, install: Install): 'ours' | 'copy' | 'theirs' | undefined {
  if (!heldFinalizer(object, marks)) return undefined
  const record = storedRecord(object, marks)
  if (!record?.heldBy) return 'theirs'
  const { filter, lease } = record.heldBy
  if (!equalJson(filter, install.filter) && !(lease && lease === install.lease)) return 'theirs'
  return record.for === fingerprint(object) || record.key === formatKey(object.metadata) ? 'ours' : 'copy'
}
