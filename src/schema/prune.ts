import { isJsonObject } from '../resource/json.ts'
import { type OpenApiSchema, propertyOf, valuesOf } from './open-api.ts'

/** A value without the fields that its schema does not name, as the API server would store it. */
export function pruned(value: unknown, schema: OpenApiSchema): unknown {
  const { items } = schema
  if (Array.isArray(value)) return items ? value.map((item) => pruned(item, items)) : value
  if (!isJsonObject(value)) return value
  const fields = Object.entries(value).flatMap(([name, field]): [string, unknown][] => {
    if (schema['x-kubernetes-embedded-resource'] && ['apiVersion', 'kind', 'metadata'].includes(name))
      return [[name, field]]
    const inner = propertyOf(schema, name) ?? valuesOf(schema)
    if (inner) return [[name, pruned(field, inner)]]
    return schema['x-kubernetes-preserve-unknown-fields'] ? [[name, field]] : []
  })
  return Object.fromEntries(fields)
}

/** Whether a value, and all that it holds, has the JSON type that its schema gives. */
export function hasTypeOf(value: unknown, schema: OpenApiSchema | undefined): boolean {
  if (value == null || !schema) return true
  if (schema['x-kubernetes-int-or-string']) return typeof value === 'string' || Number.isInteger(value)
  if (!schema.type) return true
  if (Array.isArray(value)) return schema.type === 'array' && value.every((item) => hasTypeOf(item, schema.items))
  if (typeof value !== (schema.type === 'integer' ? 'number' : schema.type)) return false
  return (
    !isJsonObject(value) ||
    Object.entries(value).every(([name, field]) => hasTypeOf(field, propertyOf(schema, name) ?? valuesOf(schema)))
  )
}
