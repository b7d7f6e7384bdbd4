/** Finds what a round trip through another version loses, and puts it back where nobody has edited since. */
import { cloneJson, equalJson, fieldOf, hashJson, isJsonObject, sortedJson } from '../../resource/json.ts'
import { type OpenApiSchema, propertyOf, valuesOf } from '../../schema/open-api.ts'
import { contains, pairItems } from './pair-items.ts'

/** A field's name, a list index, or a list item by its key fields. The key of an item of a set is the item. */
export type Step = string | number | { readonly key: unknown }

/** One field that a round trip does not bring back as it was. It is a stored format. */
export interface Loss {
  readonly path: readonly Step[]
  /** What was there. Absent if the trip made the field up. */
  readonly value?: unknown
  /** A hash of what came back instead, if anything did. Anything else in its place is an edit. */
  readonly seen?: string
  /** How many steps of the path came back. If those are gone now, the field was removed with its parent. */
  readonly depth: number
  /** For a list without keys, the list that came back, by which its items are recognised. */
  readonly items?: readonly unknown[]
  /** For a list with keys, their order. Such a loss has no value. */
  readonly order?: readonly unknown[]
}

function digest(value: unknown): string | undefined {
  return value === undefined ? undefined : hashJson(value).slice(0, 16)
}

/** What `back` lacks or has otherwise than `value`, in parts as small as those that server-side apply gives an owner. */
export function lossesOf(
  value: unknown,
  back: unknown,
  schema: OpenApiSchema = {},
  path: readonly Step[] = [],
  parentDepth: number = 0,
): Loss[] {
  if (equalJson(value, back)) return []
  const depth = back === undefined ? parentDepth : path.length
  const isWhollyLost = back === undefined
  if (isJsonObject(value) && (isJsonObject(back) || (isWhollyLost && Object.keys(value).length > 0)))
    return Object.keys({ ...value, ...back }).flatMap((name) =>
      lossesOf(fieldOf(value, name), fieldOf(back, name), schemaAt(schema, [name]), [...path, name], depth),
    )
  const whole = { path, value, seen: digest(back), depth }
  if (!Array.isArray(value) || value.length === 0) return [whole]
  if (Array.isArray(back)) return keyedLosses(value, back, schema, path, depth) ?? [{ ...whole, items: back }]
  const isOwnedByItem = ['map', 'set'].includes(schema['x-kubernetes-list-type'] ?? '')
  return (isWhollyLost && isOwnedByItem ? keyedLosses(value, [], schema, path, depth) : undefined) ?? [whole]
}

/** The losses of a list, item by item. It is `undefined` if the items lack keys, or the trip has changed a key. */
function keyedLosses(
  list: readonly unknown[],
  back: readonly unknown[],
  schema: OpenApiSchema,
  path: readonly Step[],
  depth: number,
): Loss[] | undefined {
  const [order, backOrder] = [keysOf(list, schema), keysOf(back, schema)]
  if (!order || !backOrder) return undefined
  const backItems = new Map(backOrder.map((key, i) => [sortedJson(key), back[i]]))
  if (order.filter((key) => backItems.has(sortedJson(key))).length < back.length) return undefined
  const inItems = order.flatMap((key, i) =>
    lossesOf(list[i], backItems.get(sortedJson(key)), schema.items, [...path, { key }], depth),
  )
  return order.length > 1 && !equalJson(order, backOrder) ? [...inItems, { path, order, depth }] : inItems
}

/** The key of each item, if each has its own. Where the schema names no keys, `name` is one by convention. */
function keysOf(items: readonly unknown[], schema: OpenApiSchema): unknown[] | undefined {
  const names = schema['x-kubernetes-list-map-keys'] ?? ['name']
  const keys = items.map((item) => {
    if (typeof item !== 'object') return schema['x-kubernetes-list-type'] === 'set' ? item : undefined
    const fields = names.map((name) => [name, fieldOf(item, name)] as const)
    return fields.every(([, field]) => field !== undefined) ? Object.fromEntries(fields) : undefined
  })
  return !keys.includes(undefined) && new Set(keys.map(sortedJson)).size === keys.length ? keys : undefined
}

function childOf(parent: unknown, step: Step): unknown {
  if (typeof step === 'string') return fieldOf(parent, step)
  if (!Array.isArray(parent)) return undefined
  if (typeof step === 'number') return parent[step]
  const [item, twin]: unknown[] = parent.filter((each) => contains(each, step.key))
  return twin === undefined ? item : undefined
}

