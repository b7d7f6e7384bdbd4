import { hash } from 'node:crypto'

export type JsonObject = Record<string, unknown>

export function isJsonObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value)
}

/** Indexed loops, because `for...in` over arrays makes this ten times slower. */
export function deepFreeze<T>(value: T): T {
  if (typeof value !== 'object' || value === null) return value
  if (Array.isArray(value)) for (let i = 0; i < value.length; i++) deepFreeze(value[i])
  else for (const key in value) deepFreeze(value[key])
  return Object.freeze(value)
}

/** A copy as JSON would carry it: without `undefined` fields. */
export function cloneJson<T>(value: T): T {
  return JSON.parse(JSON.stringify(value)) as T
}

/** Equality as JSON sees it: key order and `undefined` fields do not count. */
export function equalJson(a: unknown, b: unknown): boolean {
  if (a === b) return true
  if (Array.isArray(a)) return Array.isArray(b) && a.length === b.length && a.every((item, i) => equalJson(item, b[i]))
  if (!isJsonObject(a) || !isJsonObject(b)) return false
  for (const key in a) if (!equalJson(a[key], fieldOf(b, key))) return false
  for (const key in b) if (b[key] !== undefined && !Object.hasOwn(a, key)) return false
  return true
}

/** Reads an own field, so that users' keys such as `constructor` are only keys. */
export function fieldOf(value: unknown, key: string): unknown {
  return isJsonObject(value) && Object.hasOwn(value, key) ? value[key] : undefined
}

/** The fields of an object but those that `isOmitted` names. Anything else has no fields. */
export function omit(object: unknown, isOmitted: (key: string) => boolean): JsonObject {
  return Object.fromEntries(Object.entries(isJsonObject(object) ? object : {}).filter(([key]) => !isOmitted(key)))
}

/** JSON with the keys of every object in order, so that equal values give equal text. */
export function sortedJson(value: unknown): string {
  return JSON.stringify(sorted(value))
}

/** A copy is made first, because a replacer takes `JSON.stringify` off its fast path. */
function sorted(given: unknown): unknown {
  if (typeof given !== 'object' || given === null) return given
  const value: unknown = 'toJSON' in given && typeof given.toJSON === 'function' ? given.toJSON() : given
  if (!isJsonObject(value)) return Array.isArray(value) ? value.map(sorted) : value
  const keys = Object.keys(value).sort()
  // Assigning this key would set the copy's prototype.
  if (keys.includes('__proto__')) return Object.fromEntries(keys.map((key) => [key, sorted(value[key])]))
  const copy: JsonObject = {}
  for (const key of keys) copy[key] = sorted(value[key])
  return copy
}

/** A 128-bit hash in hex that ignores key order. */
export function hashJson(value: unknown): string {
  return hash('sha256', sortedJson(value)).slice(0, 32)
}

/** The RFC 7386 merge patch that turns `from` into `to`. */
export function mergePatch(from: object, to: object): JsonObject {
  const changes: [string, unknown][] = []
  for (const key of new Set([...Object.keys(from), ...Object.keys(to)])) {
    const [old, next] = [fieldOf(from, key), fieldOf(to, key)]
    if (equalJson(old, next)) continue
    changes.push([key, isJsonObject(old) && isJsonObject(next) ? mergePatch(old, next) : (next ?? null)])
  }
  return Object.fromEntries(changes)
}

const BOOKKEEPING = new Set(['metadata.resourceVersion', 'metadata.generation', 'metadata.managedFields'])

/** The paths at which two states of an object differ, without the server's own bookkeeping. A list is one field. */
export function changedFields(old: unknown, current: unknown, path: string = ''): string[] {
  if (BOOKKEEPING.has(path) || equalJson(old, current)) return []
  const [before, after] = [old ?? {}, current ?? {}]
  if (!isJsonObject(before) || !isJsonObject(after)) return [path]
  const keys = [...new Set([...Object.keys(before), ...Object.keys(after)])]
  if (keys.length === 0) return [path]
  return keys.flatMap((key) => changedFields(fieldOf(before, key), fieldOf(after, key), path ? `${path}.${key}` : key))
}
