import { deepFreeze, fieldOf, isJsonObject } from '../resource/json.ts'
import type { AnyObject, KubeObject } from '../resource/object.ts'
import { freezeSharing } from './sharing.ts'

/** What is kept of `managedFields`, for objects that the operator applies. */
export interface Ownership {
  /** The operator's applied field set as JSON, without `owners`. Children of one shape share this text. */
  readonly fields: string
  /** The part of that set that is about owner references, as JSON. It names a UID, and so differs for each parent. */
  readonly owners: string | undefined
  /** The other managers, but for those of status, each with its field set as JSON. */
  readonly others: readonly (readonly [manager: string, fields: string])[]
}

const NO_OTHERS: Ownership['others'] = []
const MOST_RECENT = 256

const ownerships: WeakMap<AnyObject, Ownership> = new WeakMap()

/** Recent field sets by their text, each parsed at most once. */
const recent: Map<string, { readonly text: string; set?: object }> = new Map()

function interned(text: string): { readonly text: string; set?: object } {
  let entry = recent.get(text)
  if (entry) return entry
  if (recent.size >= MOST_RECENT) recent.clear()
  recent.set(text, (entry = { text }))
  return entry
}

/**
 * Turns a fresh reply into a cached object: deep-frozen and without `managedFields`, which are half its size.
 *
 * @param like - A cached object with which it may share strings.
 */
export function transform(reply: KubeObject, manager: string, like?: AnyObject): AnyObject {
  const { managedFields, ...metadata } = reply.metadata
  const object = freezeSharing({ ...reply, metadata }, like)
  const applied = managedFields?.find(
    (each) => each.manager === manager && each.operation === 'Apply' && !each.subresource,
  )
  if (managedFields && applied?.apiVersion === reply.apiVersion) {
    const others = managedFields
      .filter((each) => each.manager !== manager && each.subresource !== 'status')
      .map((each) => [interned(each.manager ?? '').text, interned(JSON.stringify(each.fieldsV1 ?? {})).text] as const)
    const owners = fieldOf(fieldOf(applied.fieldsV1, 'f:metadata'), 'f:ownerReferences')
    ownerships.set(object, {
      fields: interned(JSON.stringify(withOwners(applied.fieldsV1 ?? {}, undefined))).text,
      owners: owners === undefined ? undefined : JSON.stringify(owners),
      others: others.length > 0 ? others : NO_OTHERS,
    })
  }
  return object
}

function withOwners(set: object, owners: unknown): object {
  const metadata = fieldOf(set, 'f:metadata')
  return isJsonObject(metadata) ? { ...set, 'f:metadata': { ...metadata, 'f:ownerReferences': owners } } : set
}

export function ownershipOf(object: AnyObject): Ownership | undefined {
  return ownerships.get(object)
}

/** The operator's applied field set, or `undefined` if the object has none. */
export function appliedFields(object: AnyObject): unknown {
  const ownership = ownerships.get(object)
  if (!ownership) return undefined
  const set = (interned(ownership.fields).set ??= deepFreeze(JSON.parse(ownership.fields) as object))
  return ownership.owners === undefined ? set : withOwners(set, JSON.parse(ownership.owners))
}

/** The manager from whom a forced apply took fields. The latest writer may be a bystander, and `scale` records no time. */
export function displacedManager(before: AnyObject, after: AnyObject): string | undefined {
  const share = (object: AnyObject, name: string): number =>
    ownershipOf(object)?.others.reduce((sum, [manager, fields]) => sum + (manager === name ? fields.length : 0), 0) ?? 0
  return ownershipOf(before)?.others.find(([name]) => share(after, name) < share(before, name))?.[0]
}

/** Whether an apply has left the operator with more fields than it had, its owner reference included. */
export function hasRegained(before: AnyObject, after: AnyObject): boolean {
  const size = (object: AnyObject): number | undefined => {
    const ownership = ownershipOf(object)
    return ownership && ownership.fields.length + (ownership.owners?.length ?? 0)
  }
  return (size(after) ?? 0) > (size(before) ?? Infinity)
}
