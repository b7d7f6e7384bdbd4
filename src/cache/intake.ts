import { deepFreeze } from '../resource/json.ts'
import type { AnyObject, KubeObject } from '../resource/object.ts'

/** What is kept of `managedFields`, for objects that the operator applies. */
export interface Ownership {
  /** The operator's applied field set, as JSON. */
  readonly fields: string
  /** The other managers of the main resource, latest writer first. */
  readonly others: readonly string[]
}

const ownerships: WeakMap<AnyObject, Ownership> = new WeakMap()

/** Children of one shape have one field set, so they can share its text. */
const interned: Map<string, string> = new Map()

function intern(text: string): string {
  const known = interned.get(text)
  if (known !== undefined) return known
  if (interned.size >= 256) interned.clear()
  interned.set(text, text)
  return text
}

/** Turns a fresh reply into a cached object: deep-frozen and without `managedFields`, which are half its size. */
export function intake(reply: KubeObject, manager: string): AnyObject {
  const { managedFields, ...metadata } = reply.metadata
  const object = deepFreeze({ ...reply, metadata })
  const applied = managedFields?.find(
    (each) => each.manager === manager && each.operation === 'Apply' && !each.subresource,
  )
  if (managedFields && applied?.apiVersion === reply.apiVersion) {
    const others = managedFields
      .filter((each) => each.manager !== manager && !each.subresource)
      .sort((a, b) => (b.time ?? '').localeCompare(a.time ?? ''))
      .map((each) => intern(each.manager ?? ''))
    ownerships.set(object, { fields: intern(JSON.stringify(applied.fieldsV1 ?? {})), others })
  }
  return object
}

export function ownershipOf(object: AnyObject): Ownership | undefined {
  return ownerships.get(object)
}
