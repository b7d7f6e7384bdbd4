/**
 * Walks objects together with the field sets of `managedFields`.
 *
 * A field set is also the only schema that we have: it shows which lists the server merges by key, and by which key.
 */
import { equalJson, fieldOf, isJsonObject } from '../../resource/json.ts'
import type { ManagedFieldsEntry } from '../../resource/object.ts'

/** A field's name, or an item of a list by its key fields or its value. */
export type Step = string | { readonly id: unknown }
export type Path = readonly Step[]

/** Each item of a list is looked up among all of them, so their keys are parsed only once. */
const parsed: WeakMap<object, readonly [Step, unknown][]> = new WeakMap()

/** The parts that a field set has an entry for. It has none where a value is owned as a whole. */
export function membersOf(set: unknown): readonly [Step, unknown][] {
  if (!isJsonObject(set)) return []
  const members =
    parsed.get(set) ??
    Object.entries(set).flatMap(([key, below]): [Step, unknown][] =>
      key === '.' ? [] : [[key.startsWith('f:') ? key.slice(2) : { id: JSON.parse(key.slice(2)) }, below]],
    )
  parsed.set(set, members)
  return members
}

export function unionOf(entries: readonly Pick<ManagedFieldsEntry, 'fieldsV1'>[]): object {
  const union = (a: object, b: object): object => {
    const merged = new Map<string, unknown>(Object.entries(a))
    for (const [key, value] of Object.entries(b)) {
      const known = merged.get(key)
      merged.set(key, isJsonObject(known) && isJsonObject(value) ? union(known, value) : value)
    }
    return Object.fromEntries(merged)
  }
  return entries.reduce<object>((all, entry) => union(all, entry.fieldsV1 ?? {}), {})
}

/** A key field that the item leaves out has been defaulted, as a port's protocol is. */
export function identifies(id: unknown, item: unknown): boolean {
  if (!isJsonObject(id)) return id === item
  return Object.entries(id).every(
    ([key, value]) => (fieldOf(item, key) || (key === 'protocol' ? 'TCP' : (fieldOf(item, key) ?? value))) === value,
  )
}

export function valueBelow(value: unknown, step: Step): unknown {
  if (typeof step === 'string') return fieldOf(value, step)
  return Array.isArray(value) ? value.find((item) => identifies(step.id, item)) : undefined
}

export function valueAt(value: unknown, ...path: Path): unknown {
  return path.reduce(valueBelow, value)
}

export function setBelow(set: unknown, step: Step): unknown {
  if (typeof step === 'string') return fieldOf(set, `f:${step}`)
  return membersOf(set).find(([member]) => equalJson(member, step))?.[1]
}

export function setAt(set: unknown, ...path: Path): unknown {
  return path.reduce(setBelow, set)
}

/** Whether a set's members are the fields of an object or the items of a list. Neither, if the value is owned as a whole. */
export function shapeOf(set: unknown): 'fields' | 'items' | undefined {
  if (isJsonObject(set)) for (const key in set) if (key !== '.') return key.startsWith('f:') ? 'fields' : 'items'
  return undefined
}

/** The parts of a value that the server merges one by one. There are none if it replaces the value as a whole. */
export function partsOf(value: unknown, set: unknown): [Step, unknown][] {
  const shape = shapeOf(set)
  if (shape === 'fields') return isJsonObject(value) ? Object.entries(value) : []
  const sample = shape && membersOf(set)[0]?.[0]
  if (typeof sample !== 'object' || !Array.isArray(value)) return []
  const keys = isJsonObject(sample.id) ? Object.keys(sample.id) : undefined
  const idOf = (item: unknown): unknown =>
    keys ? Object.fromEntries(keys.flatMap((key) => (fieldOf(item, key) ? [[key, fieldOf(item, key)]] : []))) : item
  const stepTo = (item: unknown): Step =>
    membersOf(set).find(([step]) => typeof step !== 'string' && identifies(step.id, item))?.[0] ?? { id: idOf(item) }
  return value.map((item) => [stepTo(item), item])
}

/** A copy of `value` without what is at these paths. */
export function without<T>(value: T, paths: readonly Path[]): T {
  const keep = (part: unknown, isAbout: (step: Step) => boolean): unknown[] => {
    const below = paths.flatMap(([step, ...rest]) => (step !== undefined && isAbout(step) ? [rest] : []))
    return below.some((rest) => rest.length === 0) ? [] : [without(part, below)]
  }
  if (paths.length === 0) return value
  if (Array.isArray(value))
    return value.flatMap((item) => keep(item, (step) => typeof step !== 'string' && identifies(step.id, item))) as T
  if (!isJsonObject(value)) return value
  const entries = Object.entries(value).flatMap(([key, part]) =>
    keep(part, (step) => step === key).map((kept) => [key, kept]),
  )
  return Object.fromEntries(entries) as T
}

/** A copy of `value` that has at these paths what `source` has there. What holds each of them must exist. */
export function withValuesOf<T>(value: T, source: unknown, paths: readonly Path[]): T {
  const put = (holder: unknown, [step, ...rest]: Path, next: unknown): unknown => {
    if (step === undefined) return next
    const part = put(valueAt(holder, step), rest, next)
    if (typeof step === 'string') return isJsonObject(holder) ? { ...holder, [step]: part } : holder
    return Array.isArray(holder) ? holder.map((item) => (identifies(step.id, item) ? part : item)) : holder
  }
  return paths.reduce<unknown>((each, path) => put(each, path, valueAt(source, ...path)), value) as T
}

/** The part of a field set that is about what `value` has. */
export function restrictedTo(set: object, value: unknown): object {
  const entries = Object.entries(set).flatMap(([key, below]) => {
    const [step] = membersOf({ [key]: below })[0] ?? []
    if (step === undefined) return [[key, below]]
    const part = valueAt(value, step)
    return part === undefined ? [] : [[key, restrictedTo(below, part)]]
  })
  return Object.fromEntries(entries)
}

export function startsWith(path: Path, prefix: Path): boolean {
  return equalJson(path.slice(0, prefix.length), prefix)
}

/** Such as `spec.ports[port=80].name`. */
export function formatPath(path: Path): string {
  const formatId = (id: unknown): string =>
    isJsonObject(id)
      ? Object.entries(id)
          .flatMap(([key, value]) => (key === 'protocol' && value === 'TCP' ? [] : `${key}=${String(value)}`))
          .join()
      : String(id)
  return path
    .map((step, i) => (typeof step === 'string' ? `${i ? '.' : ''}${step}` : `[${formatId(step.id)}]`))
    .join('')
}

/** The first few of these fields, for a message. */
export function listFields(fields: readonly string[]): string {
  return fields.slice(0, 3).join(', ') + (fields.length > 3 ? ` and ${fields.length - 3} more` : '')
}
