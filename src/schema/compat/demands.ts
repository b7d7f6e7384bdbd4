/** Compares what two schemas demand of one value. A change that cannot be shown to be safe counts as narrower. */
import { equalJson } from '../../resource/json.ts'
import { type OpenApiSchema, propertyOf } from '../open-api.ts'
import { areQuantities } from './kubernetes.ts'

export const show = (value: unknown): string => (value === undefined ? 'none' : JSON.stringify(value))

/** The formats that the server checks. It ignores all others. */
const checkedFormats =
  /^(int32|float|bsonobjectid|uri|email|hostname|ipv[46]|cidr|mac|uuid[345]?|isbn\d*|creditcard|ssn|(hex|rgb)color|byte|date|duration|date-?time|k8s-.*)$/

/** The ways in which `next` refuses a value that `old` accepts, leaving out its fields, items and rules. */
export function narrowings(old: OpenApiSchema, next: OpenApiSchema): string[] {
  // A keyword means the same in `allOf` as beside it.
  const before = [old, ...(old.allOf ?? [])]
  const ofPart = (part: OpenApiSchema): string[] =>
    comparisons.flatMap((compare) => {
      const results = before.map((each) => compare({ type: old.type, properties: old.properties, ...each }, part))
      return results.some((result) => result.length === 0) ? [] : (results.at(-1) ?? [])
    })
  const nested = (next.allOf ?? []).filter((part) => !before.some((each) => fieldsHold(each, part)))
  return [
    ...[next, ...(next.allOf ?? [])].flatMap(ofPart),
    ...(nested.length > 0 ? ['allOf has a new or stricter part'] : []),
  ]
}

/** Whether every value of `old` meets `demand`, a part of `anyOf` or the like. */
function implies(old: OpenApiSchema, demand: OpenApiSchema): boolean {
  return narrowings(old, demand).length === 0 && fieldsHold(old, demand)
}

function fieldsHold(old: OpenApiSchema, demand: OpenApiSchema): boolean {
  return (
    (demand.required ?? []).every((name) => old.required?.includes(name)) &&
    (!demand.items || implies(old.items ?? {}, demand.items)) &&
    Object.entries(demand.properties ?? {}).every(
      ([name, each]) => neverHas(old, name) || implies(propertyOf(old, name) ?? {}, each),
    )
  )
}

function neverHas(old: OpenApiSchema, name: string): boolean {
  const open = old['x-kubernetes-preserve-unknown-fields'] || old.additionalProperties
  return old.type === 'object' && !open && !propertyOf(old, name)
}

type Comparison = (old: OpenApiSchema, next: OpenApiSchema) => string[]

const changed = (keyword: keyof OpenApiSchema, old: OpenApiSchema, next: OpenApiSchema): string[] => [
  `${keyword} changed from ${show(old[keyword])} to ${show(next[keyword])}`,
]

function size(keyword: `${'min' | 'max'}${'Length' | 'Items' | 'Properties'}`): Comparison {
  return (old, next) => {
    const tighter = keyword.startsWith('min')
      ? (next[keyword] ?? 0) > (old[keyword] ?? 0)
      : (next[keyword] ?? Infinity) < (old[keyword] ?? Infinity)
    return tighter ? changed(keyword, old, next) : []
  }
}

function bound(keyword: 'minimum' | 'maximum', exclusive: `exclusiveM${'in' | 'ax'}imum`, sign: 1 | -1): Comparison {
  return (old, next) => {
    const edge = (schema: OpenApiSchema): [number, boolean] => {
      // A value beyond 32 bits already broke the format int32, and every Go client that read it.
      const widest = schema.format === 'int32' ? (sign === 1 ? -(2 ** 31) : 2 ** 31 - 1) : -sign * Infinity
      const value = sign * (schema[keyword] ?? widest)
      const open = Boolean(schema[exclusive]) && Number.isFinite(value)
      return old.type === 'integer' ? [open ? Math.floor(value) + 1 : Math.ceil(value), false] : [value, open]
    }
    const [[from, wasOpen], [to, isOpen]] = [edge(old), edge(next)]
    if (next[keyword] === undefined || to < from || (to === from && (wasOpen || !isOpen))) return []
    return old[keyword] === next[keyword]
      ? [`${keyword} ${next[keyword]} became exclusive`]
      : changed(keyword, old, next)
  }
}

const comparisons: Comparison[] = [
  ...(['Length', 'Items', 'Properties'] as const).flatMap((what) => [size(`min${what}`), size(`max${what}`)]),
  bound('minimum', 'exclusiveMinimum', 1),
  bound('maximum', 'exclusiveMaximum', -1),
  (old, { enum: values }) => {
    if (!values) return []
    const before = old.enum ?? (old.type === 'boolean' ? [true, false] : undefined)
    if (!before) return [`is now limited to ${values.map(show).join(', ')}`]
    const lost = before.filter((value) => !values.some((each) => equalJson(each, value)))
    return lost.length > 0 ? [`no longer allows ${lost.map(show).join(', ')}`] : []
  },
  (old, next) => {
    const numeric = old.type === 'integer' || old.type === 'number'
    if (!next.pattern || numeric || areQuantities(old.pattern, next.pattern)) return []
    return next.pattern === old.pattern ? [] : changed('pattern', old, next)
  },
  (old, next) =>
    checkedFormats.test(next.format ?? '') && next.format !== old.format ? changed('format', old, next) : [],
  (old, next) => {
    const step = old.multipleOf ?? (old.type === 'integer' ? 1 : NaN)
    return next.multipleOf && !Number.isInteger(step / next.multipleOf) ? changed('multipleOf', old, next) : []
  },
  (old, next) => {
    const absent = next.not?.required?.some((name) => neverHas(old, name))
    return next.not && !absent && !equalJson(old.not, next.not) ? ['"not" is new or changed'] : []
  },
  (old, { anyOf }) => {
    if (!anyOf || anyOf.some(({ type }) => type)) return []
    const cases = (old.anyOf ?? old.oneOf ?? [{}]).map((each) => within(old, each))
    return cases.every((each) => anyOf.some((demand) => implies(each, demand))) ? [] : ['anyOf is new or stricter']
  },
  (old, { oneOf }) => {
    if (!oneOf) return []
    // A further alternative is harmless if it needs a field that no old object has.
    const reachable = oneOf.filter(({ required = [] }) => !required.some((name) => neverHas(old, name)))
    const same = (a: OpenApiSchema, b: OpenApiSchema): boolean =>
      implies(within(old, a), b) && implies(within(old, b), a)
    const kept = old.oneOf?.length === reachable.length && old.oneOf.every((a) => reachable.some((b) => same(a, b)))
    return kept || equalJson(old.oneOf, oneOf) ? [] : ['oneOf is new or changed']
  },
]

/** `schema` narrowed to one of its alternatives. */
function within(schema: OpenApiSchema, alternative: OpenApiSchema): OpenApiSchema {
  const fields = Object.entries(alternative.properties ?? {}).map(([name, each]): [string, OpenApiSchema] => [
    name,
    within(propertyOf(schema, name) ?? {}, each),
  ])
  return {
    ...schema,
    anyOf: undefined,
    oneOf: undefined,
    ...alternative,
    required: [...(schema.required ?? []), ...(alternative.required ?? [])],
    properties: { ...schema.properties, ...Object.fromEntries(fields) },
  }
}
