import { deepFreeze } from '../resource/json.ts'
import type { AnyObject, KubeObject } from '../resource/object.ts'

/** What is kept of `managedFields`, for objects that the operator applies. */
export interface Ownership {
  /** The operator's applied field set, as JSON. */
  readonly fields: string
  /** The other managers, but for those of status, each with its field set as JSON. */
  readonly others: readonly (readonly [manager: string, fields: string])[]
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
export function transform(reply: KubeObject, manager: string): AnyObject {
  const { managedFields, ...metadata } = reply.metadata
  const object = deepFreeze({ ...reply, metadata })
  const applied = managedFields?.find(
    (each) => each.manager === manager && each.operation === 'Apply' && !each.subresource,
  )
  if (managedFields && applied?.apiVersion === reply.apiVersion) {
    const others = managedFields
      .filter((each) => each.manager !== manager && each.subresource !== 'status')
      .map((each) => [intern(each.manager ?? ''), intern(JSON.stringify(each.fieldsV1 ?? {}))] as const)
    ownerships.set(object, { fields: intern(JSON.stringify(applied.fieldsV1 ?? {})), others })
  }
  return object
}

export function ownershipOf(object: AnyObject): Ownership | undefined {
  return ownerships.get(object)
}

/** The manager from whom a forced apply took fields. The latest writer may be a bystander, and `scale` records no time. */
export function displacedManager(before: AnyObject, after: AnyObject): string | undefined {
  const share = (object: AnyObject, name: string): number =>
    ownershipOf(object)?.others.reduce((sum, [manager, fields]) => sum + (manager === name ? fields.length : 0), 0) ?? 0
  return ownershipOf(before)?.others.find(([name]) => share(after, name) < share(before, name))?.[0]
}
