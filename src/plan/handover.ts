/**
 * Predicts an apply that follows a takeover of other managers' fields.
 *
 * The takeover is a write of its own, and a dry run of it is forgotten, so a dry run of the apply would keep the old
 * fields beside the new. This removes them by hand. The server then defaults and validates the result as an update.
 */
import { equalJson, fieldOf, isJsonObject } from '../resource/json.ts'
import type { KubeObject, ManagedFieldsEntry } from '../resource/object.ts'

/** The parts of field sets that are about one member of a list. */
function setsOfItem(sets: readonly unknown[], item: unknown): unknown[] {
  const names = (key: string): boolean => {
    const id: unknown = JSON.parse(key.slice(2))
    if (key.startsWith('v:')) return equalJson(id, item)
    return isJsonObject(id) && Object.entries(id).every(([field, value]) => fieldOf(item, field) === value)
  }
  return sets
    .flatMap((set) => Object.entries(isJsonObject(set) ? set : {}))
    .filter(([key]) => /^[kv]:/.test(key) && names(key))
    .map(([, below]) => below)
}

/** `value` without what only the `given` field sets own. */
function without(value: unknown, given: readonly unknown[], kept: readonly unknown[]): unknown {
  if (given.length === 0) return value
  const isGranular = given.some((set) => Object.keys(set ?? {}).some((key) => key !== '.'))
  const isOwnedWhole = !isGranular || given.some((set) => fieldOf(set, '.'))
  if (isOwnedWhole && kept.length === 0) return undefined
  if (Array.isArray(value))
    return value.flatMap((item) => {
      const [own, others] = [setsOfItem(given, item), setsOfItem(kept, item)]
      return own.length > 0 && others.length === 0 ? [] : [item]
    })
  if (!isJsonObject(value)) return value
  const below = (sets: readonly unknown[], key: string): unknown[] =>
    sets.flatMap((set) => fieldOf(set, `f:${key}`) ?? [])
  return Object.fromEntries(
    Object.entries(value).map(([key, each]) => [key, without(each, below(given, key), below(kept, key))]),
  )
}

/** Of a list that the body also has, only the named items of others stay. */
function merged(rest: unknown, body: unknown): unknown {
  if (body === undefined) return rest
  if (Array.isArray(rest) && Array.isArray(body)) {
    const nameOf = (item: unknown): unknown => (typeof item === 'string' ? item : fieldOf(item, 'name'))
    const theirs = rest.filter((item) => nameOf(item) && !body.some((each) => nameOf(each) === nameOf(item)))
    const partner = (item: unknown): unknown => rest.find((each) => nameOf(item) && nameOf(each) === nameOf(item))
    return [...body.map((item) => merged(partner(item), item)), ...theirs]
  }
  if (!isJsonObject(rest) || !isJsonObject(body)) return body
  const keys = new Set([...Object.keys(rest), ...Object.keys(body)])
  return Object.fromEntries([...keys].map((key) => [key, merged(fieldOf(rest, key), fieldOf(body, key))]))
}

/** What `live` becomes when `body` replaces all that the chosen managers have set. */
export function afterHandover(
  live: KubeObject,
  body: object,
  isReplaced: (entry: ManagedFieldsEntry) => boolean,
): object {
  const { managedFields = [], ...metadata } = live.metadata
  const sets = (replaced: boolean): unknown[] =>
    managedFields.filter((entry) => (!entry.subresource && isReplaced(entry)) === replaced).map((each) => each.fieldsV1)
  const result = merged(without({ ...live, metadata }, sets(true), [{}, ...sets(false)]), body) as KubeObject
  const { name, namespace, uid } = metadata
  return {
    ...result,
    metadata: { ...result.metadata, name, namespace, uid, resourceVersion: metadata.resourceVersion },
  }
}
