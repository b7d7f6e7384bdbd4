/**
 * Closes the gap in `self == oldSelf`, which the server skips when either side is absent: removing an
 * optional field and adding it again would change it. The nearest object that is always there checks presence.
 */
import { celSelector, fieldPathStep } from './cel.ts'
import { unchanged } from './markers.ts'
import {
  type CelRule,
  extended,
  mapProperties,
  type OpenApiSchema,
  rulesOf,
  Unsupported,
  valuesOf,
} from './open-api.ts'

interface FieldStep {
  readonly name: string
  readonly schema: OpenApiSchema
}

/** `anchor` is the root of an object, an item of a list or map, or a field that is there whenever one of those is. */
export function withPresenceRules(anchor: OpenApiSchema, path: string): OpenApiSchema {
  const rules = Object.entries(anchor.properties ?? {})
    .filter(([name, schema]) => !alwaysThere(anchor, name, schema))
    .flatMap(([name, schema]) => immutableFields([{ name, schema }], schema))
    .map((steps) => presenceRule(steps, path))
  return extended(descend(anchor, true, path), { 'x-kubernetes-validations': rules })
}

function descend(schema: OpenApiSchema, anchored: boolean, path: string): OpenApiSchema {
  const values = valuesOf(schema)
  return {
    ...schema,
    properties: mapProperties(schema, (field, name) =>
      anchored && alwaysThere(schema, name, field)
        ? withPresenceRules(field, `${path}.${name}`)
        : extended(descend(field, false, `${path}.${name}`), {}),
    ),
    items: schema.items && withPresenceRules(schema.items, `${path}[*]`),
    additionalProperties: values && withPresenceRules(values, `${path}[*]`),
  }
}

function alwaysThere(parent: OpenApiSchema, name: string, field: OpenApiSchema): boolean {
  return !field.nullable && (field.default !== undefined || parent.required?.includes(name) === true)
}

function immutableFields(steps: FieldStep[], last: OpenApiSchema): FieldStep[][] {
  if (rulesOf(last).some(({ rule }) => rule === unchanged)) return [steps]
  return Object.entries(last.properties ?? {}).flatMap(([name, schema]) =>
    immutableFields([...steps, { name, schema }], schema),
  )
}

function presenceRule(steps: FieldStep[], path: string): CelRule {
  const selectors = steps.map(({ name, schema }) => celSelector(name, schema))
  if (selectors.includes(undefined)) {
    throw new Unsupported(
      [path, ...steps.map(({ name }) => name)].join('.').replace(/^\./, ''),
      'is immutable and optional, and CEL cannot spell its path. Use letters, digits and "_./-" in the names.',
    )
  }
  const present = (root: string): string =>
    selectors.map((_, index) => `has(${root}${selectors.slice(0, index + 1).join('')})`).join(' && ')
  return {
    rule: `(${present('self')}) == (${present('oldSelf')})`,
    message: 'is immutable, so it cannot be added or removed',
    fieldPath: steps.map(({ name }) => fieldPathStep(name)).join(''),
  }
}
