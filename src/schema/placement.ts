/**
 * Checks what depends on where a schema stands: list keys, rules that compare with the old value, and
 * the cost of the rules that Setpoint writes. The server would refuse these too, but only at install.
 */
import { fieldPathSteps } from '../resource/definition.ts'
import { hasCelType } from './cel.ts'
import { unchanged } from './markers.ts'
import { type CelRule, type OpenApiSchema, propertyOf, rulesOf, Unsupported, valuesOf } from './open-api.ts'
import { everyKey } from './records.ts'

/** The server's limits: a request's size, and the estimated cost of one rule and of all, over all their occurrences. */
const requestBytes = 3 * 1024 * 1024
const ruleCostLimit = 10_000_000
const totalCostLimit = 100_000_000

interface Place {
  readonly path: string
  /** How often the schema can occur in one object. */
  readonly count: number
  /** The nearest list around it whose items cannot be matched with their old selves. */
  readonly plainList?: string
}

/** Returns the estimated cost of the rules in and under the schema. */
export function checkPlacement(schema: OpenApiSchema, place: Place): number {
  const { path, count } = place
  if (schema.type === 'null') throw new Unsupported(path, 'can only be null. Use .nullable() on a schema with a type.')
  for (const rule of rulesOf(schema)) checkRule(rule, schema, place)
  checkList(schema, path)
  const inner = schema.items ?? valuesOf(schema)
  const innerPlace = {
    path: `${path}[*]`,
    count: count * (schema.maxItems ?? schema.maxProperties ?? Infinity),
    plainList: schema.items && schema['x-kubernetes-list-type'] !== 'map' ? path : place.plainList,
  }
  const occurrences = Number.isFinite(count) ? count : requestBytes / (minimumBytes(schema) + 1)
  const own = rulesOf(schema).map((rule) => occurrences * costOf(rule, schema))
  const fields = Object.entries(schema.properties ?? {}).map(([name, field]) =>
    checkPlacement(field, { ...place, path: `${path}.${name}` }),
  )
  const total = [...own, ...fields].reduce((sum, cost) => sum + cost, inner ? checkPlacement(inner, innerPlace) : 0)
  if (total > totalCostLimit || own.some((cost) => cost > ruleCostLimit)) {
    throw new Unsupported(
      path,
      'needs rules that cost more than the API server allows. Put a smaller .max() on the strings and lists in and around it, and .meta({ maxProperties }) on records.',
    )
  }
  return total
}

function checkRule({ rule, fieldPath = '' }: CelRule, schema: OpenApiSchema, { path, plainList }: Place): void {
  const blamed = fieldPathSteps(fieldPath)?.reduce<OpenApiSchema | undefined>(
    (at, name) => at && (propertyOf(at, name) ?? valuesOf(at)),
    schema,
  )
  if (!blamed) throw new Unsupported(path, `has a rule with the fieldPath ${fieldPath}, and no such field.`)
  if (!hasCelType(schema)) {
    throw new Unsupported(path, 'has a rule or is immutable, and CEL cannot see z.unknown(). Give it a type.')
  }
  if (plainList && /\boldSelf\b/.test(rule.replace(/"(\\.|[^"\\])*"|'(\\.|[^'\\])*'/g, ''))) {
    throw new Unsupported(
      path,
      `is compared with its old value, and the items of ${plainList} have no identity. Use listMap() there, or make the whole list immutable.`,
    )
  }
}

/** A low estimate, so that nothing the server accepts is refused. Authors' own rules are left to the server. */
function costOf({ rule, reason }: CelRule, schema: OpenApiSchema): number {
  if (rule.startsWith(everyKey))
    return (schema.maxProperties ?? 0) * Math.max(5, rule.replace(/\\./g, '_').length / 4 - 8)
  // Only the rules of a discriminated union have a reason.
  if (reason) return 2 + 2 * (rule.match(/ == /g)?.length ?? 0)
  if (rule !== unchanged || schema.enum || schema.format) return 0
  if (schema.type === 'string' || schema['x-kubernetes-int-or-string']) {
    return (schema.maxLength === undefined ? requestBytes - 2 : schema.maxLength * 4) / 10
  }
  const inner = schema.items ?? valuesOf(schema)
  return inner ? (schema.maxItems ?? schema.maxProperties ?? requestBytes / (minimumBytes(inner) + 7)) / 10 : 0
}

function minimumBytes(schema: OpenApiSchema): number {
  const fields = (schema.required ?? []).map((name) => name.length + 4 + minimumBytes(propertyOf(schema, name) ?? {}))
  return fields.reduce((sum, bytes) => sum + bytes, schema.type === 'boolean' ? 4 : 2)
}

function checkList(schema: OpenApiSchema, path: string): void {
  const { items, 'x-kubernetes-list-type': listType = 'atomic', 'x-kubernetes-list-map-keys': keys = [] } = schema
  if (listType === 'atomic') return
  if (!items || items.nullable) {
    throw new Unsupported(path, 'is marked as a set or a map, so it must be a list whose items cannot be null.')
  }
  if (listType === 'set' && (items.type === 'object' || items.type === 'array')) {
    throw new Unsupported(path, 'is a set of objects or lists, which server-side apply cannot write. Use listMap().')
  }
  for (const key of keys) {
    const field = propertyOf(items, key)
    const scalar = field && !field.nullable && field.type !== 'object' && field.type !== 'array'
    if (!scalar || (field.default === undefined && !items.required?.includes(key))) {
      throw new Unsupported(
        `${path}[*].${key}`,
        'is a key of its list, so it must be a string, number or boolean that is required or has a default.',
      )
    }
  }
}
