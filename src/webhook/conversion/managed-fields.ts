/**
 * Moves an object's managedFields out of versions that are being retired. To apply, the API server converts the object
 * to the version of every entry, so one that names a removed version fails every later server-side apply.
 *
 * Each manager keeps the fields that have the same path in both versions. Those that lose a field share the fields
 * that the conversion made and that nobody owns, so that leaving a renamed field out of an apply still removes it.
 */
import { equalJson, fieldOf, hashJson, isJsonObject, type JsonObject } from '../../resource/json.ts'
import type { KubeObject, ManagedFieldsEntry } from '../../resource/object.ts'
import { type OpenApiSchema, propertyOf, valuesOf } from '../../schema/open-api.ts'
import { pruned } from '../../schema/prune.ts'

/** The keys that lead to a field in `fieldsV1`. A last key of `.` stands for an object or a list item itself. */
type Path = readonly string[]

interface Field {
  readonly path: Path
  readonly isDefault: boolean
}

/** Equal for equal paths, however the JSON in a key is spelt. A `.` at the end makes no difference. */
function idOf(path: Path): string {
  const normal = (key: string): unknown => {
    if (key.startsWith('v:')) return [JSON.parse(key.slice(2))]
    return key.startsWith('k:') ? { hash: hashJson(JSON.parse(key.slice(2))) } : key
  }
  return JSON.stringify(path.filter((key) => key !== '.').map(normal))
}

function pathsIn(set: object = {}): Path[] {
  return Object.entries(set).flatMap(([key, inner]: [string, object]) => {
    const below = pathsIn(inner)
    return below.length > 0 ? below.map((path) => [key, ...path]) : [[key]]
  })
}

function setOf(paths: readonly Path[]): JsonObject {
  const keys = new Set(paths.flatMap((path) => path.slice(0, 1)))
  const below = (key: string): Path[] => paths.filter(([first]) => first === key).map((path) => path.slice(1))
  const nodeOf = (inner: Path[]): JsonObject => {
    const children = setOf(inner.filter(([first]) => first !== '.'))
    const isMember = inner.some(([first = '.']) => first === '.')
    return isMember && Object.keys(children).length > 0 ? { '.': {}, ...children } : children
  }
  return Object.fromEntries([...keys].map((key) => [key, nodeOf(below(key))]))
}

/** The parts of a value that can have an owner each. */
function fieldsIn(value: unknown, schema: OpenApiSchema, path: Path): Field[] {
  const { items = {}, 'x-kubernetes-list-type': listType, 'x-kubernetes-list-map-keys': keys = [] } = schema
  const isDefault = schema.default !== undefined && equalJson(value, schema.default)
  let inner: Field[] = []
  if (Array.isArray(value) && listType === 'set')
    inner = value.map((item) => ({ path: [...path, `v:${JSON.stringify(item)}`], isDefault }))
  else if (Array.isArray(value) && listType === 'map')
    inner = value.flatMap((item) => {
      const key = `k:${JSON.stringify(Object.fromEntries(keys.map((name) => [name, fieldOf(item, name)])))}`
      return [{ path: [...path, key, '.'], isDefault }, ...fieldsIn(item, items, [...path, key])]
    })
  else if (isJsonObject(value) && schema['x-kubernetes-map-type'] !== 'atomic')
    inner = Object.entries(value).flatMap(([name, field]) =>
      fieldsIn(field, propertyOf(schema, name) ?? valuesOf(schema) ?? {}, [...path, `f:${name}`]),
    )
  if (inner.length === 0) return [{ path, isDefault }]
  return isDefault ? inner.map((field) => ({ ...field, isDefault })) : inner
}

function fieldsOf(object: KubeObject, schema: OpenApiSchema): Field[] {
  const content = Object.entries(object).filter(([name]) => !['apiVersion', 'kind', 'metadata'].includes(name))
  return fieldsIn(pruned(Object.fromEntries(content), schema), schema, [])
}

/**
 * The object's managedFields, with every retired entry in the object's own version.
 *
 * @param schemaOf - Gives an empty schema for a version that the CRD has already dropped.
 */
export function movedManagedFields(
  object: KubeObject,
  isRetired: (apiVersion: string) => boolean,
  schemaOf: (apiVersion: string) => OpenApiSchema,
): ManagedFieldsEntry[] {
  const {
    apiVersion,
    metadata: { managedFields = [] },
  } = object
  const fields = fieldsOf(object, schemaOf(apiVersion))
  const leaves = new Set(fields.map(({ path }) => idOf(path)))
  const present = new Set(fields.flatMap(({ path }) => path.map((_, index) => idOf(path.slice(0, index + 1)))))
  const owned = new Set(managedFields.flatMap(({ fieldsV1 }) => pathsIn(fieldsV1).map(idOf)))
  const unowned = fields.filter(({ path, isDefault }) => !isDefault && !owned.has(idOf(path))).map(({ path }) => path)

  function movedPaths({ apiVersion: from = '', operation, fieldsV1 }: ManagedFieldsEntry): Path[] {
    const paths = pathsIn(fieldsV1).filter(([first]) => first !== 'f:metadata')
    const kept = pathsIn(fieldsV1).filter((path) => path[0] === 'f:metadata' || present.has(idOf(path)))
    // A share is of use only to a manager that applies. For any other it would only make those conflict.
    if (operation !== 'Apply') return kept
    // A list that was owned whole may now be owned by item, which counts as a loss too.
    const lost = paths.filter((path) => !(path.at(-1) === '.' ? present : leaves).has(idOf(path)))
    const candidates = unowned.filter(([first]) => lost.some((path) => path[0] === first))
    const formerLeaves = new Set(fieldsOf(object, schemaOf(from)).map(({ path }) => idOf(path)))
    return [...kept, ...candidates.filter((path) => !formerLeaves.has(idOf(path)))]
  }

  const entries = new Map<string, ManagedFieldsEntry>()
  for (const entry of managedFields) {
    const moved = isRetired(entry.apiVersion ?? '')
      ? { ...entry, apiVersion, fieldsV1: setOf(movedPaths(entry)) }
      : entry
    // A manager that updated through two versions has an entry for each, and the server would keep only the last.
    const id = JSON.stringify([moved.manager, moved.operation, moved.subresource, moved.apiVersion])
    const twin = entries.get(id)
    entries.set(
      id,
      twin ? { ...moved, fieldsV1: setOf([twin, moved].flatMap((each) => pathsIn(each.fieldsV1))) } : moved,
    )
  }
  return [...entries.values()]
}