export function valueAt(root: unknown, path: readonly Step[]): unknown {
  return path.reduce(childOf, root)
}

export function schemaAt(root: OpenApiSchema, path: readonly Step[]): OpenApiSchema | undefined {
  const inside = (schema: OpenApiSchema | undefined, step: Step): OpenApiSchema | undefined =>
    typeof step === 'string' ? schema && (propertyOf(schema, step) ?? valuesOf(schema)) : schema?.items
  return path.reduce(inside, root)
}

/** Those of the losses whose place in `content` has not been edited. */
export function untouched(losses: readonly Loss[], content: unknown): Loss[] {
  return losses.flatMap((loss) => {
    const { path, value, seen, depth, items, order } = loss
    const isParentRemoved = valueAt(content, path.slice(0, depth)) === undefined
    if (isParentRemoved) return []
    const now = valueAt(content, path)
    if (order || digest(now) === seen) return [loss]
    if (!items || !Array.isArray(value) || !Array.isArray(now)) return []
    return untouched(itemLosses(path, value, items, now), content)
  })
}

/** The loss of a list without keys that has been edited, as losses of the items that it has now. */
function itemLosses(path: readonly Step[], value: unknown[], back: readonly unknown[], now: unknown[]): Loss[] {
  // For each item that came back: its index in the kept list, and its index in the edited one.
  const [origins, places] = [pairItems(back, value), pairItems(back, now)]
  const paired = new Set(origins.values())
  // An item that the trip altered beyond recognition is known by its place.
  if (value.length === back.length)
    for (const i of back.keys()) if (!origins.has(i) && !paired.has(i)) origins.set(i, i)
  const inItems = [...origins].flatMap(([i, origin]) => {
    const place = places.get(i)
    return place === undefined ? [] : lossesOf(value[origin], back[i], {}, [...path, place])
  })
  // The editor never saw the items that the trip dropped, so cannot have removed them. They go at the end.
  const returned = new Set(origins.values())
  const dropped = value.filter((item, i) => !returned.has(i) && !now.some((each) => equalJson(each, item)))
  return [
    ...inItems,
    ...dropped.map((item, i) => ({ path: [...path, now.length + i], value: item, depth: path.length })),
  ]
}

/** A copy of `content` with the losses made good. It throws if a path leads through a value of another type. */
export function withRestored<T>(content: T, losses: readonly Loss[]): T {
  const copy = cloneJson(content)
  for (const { path, value, order } of losses)
    if (!order) setAt(copy, path, value === undefined ? value : cloneJson(value))
  for (const { path, order } of losses) if (order) reorder(valueAt(copy, path), order)
  // This drops the fields that were set to `undefined`.
  return cloneJson(copy)
}

/** Sets or removes a value, and makes the objects, lists and keyed items that are missing on the way to it. */
function setAt(parent: unknown, [step, ...rest]: readonly Step[], value: unknown): void {
  const [next] = rest
  if (step === undefined) return
  if (next === undefined) return void put(parent, step, value)
  const empty = typeof step === 'object' ? cloneJson(step.key) : typeof next === 'string' ? {} : []
  setAt(childOf(parent, step) ?? put(parent, step, empty), rest, value)
}

/** Puts the items that `order` names back in that order. Items that are new keep their places. */
function reorder(list: unknown, order: readonly unknown[]): void {
  if (!Array.isArray(list)) return
  const known = new Set(order.map((key) => childOf(list, { key })).filter((item) => item !== undefined))
  const sorted = known.values()
  for (const [i, item] of list.entries()) if (known.has(item)) list[i] = sorted.next().value
}

function put(parent: unknown, step: Step, value: unknown): unknown {
  // Assigning to the key `__proto__` would set the prototype.
  if (typeof step === 'string' && isJsonObject(parent))
    Object.defineProperty(parent, step, { value, enumerable: true, writable: true, configurable: true })
  else if (typeof step !== 'string' && Array.isArray(parent)) {
    const index = typeof step === 'number' ? step : parent.findIndex((item) => contains(item, step.key))
    parent.splice(index < 0 ? parent.length : index, 1, ...(value === undefined ? [] : [value]))
  } else throw new TypeError('the path does not fit the object')
  return value
}
