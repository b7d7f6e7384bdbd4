/** Defaults, which the API server applies from the outside in: an object's default gets its fields' defaults. */
import { safeParse } from 'zod'
import type { core } from 'zod'
import { cloneJson, equalJson, fieldOf, isJsonObject } from '../resource/json.ts'
import { propertyOf, Unsupported, valuesOf } from './open-api.ts'
import type { OpenApiSchema } from './open-api.ts'

export function withDefault(
  schema: OpenApiSchema,
  def: core.$ZodDefaultDef | core.$ZodPrefaultDef,
  path: string,
): OpenApiSchema {
  const value: unknown = def.defaultValue
  if (value === undefined) return schema
  if (!equalJson(value, def.defaultValue) || isNow(value)) {
    throw new Unsupported(path, 'has a default that changes, and a CRD holds one value. Set it in a mutator.')
  }
  if (value === null) {
    throw new Unsupported(path, 'has the default null, which the API server ignores. Use .nullish() instead.')
  }
  const [issue] = safeParse(def.innerType, value).error?.issues ?? []
  if (issue) {
    const where = issue.path.length > 0 ? ` at ${issue.path.join('.')}` : ''
    throw new Unsupported(path, `has a default that its own schema refuses${where}: ${issue.message}. Correct it.`)
  }
  return { ...schema, default: asStored(cloneJson(value), schema) }
}

/** Two readings of the clock can be equal, so a default of the present time is known by its value. */
function isNow(value: unknown): boolean {
  return typeof value === 'string' && Math.abs(Date.parse(value) - Date.now()) < 2000
}

/** The value as the server would store it. It checks a default against the rules before it fills in anything. */
export function asStored(value: unknown, schema: OpenApiSchema): unknown {
  if (Array.isArray(value)) return value.map((item) => asStored(item, schema.items ?? {}))
  if (!isJsonObject(value) || schema.type !== 'object') return value
  const names = new Set([...Object.keys(schema.properties ?? {}), ...Object.keys(value)])
  const entries = [...names].flatMap((name): [string, unknown][] => {
    const field = propertyOf(schema, name) ?? valuesOf(schema) ?? (schema['x-kubernetes-preserve-unknown-fields'] && {})
    if (!field) return []
    const given = fieldOf(value, name)
    const content = given === undefined ? field.default : asStored(given, field)
    return content === undefined ? [] : [[name, content]]
  })
  return Object.fromEntries(entries)
}
