/** What a write changed, field by field, as short text. Secret values are masked before anything is cut. */
import type { WriteRecord } from '../controller/api/report.ts'
import { equalJson, fieldOf, isJsonObject } from '../resource/json.ts'
import { isKeptField } from '../resource/kept-annotation.ts'
import type { FieldChange } from './wire.ts'

export type Redact = (text: string) => string

/** A field's path, and its value before and after. */
export type FieldDifference = readonly [path: string, before: unknown, after: unknown]

const LONGEST_VALUE = 600
const LONGEST_PATH = 200
/** Characters kept before the first difference within a long line. */
const LEAD = 40

const BOOKKEEPING =
  /^(apiVersion|kind|metadata\.(name|namespace|uid|resourceVersion|generation|creationTimestamp|managedFields|annotations\..*\.setpoint\.dev\/(hash|owner|place)))$/

/** These move along with every other change to a condition, and matter only when they are all that changed. */
const CONDITION_STAMP = /^status\.conditions\[.*\]\.(lastTransitionTime|observedGeneration)$/

/** A copy of the start of a text. V8 would keep the whole text alive behind a plain slice. */
export function clip(text: string, length: number): string {
  return text.length > length ? structuredClone(`${text.slice(0, length)}\u2026`) : text
}

/** Cuts the middle out of a long message, since its remedy comes last. */
export function abridge(text: string, length: number): string {
  const half = Math.floor(length / 2)
  return text.length > length ? structuredClone(`${text.slice(0, half)} \u2026 ${text.slice(-half)}`) : text
}

/** By `name` or `type` where that tells the items apart, so that an insertion does not shift all the others. */
function itemsOf(before: unknown[], after: unknown[]): [Map<unknown, unknown>, Map<unknown, unknown>] {
  const identifies = (field: string, list: unknown[]): boolean =>
    new Set(list.map((item) => fieldOf(item, field)).filter((id) => typeof id === 'string')).size === list.length
  const key = ['name', 'type'].find((field) => identifies(field, before) && identifies(field, after))
  const index = (list: unknown[]): Map<unknown, unknown> =>
    new Map(list.map((item, position) => [key ? fieldOf(item, key) : position, item]))
  return [index(before), index(after)]
}

function isListOfObjects(value: unknown): value is unknown[] {
  return Array.isArray(value) && value.every(isJsonObject)
}

function* differences(before: unknown, after: unknown, path: string): Generator<FieldDifference> {
  if (BOOKKEEPING.test(path) || isKeptField(path) || equalJson(before, after)) return
  const [oldList, newList, oldObject, newObject] = [before ?? [], after ?? [], before ?? {}, after ?? {}]
  if (isJsonObject(oldObject) && isJsonObject(newObject) && !equalJson(oldObject, newObject)) {
    // What the author wrote comes before what every child has.
    const keys = [...new Set([...Object.keys(oldObject), ...Object.keys(newObject)])]
    for (const key of path ? keys : keys.sort((a, b) => Number(a === 'metadata') - Number(b === 'metadata')))
      yield* differences(fieldOf(before, key), fieldOf(after, key), path ? `${path}.${key}` : key)
  } else if (isListOfObjects(oldList) && isListOfObjects(newList) && !equalJson(oldList, newList)) {
    const [old, current] = itemsOf(oldList, newList)
    const [oldOrder, newOrder] = [old, current].map((items) =>
      [...items.keys()].filter((id) => old.has(id) && current.has(id)),
    )
    if (!equalJson(oldOrder, newOrder)) yield [`${path} (order)`, oldOrder, newOrder]
    for (const id of new Set([...old.keys(), ...current.keys()]))
      yield* differences(old.get(id), current.get(id), `${path}[${String(id)}]`)
  } else yield [path, before, after]
}

/** Empty for a delete or a failure. */
export function differencesOf({ kind, subresource, before, after }: WriteRecord): FieldDifference[] {
  if (!after) return []
  // A write changes either the status or the rest, so a difference in the other part is someone else's.
  const written = (object: object = {}): object => {
    if (subresource === 'status') return { status: fieldOf(object, 'status') }
    return kind.hasStatus ? { ...object, status: undefined } : object
  }
  const all = [...differences(written(before), written(after), '')]
  const telling = all.filter(([path]) => !CONDITION_STAMP.test(path))
  return telling.length > 0 ? telling : all
}

function sharedLength<T>(a: ArrayLike<T>, b: ArrayLike<T>): number {
  let length = 0
  while (length < a.length && length < b.length && a[length] === b[length]) length++
  return length
}

/** Leaves out what two long texts share, such as the unchanged lines of a file in a ConfigMap. */
function narrow(before: string, after: string): [string, string] {
  const [old, current] = [before.split('\n'), after.split('\n')]
  const head = Math.max(0, sharedLength(old, current) - 1)
  const tail = Math.max(0, sharedLength(old.slice(head + 1).reverse(), current.slice(head + 1).reverse()) - 1)
  const middle = (lines: string[]): string =>
    `${head ? '\u2026\n' : ''}${lines.slice(head, lines.length - tail).join('\n')}${tail ? '\n\u2026' : ''}`
  const [a, b] = [middle(old), middle(current)]
  const start = sharedLength(a, b) - LEAD
  return start > LONGEST_VALUE / 2 ? [`\u2026${a.slice(start)}`, `\u2026${b.slice(start)}`] : [a, b]
}

export function showDifference([path, old, current]: FieldDifference, redact: Redact): FieldChange {
  // A string that turns into a number would otherwise look unchanged.
  const quoted = old !== undefined && current !== undefined && typeof old !== typeof current
  const [plainBefore, plainAfter] = [old, current].map((value) => {
    if (value === undefined) return undefined
    return typeof value === 'string' && value !== '' && !quoted ? value : JSON.stringify(value)
  })
  let [before, after] = [plainBefore && redact(plainBefore), plainAfter && redact(plainAfter)]
  if (before && after) [before, after] = narrow(before, after)
  return {
    path: clip(redact(path), LONGEST_PATH),
    before: before && clip(before, LONGEST_VALUE),
    after: after && clip(after, LONGEST_VALUE),
  }
}
