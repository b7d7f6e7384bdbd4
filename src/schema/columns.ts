/** Printer columns and the scale subresource, whose paths the server does not check against the schema. */
import type { KindDefinition, PrinterColumn } from '../resource/kind.ts'
import { type OpenApiSchema, propertyOf, Unsupported, valuesOf } from './open-api.ts'

export type Column = PrinterColumn & { readonly type: string }

export interface ScaleSubresource {
  specReplicasPath: string
  statusReplicasPath: string
  labelSelectorPath?: string
}

const ready: Column = { name: 'Ready', type: 'string', jsonPath: '.status.conditions[?(@.type=="Ready")].status' }
const age: Column = { name: 'Age', type: 'date', jsonPath: '.metadata.creationTimestamp' }

/** An author's column named Ready or Age takes the place of the standard one. */
export function columnsOf({ columns = [] }: KindDefinition, root: OpenApiSchema): Column[] {
  const own = columns.map((column): Column => {
    const field = fieldAt(root, column.jsonPath, `the column "${column.name}"`)
    const scalar = (['integer', 'number', 'boolean'] as const).find((type) => type === field.type)
    return { ...column, type: column.type ?? scalar ?? (field.format === 'date-time' ? 'date' : 'string') }
  })
  const unlessOwn = (column: Column): Column[] =>
    own.some(({ name }) => name.toLowerCase() === column.name.toLowerCase()) ? [] : [column]
  return [...unlessOwn(ready), ...own, ...unlessOwn(age)]
}

export function scaleOf({ scale }: KindDefinition, root: OpenApiSchema): ScaleSubresource | undefined {
  if (!scale) return undefined
  for (const [option, start, type] of [
    ['specReplicas', '.spec.', 'integer'],
    ['statusReplicas', '.status.', 'integer'],
    ['selector', '.s', 'string'],
  ] as const) {
    const path = scale[option]
    if (path === undefined) continue
    if (!path.startsWith(start) || (fieldAt(root, path, `scale.${option}`).type ?? type) !== type) {
      const within = type === 'integer' ? start.slice(1, -1) : 'spec or status'
      throw new Unsupported(`scale.${option}`, `must name a field of type ${type} in ${within}, and ${path} is none.`)
    }
  }
  return {
    specReplicasPath: scale.specReplicas,
    statusReplicasPath: scale.statusReplicas,
    labelSelectorPath: scale.selector,
  }
}

/** The field that a JSONPath names; an empty schema where the path leads into something untyped. */
function fieldAt(root: OpenApiSchema, jsonPath: string, user: string): OpenApiSchema {
  if (!jsonPath.startsWith('.')) throw new Unsupported(user, `has the path ${jsonPath}. Start it with a dot.`)
  if (/^\.metadata\b|\.\.|\.\*/.test(jsonPath)) return {}
  let schema = root
  for (const [, name] of jsonPath.matchAll(/\.((?:\\.|[^.[\\])+)|\[[^\]]*\]/g)) {
    if (name === undefined && !schema.items) return {}
    const next = name === undefined ? schema.items : (propertyOf(schema, name.replaceAll('\\', '')) ?? valuesOf(schema))
    if (!next && schema['x-kubernetes-preserve-unknown-fields']) return {}
    if (!next) throw new Unsupported(user, `has the path ${jsonPath}, and the schema has no field "${name}" there.`)
    schema = next
  }
  return schema
}
