import type { KeptNulls } from '../../resource/nulls.ts'
import { type OpenApiSchema, valuesOf } from '../open-api.ts'

/** Where the API server stores a `null` in objects of this root schema. Branches that have no such place are left out. */
export function keptNullsOf(root: OpenApiSchema): KeptNulls {
  return keptIn({ ...root, 'x-kubernetes-embedded-resource': true })
}

function keptIn(schema: OpenApiSchema): KeptNulls {
  const open = Boolean(schema['x-kubernetes-preserve-unknown-fields'] || schema.additionalProperties === true)
  const fields = { ...schema.properties, ...(schema['x-kubernetes-embedded-resource'] && { metadata: {} }) }
  const properties = Object.entries(fields)
    .map(([name, field]) => [name, keptIn(field)] as const)
    // In an open object, being named is what tells a field from those that are stored as they are.
    .filter(([, kept]) => open || keepsAny(kept))
    .toSorted(([a], [b]) => (a < b ? -1 : 1))
  const inner = schema.items ?? valuesOf(schema)
  const each = inner && keptIn(inner)
  return {
    ...(schema.nullable && { nullable: true }),
    ...(open && { open }),
    ...(properties.length > 0 && { properties: Object.fromEntries(properties) }),
    ...(each && (open || keepsAny(each)) && { each }),
  }
}

function keepsAny(kept: KeptNulls): boolean {
  return Object.keys(kept).length > 0
}
