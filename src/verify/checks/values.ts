/** Makes up values for the fields of a CRD's schema. They are guesses, which the API server accepts or refuses. */
import { equalJson } from '../../resource/json.ts'
import { unchanged } from '../../schema/markers.ts'
import { type OpenApiSchema, rulesOf, valuesOf } from '../../schema/open-api.ts'

const WORDS = ['verify', 'verify.example.com', 'https://verify.example.com', '2Gi', '30s', 'example.com/verify:2']
const MORE_WORDS = ['2', '/verify', 'VERIFY', 'Verify', 'v2.0.0', '2.0.0', '0 2 * * *', '#336699']

const FORMATS: Readonly<Record<string, string>> = {
  'date-time': '2030-01-02T03:04:05Z',
  date: '2030-01-02',
  duration: '30s',
  email: 'verify@example.com',
  uri: 'https://verify.example.com',
  hostname: 'verify.example.com',
  uuid: '123e4567-e89b-42d3-a456-426614174000',
  ipv4: '192.0.2.1',
  ipv6: '2001:db8::1',
  cidr: '192.0.2.0/24',
  byte: 'dmVyaWZ5',
}

/** A sample may well hold the first address that is reserved for documentation, and a trial needs another value. */
const MORE_ADDRESSES = ['198.51.100.2', '2001:db8:2::2', '198.51.100.0/24']

/** A field's name often says more than its schema. */
const BY_NAME: readonly [RegExp, string][] = [
  [/ur[li]$/i, 'https://verify.example.com'],
  [/(host|hostname|domain|fqdn)$/i, 'verify.example.com'],
  [/image$/i, 'example.com/verify:2'],
  [/(size|storage|memory)$/i, '2Gi'],
  [/(schedule|cron)$/i, '0 2 * * *'],
]

export function isImmutable(schema: OpenApiSchema): boolean {
  return rulesOf(schema).some(({ rule }) => rule === unchanged)
}

function strings(schema: OpenApiSchema, name: string): string[] {
  const { format = '', pattern, minLength = 0, maxLength = Infinity } = schema
  const named = BY_NAME.filter(([test]) => test.test(name)).map(([, word]) => word)
  const words = [FORMATS[format] ?? [], named, WORDS, MORE_WORDS, Object.values(FORMATS), MORE_ADDRESSES].flat()
  const fitting = words.map((word) => word.padEnd(minLength, 'x').slice(0, maxLength))
  try {
    return fitting.filter((word) => !pattern || new RegExp(pattern, 'u').test(word))
  } catch {
    // RE2 has syntax that JavaScript lacks.
    return fitting
  }
}

function numbers(schema: OpenApiSchema): number[] {
  const { minimum = -Infinity, maximum = Infinity, multipleOf = 1, exclusiveMinimum, exclusiveMaximum } = schema
  const near = typeof schema.default === 'number' ? [schema.default + multipleOf] : []
  const lowest = Math.ceil(minimum / multipleOf) * multipleOf
  return [
    ...near,
    2 * multipleOf,
    3 * multipleOf,
    lowest + multipleOf,
    lowest,
    maximum,
    (minimum + maximum) / 2,
  ].filter(
    (value) =>
      Number.isFinite(value) &&
      (schema.type !== 'integer' || Number.isInteger(value)) &&
      (exclusiveMinimum ? value > minimum : value >= minimum) &&
      (exclusiveMaximum ? value < maximum : value <= maximum),
  )
}

/** An object with the fields that it must have. */
export function leastObject({ required = [], properties = {} }: OpenApiSchema): Record<string, unknown> {
  return Object.fromEntries(required.map((name) => [name, valuesFor(properties[name] ?? {}, name)[0]]))
}

function guesses(schema: OpenApiSchema, name: string): unknown[] {
  if (schema.enum) return schema.enum.filter((value) => value !== null)
  if (schema['x-kubernetes-int-or-string']) return schema.pattern ? [...strings(schema, name), 2] : [2, 'verify']
  if (schema.type === 'string') return strings(schema, name)
  if (schema.type === 'integer' || schema.type === 'number') return numbers(schema)
  if (schema.type === 'boolean') return [true, false]
  if (schema.items) {
    const items = valuesFor(schema.items, name.replace(/s$/, ''))
    const length = Math.max(schema.minItems ?? 1, 1)
    return items.map((_, from) => Array.from({ length }, (__, i) => items[(from + i) % items.length]))
  }
  const values = valuesOf(schema)
  const key = /^(limits|requests)$/.test(name) ? 'memory' : 'verify'
  if (values) return valuesFor(values, key).map((value) => ({ [key]: value }))
  if (!schema.properties) return []
  const least = leastObject(schema)
  const withOne = Object.entries(schema.properties).map(([field, each]) => ({
    ...least,
    [field]: valuesFor(each, field)[0],
  }))
  return [...(Object.keys(least).length > 0 ? [least] : []), ...withOne]
}

/** Values to try for a field, the likeliest first. None is its default, unless no other fits. */
export function valuesFor(schema: OpenApiSchema, name: string): unknown[] {
  const all = [schema.example, ...guesses(schema, name)].filter((value) => value !== undefined)
  const distinct = all.filter((value, i) => all.findIndex((each) => equalJson(each, value)) === i)
  const others = distinct.filter((value) => !equalJson(value, schema.default))
  return others.length > 0 ? others : distinct
}
