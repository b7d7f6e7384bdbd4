/** Walks two versions of a schema side by side and reports what would break stored objects or clients. */
import { equalJson } from '../../resource/json.ts'
import { type OpenApiSchema, propertyOf, valuesOf } from '../open-api.ts'
import { narrowings, show } from './demands.ts'
import { asKubernetesTakes } from './kubernetes.ts'
import { stricterRules } from './rules.ts'

export interface SchemaBreak {
  readonly path: string
  readonly change: string
}

const anything: OpenApiSchema = { nullable: true, 'x-kubernetes-preserve-unknown-fields': true }

export function rootBreaks(old: OpenApiSchema, next: OpenApiSchema): SchemaBreak[] {
  const isFirstDefault = propertyOf(old, 'status')?.default === undefined
  return schemaBreaks(withStandardFields(old), withStandardFields(isFirstDefault ? withoutUnseenMark(next) : next), '')
}

/** The default status says only that no operator has seen the object, as an absent status does. */
function withoutUnseenMark(root: OpenApiSchema): OpenApiSchema {
  const status = propertyOf(root, 'status')
  if (!equalJson(status?.default, { observedGeneration: -1 })) return root
  return { ...root, properties: { ...root.properties, status: { ...status, default: undefined } } }
}

/** Every object has these, whether or not its schema lists them. */
function withStandardFields(root: OpenApiSchema): OpenApiSchema {
  const text = { type: 'string' }
  const properties = { name: text, generateName: text, ...root.properties?.metadata?.properties }
  return {
    ...root,
    required: ['apiVersion', 'kind', 'metadata', ...(root.required ?? [])],
    properties: { ...root.properties, apiVersion: text, kind: text, metadata: { type: 'object', properties } },
  }
}

function schemaBreaks(old: OpenApiSchema, next: OpenApiSchema, path: string): SchemaBreak[] {
  const here = (changes: string[]): SchemaBreak[] => changes.map((change) => ({ path, change }))
  const [from, to] = [typeOf(old), typeOf(next)]
  if (from !== to && to !== 'any' && !widerTypes.includes(`${from} to ${to}`)) {
    return here([`type changed from ${from} to ${to}`])
  }
  return [
    ...here([...behaviourChanges(old, next), ...narrowings(old, next), ...stricterRules(old, next)]),
    ...fieldBreaks(old, next, path),
    ...(old.items ? schemaBreaks(old.items, next.items ?? anything, `${path}[*]`) : []),
  ]
}

const widerTypes = ['integer to number', 'integer to integer or string', 'string to integer or string']

function typeOf(schema: OpenApiSchema): string {
  return schema['x-kubernetes-int-or-string'] ? 'integer or string' : schema.type || 'any'
}

function behaviourChanges(old: OpenApiSchema, next: OpenApiSchema): string[] {
  const aspects: Record<string, (schema: OpenApiSchema) => unknown> = {
    default: (schema) => ownDefault(schema),
    'list type': (schema) => schema['x-kubernetes-list-type'] ?? 'atomic',
    'list keys': (schema) => schema['x-kubernetes-list-map-keys']?.toSorted(),
    'map type': (schema) => schema['x-kubernetes-map-type'] ?? 'granular',
  }
  const embedded = next['x-kubernetes-embedded-resource'] && !old['x-kubernetes-embedded-resource']
  return [
    ...Object.entries(aspects)
      .filter(([, read]) => !equalJson(read(old), read(next)))
      .map(([aspect, read]) => `${aspect} changed from ${show(read(old))} to ${show(read(next))}`),
    ...(old.nullable && !next.nullable ? ['may no longer be null'] : []),
    ...(embedded ? ['must now be a Kubernetes object'] : []),
  ]
}

/** An object's default without what its fields' defaults add anyway. Those are compared on the fields. */
function ownDefault(schema: OpenApiSchema, value: unknown = schema.default): unknown {
  if (typeof value !== 'object' || value === null) return value
  if (Array.isArray(value)) return value.map((item) => ownDefault(schema.items ?? {}, item))
  const entries = Object.entries(value).flatMap(([name, each]: [string, unknown]) => {
    const field = propertyOf(schema, name) ?? valuesOf(schema) ?? {}
    return equalJson(each, field.default) ? [] : [[name, ownDefault(field, each)]]
  })
  return Object.fromEntries(entries)
}

/** The schema of the fields that have no name in `properties`. Undefined if the server prunes them. */
function othersOf(schema: OpenApiSchema): OpenApiSchema | undefined {
  const open = schema['x-kubernetes-preserve-unknown-fields'] || schema.additionalProperties === true
  return valuesOf(schema) ?? (open ? anything : undefined)
}

function fieldBreaks(old: OpenApiSchema, next: OpenApiSchema, path: string): SchemaBreak[] {
  const at = (name: string): string => (path ? `${path}.${name}` : name)
  const [oldOthers, nextOthers] = [othersOf(old), othersOf(next)]
  const names = new Set([...Object.keys(old.properties ?? {}), ...Object.keys(next.properties ?? {})])
  const breaks = [...names].flatMap((name) => {
    const [before, after] = [propertyOf(old, name) ?? oldOthers, propertyOf(next, name) ?? nextOthers]
    if (!before) return []
    if (!after) return [{ path: at(name), change: 'was removed' }]
    return schemaBreaks(asKubernetesTakes(before, next, name), after, at(name))
  })
  for (const name of new Set(next.required)) {
    if (old.required?.includes(name) && propertyOf(old, name)?.default === undefined) continue
    if (propertyOf(next, name)?.default === undefined) breaks.push({ path: at(name), change: 'is now required' })
  }
  if (!oldOthers || oldOthers === nextOthers) return breaks
  if (!nextOthers) return [...breaks, { path, change: 'no longer keeps fields that it does not name' }]
  return [...breaks, ...schemaBreaks(oldOthers, nextOthers, `${path}[*]`)]
}
