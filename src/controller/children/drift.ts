/**
 * Decides from a live object alone whether applying a body again would change it, so a restart costs no writes.
 *
 * Whoever changes or removes an applied field takes it out of the applier's `managedFields` entry. So if the object
 * carries the body's hash, that entry still lists every field of the body, and the values agree, nothing has drifted.
 * Defaults and others' additions do not count. In doubt the answer is "drifted", which costs one needless write.
 */
import { ownershipOf } from '../../cache/transform.ts'
import { fieldOf, isJsonObject, type JsonObject } from '../../resource/json.ts'
import type { AnyObject, MetadataInput } from '../../resource/object.ts'
import { parseQuantity } from '../../resource/quantity.ts'
import { withoutOwnerBlock } from '../reconcile/interceptors.ts'

export function isStillApplied(body: { readonly metadata: MetadataInput }, live: AnyObject): boolean {
  const fields = ownershipOf(live)?.fields
  if (!fields) return false
  // The server tracks no owner for an object's identity.
  const metadata = { ...withoutOwnerBlock(body).metadata, name: undefined, namespace: undefined }
  return holds({ ...body, apiVersion: undefined, kind: undefined, metadata }, live, JSON.parse(fields))
}

/** Whether a live object has every value of a body, apart from its metadata. */
export function hasContent(body: object, live: object): boolean {
  return holds({ ...body, metadata: undefined }, live, undefined)
}

/** The server records no owner for these. */
function isEmpty(value: unknown): boolean {
  return value == null || (Array.isArray(value) && value.length === 0)
}

/** `fields` is the part of the field set for this value. It has no children where the value is owned as a whole. */
function holds(wanted: unknown, live: unknown, fields: unknown): boolean {
  if (Array.isArray(wanted)) return holdsItems(wanted, Array.isArray(live) ? live : [], fields)
  if (isJsonObject(wanted)) {
    const granular = isJsonObject(fields) && Object.keys(fields).some((key) => key.startsWith('f:'))
    return Object.entries(wanted).every(([key, value]) => {
      if (value === undefined) return true
      const [liveValue, owned] = [fieldOf(live, key), fieldOf(fields, `f:${key}`)]
      return granular && !owned ? isEmpty(value) && isEmpty(liveValue) : holds(value, liveValue, owned)
    })
  }
  // Built-in kinds drop zero values, and respell quantities.
  if (live == null || wanted === undefined) return !wanted
  const isQuantity = typeof live === 'string' && (typeof wanted === 'string' || typeof wanted === 'number')
  return wanted === live || (isQuantity && parseQuantity(wanted) === parseQuantity(live))
}

function holdsItems(wanted: unknown[], live: unknown[], fields: unknown): boolean {
  const members = Object.entries(isJsonObject(fields) ? fields : {}).filter(([key]) => /^[kv]:/.test(key))
  if (members.length === 0)
    return wanted.length === live.length && wanted.every((item, i) => holds(item, live[i], undefined))
  const keyed = members.map(([key, owned]) => ({ id: JSON.parse(key.slice(2)) as unknown, owned }))
  let position = -1
  return (
    keyed.length === wanted.length &&
    wanted.every((item) => {
      const member = keyed.find(({ id }) => identifies(id, item))
      // Others may add items in between, but the applied ones keep their order.
      position = live.findIndex((each, i) => i > position && member && identifies(member.id, each))
      return position >= 0 && holds(item, live[position], member?.owned)
    })
  )
}

/** A key field that the item leaves out has been defaulted, as a port's protocol is. */
function identifies(id: unknown, item: unknown): boolean {
  if (!isJsonObject(id)) return id === item
  return Object.entries<JsonObject[string]>(id).every(([key, value]) => (fieldOf(item, key) ?? value) === value)
}
