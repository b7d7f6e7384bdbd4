/**
 * Decides how an object is related to a parent, and how a child is marked.
 *
 * A child in the parent's namespace, or of a cluster-scoped parent, has a controller reference. Any other cannot, and
 * is known by its annotations. Those travel with copies and backups, so each child names its parent's UID and its own
 * key, and counts as a child only while both still hold.
 */
import { type AnyObject, formatKey, type MetadataInput, type ObjectKey, parseKey } from '../../resource/object.ts'
import { isSecret } from '../../resource/secrets.ts'
import { type Marks, namedParent, type Origin, placeOf } from '../api/marks.ts'
import type { ParentRecord } from '../api/record.ts'

/** A parent, as one controller knows it. */
export interface Owner {
  readonly object: AnyObject
  readonly marks: Marks
  readonly record: Pick<ParentRecord, 'for' | 'was'>
}

/**
 * - `restored` came from a backup together with this parent, and is adopted unasked.
 * - `inherited` is the cross-namespace child of a parent in another namespace that this one is a copy of.
 * - `orphan` was made for a parent of this name, and is adopted only if a handler asks for it by name.
 * - `leftover` belongs to a deleted parent of this name, and awaits the garbage collector.
 */
export type Relation = 'child' | 'restored' | 'inherited' | 'orphan' | 'leftover' | 'unowned' | 'foreign'

/** The `owner` annotation of a cross-namespace child that an orphaning delete has set free. */
export const NO_OWNER: string = 'none'

export function takesOwnerReference({ metadata }: AnyObject, child: ObjectKey): boolean {
  return !metadata.namespace || metadata.namespace === child.namespace
}

export function isRetained(
  { metadata }: { readonly metadata: Pick<MetadataInput, 'annotations'> },
  marks: Marks,
): boolean {
  return metadata.annotations?.[marks.retain] !== undefined
}

export function withRetention(
  annotations: MetadataInput['annotations'],
  marks: Marks,
  retain?: boolean,
): Record<string, string> {
  const { [marks.retain]: _, ...others } = annotations ?? {}
  return retain ? { ...others, [marks.retain]: 'true' } : others
}

/** The garbage collector cannot follow a reference in a version that is no longer served, and would leave the child. */
export function hasOutdatedReference({ metadata }: AnyObject, { apiVersion, metadata: { uid } }: AnyObject): boolean {
  return metadata.ownerReferences?.some((each) => each.uid === uid && each.apiVersion !== apiVersion) ?? false
}

/** `metadata` with the marks of this parent's child. */
export function marked(owner: Owner, key: ObjectKey, origin: Origin, metadata: MetadataInput = {}): MetadataInput {
  const { object, marks, record } = owner
  const { name, uid } = object.metadata
  const others = metadata.ownerReferences?.filter((each) => each.uid !== uid) ?? []
  const { apiVersion, kind } = object
  const reference = { apiVersion, kind, name, uid, controller: true, blockOwnerDeletion: true }
  return {
    ...metadata,
    labels: { ...metadata.labels, [marks.child]: origin },
    annotations: {
      ...metadata.annotations,
      [marks.parent]: `${marks.names[0]}/${formatKey(object.metadata)}`,
      [marks.owner]: record.for,
      [marks.place]: formatKey(key),
    },
    ...(takesOwnerReference(object, key) && {
      ownerReferences: isRetained({ metadata }, marks) ? metadata.ownerReferences && others : [...others, reference],
    }),
  }
}

export function relationOf(owner: Owner, other: AnyObject): Relation {
  const { object: parent, marks } = owner
  const { metadata } = other
  const place = placeOf(other, marks)
  const reference = metadata.ownerReferences?.find(({ controller }) => controller)
  // A copy keeps the owner reference of its original.
  if (reference?.uid === parent.metadata.uid) return !place || place === formatKey(metadata) ? 'child' : 'unowned'
  if (reference) {
    const groupOf = ({ apiVersion }: { apiVersion: string }): string => apiVersion.replace(/[^/]*$/, '')
    const isNamesake =
      groupOf(reference) === groupOf(parent) &&
      reference.kind === parent.kind &&
      reference.name === parent.metadata.name
    return isNamesake && metadata.ownerReferences?.length === 1 && takesOwnerReference(parent, metadata)
      ? 'leftover'
      : 'foreign'
  }
  if (!metadata.annotations?.[marks.parent] || (place && parseKey(place).name !== metadata.name)) return 'unowned'
  return relationByAnnotations(owner, other)
}

function relationByAnnotations({ object: parent, marks, record }: Owner, other: AnyObject): Relation {
  const { metadata } = other
  const [madeFor, place] = [metadata.annotations?.[marks.owner], placeOf(other, marks)]
  const named = namedParent(other, marks)
  const isNear = takesOwnerReference(parent, metadata)
  // Format 1 wrote no place on a child beside its parent, and no owner on any child.
  const hasMoved = place
    ? place !== formatKey(metadata)
    : (named?.namespace ?? metadata.namespace) !== metadata.namespace
  const isOfAncestor = madeFor ? (record.was?.includes(madeFor) ?? false) : record.was !== undefined
  const somebodyElses = hasMoved || madeFor === NO_OWNER ? 'unowned' : 'foreign'
  if (named?.name !== parent.metadata.name) return somebodyElses
  if (hasMoved) {
    // Outside the parent's namespace this may be a person's copy, so it is adopted unasked only if it has no fixed name.
    const isCertain = metadata.namespace === parent.metadata.namespace || metadata.labels?.[marks.child] === 'created'
    if (isOfAncestor) return isCertain ? 'restored' : 'orphan'
    return isNear ? 'orphan' : 'unowned'
  }
  if (named.namespace !== parent.metadata.namespace)
    return isOfAncestor && place && !isNear && metadata.namespace !== named.namespace ? 'inherited' : somebodyElses
  if (isOfAncestor) return 'restored'
  if (isNear && !isRetained(other, marks)) return 'orphan'
  if (madeFor) return madeFor === record.for ? 'child' : 'orphan'
  // With no UID to go by, a child that is older than the parent was made for an earlier one.
  return (metadata.creationTimestamp ?? '') >= (parent.metadata.creationTimestamp ?? '') ? 'child' : 'orphan'
}

/** Whether a child's hash was computed for another parent or place, both of which it covers. */
export function hasForeignHash(owner: Owner, live: AnyObject): boolean {
  const { marks } = owner
  const [had = {}, wanted = {}] = [live.metadata, marked(owner, live.metadata, 'replaced')].map((it) => it.annotations)
  const salted = isSecret(live) ? [marks.owner] : []
  return !had[marks.hash] || [marks.parent, marks.place, ...salted].some((key) => had[key] && had[key] !== wanted[key])
}
