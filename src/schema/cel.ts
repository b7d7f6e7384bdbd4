/** Spelling names and values in the API server's CEL. */
import type { OpenApiSchema } from './open-api.ts'

const reserved = new Set(
  'true false null in as break const continue else for function if import let loop package namespace return var void while'.split(
    ' ',
  ),
)
const escapes: Record<string, string> = { __: 'underscores', '.': 'dot', '-': 'dash', '/': 'slash' }

/** How a rule selects a field, such as `.max__dash__size`. Undefined if CEL cannot see the field. */
export function celSelector(name: string, schema: OpenApiSchema): string | undefined {
  if (!/^[a-zA-Z_./-][\w./-]*$/.test(name) || !hasCelType(schema)) return undefined
  return `.${reserved.has(name) ? `__${name}__` : name.replace(/__|[./-]/g, (part) => `__${escapes[part]}__`)}`
}

/** CEL sees nothing of `z.unknown()`, nor of a list or map of it. */
export function hasCelType(schema: OpenApiSchema): boolean {
  const inner = schema.items ?? schema.additionalProperties
  if (typeof inner === 'object') return hasCelType(inner)
  return schema.type !== undefined || schema['x-kubernetes-int-or-string'] === true
}

/** A step of a rule's `fieldPath`. */
export function fieldPathStep(name: string): string {
  return /^[\w-]+$/.test(name) ? `.${name}` : `['${name}']`
}

/** CEL reads JSON's strings, numbers and booleans. */
export function celValue(value: unknown): string {
  return JSON.stringify(value)
}
