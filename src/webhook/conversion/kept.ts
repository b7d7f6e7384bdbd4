/**
 * Keeps losses in an object's annotations, which is a stored format.
 *
 * Each loss has its own annotation. Server-side apply removes a field by converting the object with and without it to
 * every manager's version, and comparing which keys are there. Inside one shared annotation it could remove nothing.
 */
import { fieldOf, hashJson, isJsonObject, omit, sortedJson } from '../../resource/json.ts'
import { isKeptField, KEPT_SUFFIX } from '../../resource/kept-annotation.ts'
import type { AnyObject } from '../../resource/object.ts'
import type { Loss, Step } from './losses.ts'

/** The API server's limit for the keys and values of all annotations. */
const MAX_BYTES = 256 * 1024
/** A damaged path must not build an object too deep to serialise. */
const MAX_STEPS = 100

type Metadata = AnyObject['metadata']
type Annotations = Record<string, string>

export function withoutKept({ annotations }: Metadata): Annotations {
  return omit(annotations, isKeptField) as Annotations
}

/** In a chain, the annotations of the versions that a step does not touch pass through it. */
export function keptForOthers({ annotations }: Metadata, versions: readonly string[]): Annotations {
  return omit(annotations, (key) => !isKeptField(key) || versions.some((version) => isOf(version, key))) as Annotations
}

function isOf(version: string, key: string): boolean {
  return isKeptField(key) && key.startsWith(`${version}.`)
}

/** The annotations for what an object in `version` would lose. */
export function keep(losses: readonly Loss[], version: string, { uid }: Metadata): Annotations {
  // A field that the trip fills with another value is also noted as made up. That note is all that remains when
  // server-side apply removes the field, and it keeps the conversion from filling the field in again.
  const all = losses.flatMap((loss) => {
    const { path, value, seen, depth } = loss
    return value !== undefined && seen ? [loss, { path, seen, depth }] : [loss]
  })
  const entries = all.map((loss): [string, string] => {
    // One path can have a value, a note and an order, and each needs a key of its own.
    const id = hashJson([loss.path, loss.value === undefined, !loss.order]).slice(0, 12)
    return [`${version}.${id}${KEPT_SUFFIX}`, sortedJson({ ...loss, uid: loss.path[0] === 'status' ? uid : undefined })]
  })
  return Object.fromEntries(entries)
}

/** The losses of a version. Damaged ones are left out, and so is the status of the object that this one is a copy of. */
export function keptIn({ annotations = {}, uid }: Metadata, version: string): Loss[] {
  const losses = Object.entries(annotations)
    .filter(([key]) => isOf(version, key))
    .map(([, text]) => parsed(text))
    .filter(isLoss)
    .filter((loss) => loss.path[0] === 'spec' || (loss.path[0] === 'status' && fieldOf(loss, 'uid') === uid))
  // The note that a field was made up counts only once the annotation with its value is gone.
  const hasValue = ({ value }: Loss): boolean => value !== undefined
  const filled = new Set(losses.filter(hasValue).map(({ path }) => sortedJson(path)))
  // Sorting brings neighbouring fields together, since they may only make sense together.
  return losses
    .map((loss) => ({ loss, place: sortedJson(loss.path) }))
    .filter(({ loss, place }) => hasValue(loss) || !filled.has(place))
    .sort((a, b) => (a.place < b.place ? -1 : 1))
    .map(({ loss }) => loss)
}

function parsed(text: string): unknown {
  try {
    // Serialising it again throws for a value that is nested too deeply.
    return JSON.parse(sortedJson(JSON.parse(text)))
  } catch {
    return undefined
  }
}

function isLoss(value: unknown): value is Loss {
  if (!isJsonObject(value)) return false
  const { path, depth, items = [], order = [] } = value
  const isStep = (step: unknown): step is Step => typeof step === 'string' || fieldOf(step, 'key') !== undefined
  const isPath = Array.isArray(path) && path.length <= MAX_STEPS && path.every(isStep)
  return isPath && Number.isInteger(depth) && Array.isArray(items) && Array.isArray(order)
}

/** Why an object's annotations cannot carry its losses, if they cannot. */
export function whyNotKept({ annotations = {} }: Metadata): string | undefined {
  const entries = Object.entries(annotations)
  const kept = entries.filter(([key]) => isKeptField(key))
  if (kept.length === 0) return undefined
  if (Buffer.byteLength(entries.flat().join('')) > MAX_BYTES) return 'they exceed the 256 KiB that annotations may hold'
  return kept.some(([, text]) => isRounded(parsed(text))) ? 'they hold an integer beyond 2^53' : undefined
}

/** Whether it holds an int64 that `JSON.parse` may have rounded. */
function isRounded(value: unknown): boolean {
  if (typeof value === 'number') return Math.abs(value) > Number.MAX_SAFE_INTEGER && Math.abs(value) <= 2 ** 63
  return typeof value === 'object' && value !== null && Object.values(value).some(isRounded)
}
