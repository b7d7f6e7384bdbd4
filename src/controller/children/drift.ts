/**
 * Decides from a live object alone whether applying a body again would change it, so a restart costs no writes.
 *
 * Whoever changes or removes an applied field takes it out of the applier's `managedFields` entry. So if the object
 * carries the body's hash, and that entry still lists every field of the body, nothing has drifted. A field that we
 * still own may hold another value than we sent, but then the server or a webhook put it there, and would do so again.
 * In doubt the answer is "drifted", which costs one needless write.
 */
import { appliedFields, ownershipOf } from '../../cache/transform.ts'
import { fieldOf, isJsonObject } from '../../resource/json.ts'
import type { AnyObject, MetadataInput } from '../../resource/object.ts'
import { parseQuantity } from '../../resource/quantity.ts'
import { isBuiltIn } from '../../resource/readiness.ts'
import { withoutOwnerBlock } from '../reconcile/interceptors.ts'
import {
  identifies,
  partsOf,
  type Path,
  type Step,
  setAt,
  setBelow,
  shapeOf,
  valueAt,
  valueBelow,
} from './field-set.ts'

interface Body {
  readonly metadata: MetadataInput
}

/** Paths below a value. */
type Found = readonly Path[]

const NONE: Found = []
const WHOLE: Found = [[]]

/** The server tracks no owner for an object's identity. */
function tracked(body: Body): object {
  const metadata = { ...withoutOwnerBlock(body).metadata, name: undefined, namespace: undefined }
  return { ...body, apiVersion: undefined, kind: undefined, metadata }
}

/** The fields of a body that the operator does not own on the live object. Without a field set, that is the whole object. */
export function lostFields(body: Body, live: AnyObject): Path[] {
  const fields = appliedFields(live)
  // An empty list of ours leaves no trace in a list that is merged by key, and others may add to it.
  const hasOthersItems = (path: Path): boolean =>
    isEmpty(valueAt(body, ...path)) &&
    (ownershipOf(live)?.others ?? []).some(([, theirs]) => shapeOf(setAt(JSON.parse(theirs), ...path)))
  return fields ? lost(tracked(body), live, fields, isBuiltIn(live)).filter((path) => !hasOthersItems(path)) : [[]]
}

/** The fields that the server has stored with other values than were sent. @param schema - Default: the operator's field set. */
export function rewrittenFields(body: Body, stored: AnyObject, schema: unknown = appliedFields(stored)): Path[] {
  return schema ? [...rewritten(tracked(body), stored, schema)] : []
}

/** Whether a live object has every value of a body, apart from its metadata. */
export function hasContent(body: object, live: object): boolean {
  return holds({ ...body, metadata: undefined }, live, false)
}

/** The server records no owner for these. */
function isEmpty(value: unknown): boolean {
  return value == null || (Array.isArray(value) && value.length === 0)
}

/**
 * The paths that `find` gives for the parts of a value. This runs for every child in every reconcile, and nearly always
 * finds nothing, so a path is built only on the way back from a finding.
 */
function findBelow(parts: readonly [Step, unknown][], find: (step: Step, part: unknown) => Found): Found {
  let all = NONE
  for (const [step, part] of parts) {
    const found = find(step, part)
    if (found.length > 0) all = all.concat(found.map((path) => [step, ...path]))
  }
  return all
}

function rewritten(wanted: unknown, live: unknown, fields: unknown): Found {
  const parts = partsOf(wanted, fields)
  if (parts.length === 0) return isEmpty(wanted) || holds(wanted, live, true) ? NONE : WHOLE
  return findBelow(parts, (step, part) => rewritten(part, valueBelow(live, step), setBelow(fields, step)))
}

function lost(wanted: unknown, live: unknown, fields: unknown, builtIn: boolean): Found {
  if (wanted === undefined) return NONE
  if (!fields) {
    // Only built-in kinds make no difference between an empty list and none.
    if (isEmpty(wanted)) return isEmpty(live) && (builtIn || wanted === null || live !== undefined) ? NONE : WHOLE
    const inner = isJsonObject(wanted) && isJsonObject(live) ? Object.entries(wanted) : []
    const named = findBelow(inner, (step, part) => lost(part, valueBelow(live, step), undefined, builtIn))
    return named.length > 0 ? named : WHOLE
  }
  // An object with no members may be owned as a whole, or may have had each of its fields taken.
  if (!shapeOf(fields)) return !isJsonObject(wanted) || holds(wanted, live, builtIn) ? NONE : WHOLE
  const parts = partsOf(wanted, fields)
  const inner = findBelow(parts, (step, part) => lost(part, valueBelow(live, step), setBelow(fields, step), builtIn))
  if (inner.length > 0 || !Array.isArray(live)) return inner
  // Others may add items in between, but the applied ones keep their order, and each is there once.
  const isItem = (item: unknown): number =>
    parts.findIndex(([step]) => typeof step !== 'string' && identifies(step.id, item))
  const positions = live.map(isItem).filter((position) => position >= 0)
  return positions.every((position, i) => position > (positions[i - 1] ?? -1)) ? NONE : WHOLE
}

/** @param fillsZeros - Whether the server may put a default in place of an empty string or a zero. */
function holds(wanted: unknown, live: unknown, fillsZeros: boolean): boolean {
  if (Array.isArray(wanted)) {
    const items = Array.isArray(live) ? live : []
    return wanted.length === items.length && wanted.every((item, i) => holds(item, items[i], fillsZeros))
  }
  if (isJsonObject(wanted))
    return Object.entries(wanted).every(([key, value]) => holds(value, fieldOf(live, key), fillsZeros))
  if (wanted === undefined || (fillsZeros && !wanted && wanted !== false)) return true
  // Built-in kinds drop zero values, and respell quantities.
  if (live == null) return !wanted
  const isQuantity = typeof live === 'string' && (typeof wanted === 'string' || typeof wanted === 'number')
  return wanted === live || (isQuantity && parseQuantity(wanted) === parseQuantity(live))
}
