/** Printer columns and the scale subresource. `defineKind` has checked their paths. */
import { columnSteps } from '../resource/definition.ts'
import type { KindDefinition, PrinterColumn } from '../resource/kind.ts'
import { type OpenApiSchema, propertyOf, valuesOf } from './open-api.ts'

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
    const field = fieldAt(root, column.jsonPath)
    const scalar = (['integer', 'number', 'boolean'] as const).find((type) => type === field.type)
    return { ...column, type: column.type ?? scalar ?? (field.format === 'date-time' ? 'date' : 'string') }
  })
  const unlessOwn = (column: Column): Column[] =>
    own.some(({ name }) => name.toLowerCase() === column.name.toLowerCase()) ? [] : [column]
  return [...unlessOwn(ready), ...own, ...unlessOwn(age)]
}

export function scaleOf({ scale }: KindDefinition): ScaleSubresource | undefined {
  return (
    scale && {
      specReplicasPath: scale.specReplicas,
      statusReplicasPath: scale.statusReplicas,
      labelSelectorPath: scale.selector,
    }
  )
}

/** The field that a JSONPath names; an empty schema where the path leads into something untyped. */
function fieldAt(root: OpenApiSchema, jsonPath: string): OpenApiSchema {
  if (/^\.metadata\b|\.\.|\.\*/.test(jsonPath)) return {}
  return columnSteps(jsonPath).reduce<OpenApiSchema>(
    (schema, name) => (name === undefined ? schema.items : (propertyOf(schema, name) ?? valuesOf(schema))) ?? {},
    root,
  )
}
