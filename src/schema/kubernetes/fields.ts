/** What the generated schemas are made of. Plain fields share one Zod instance, since each instance costs memory. */
import { array, boolean, enum as oneOf, int, looseObject, object, record, string } from 'zod'
import type { ZodObject, ZodOptional, ZodString, ZodType } from 'zod'
import { intOrString as newIntOrString, listMap, listSet, quantity as newQuantity } from '../markers.ts'

/** The schema of a Kubernetes type. It is a Zod object, so `.pick()`, `.omit()`, `.extend()` and `.shape` work. */
export type KubernetesSchema<T> = ZodObject<{
  [Name in keyof T]-?: undefined extends T[Name]
    ? ZodOptional<ZodType<NonNullable<T[Name]>, NonNullable<T[Name]>>>
    : ZodType<T[Name], T[Name]>
}>

type Fields = Record<string, ZodType>

export const text: ZodType = string()
export const flag: ZodType = boolean()
// z.int32() would repeat both of its bounds in the CRD, for each field.
export const int32: ZodType = int().meta({ format: 'int32' })
export const int64: ZodType = int()
export const intOrString: ZodType = newIntOrString()
export const quantity: ZodType = newQuantity()
export const texts: ZodType = array(text)
export const textMap: ZodType<object> = record(string(), text)
export const quantityMap: ZodType = record(string(), quantity)

/**
 * Kubernetes' `Time`: RFC 3339 text, as `toISOString()` gives. Unlike `z.iso.datetime()`, it adds no pattern to the CRD.
 *
 * @example
 * ```ts
 * const status = z.object({ lastScheduleTime: timestamp })
 * ```
 */
export const timestamp: ZodString = string().meta({ format: 'date-time' })

/** Go writes a time that is not set as `null`, so manifests are full of `creationTimestamp: null`. */
export const timestampOrNull: ZodType = timestamp.nullable()

/** A list that Kubernetes wants empty in a template. What an older CRD let in is kept, and not pruned. */
export const emptyList: ZodType = array(looseObject({})).max(0)

const optionals = new WeakMap<ZodType, ZodType>()

function optional(schema: ZodType): ZodType {
  // The API server fills a default in, so a field that has one is never absent.
  if (schema.def.type === 'default') return schema
  const shared = optionals.get(schema) ?? schema.optional()
  optionals.set(schema, shared)
  return shared
}

/**
 * An object whose fields are optional unless they are listed as required.
 * The fields come from a function so that the call has no other effect, and a bundler drops it if it is unused.
 */
export function struct<T>(fields: () => Fields, ...required: string[]): KubernetesSchema<T> {
  const shape = Object.entries(fields()).map(([name, field]) => [
    name,
    required.includes(name) ? field : optional(field),
  ])
  // `T` and the fields describe the same JSON, and both come from Kubernetes' OpenAPI.
  return object(Object.fromEntries(shape)) as KubernetesSchema<T>
}

/** An object that server-side apply replaces whole. */
export function atomicStruct<T>(fields: () => Fields, ...required: string[]): KubernetesSchema<T> {
  // Zod refuses to pick from an object that has a check, which the marker `atomic` is.
  return struct<T>(fields, ...required).meta({ 'x-kubernetes-map-type': 'atomic' })
}

/** A list that server-side apply merges by these fields of its items. */
export function keyed(item: ZodType<object>, ...keys: [string, ...string[]]): ZodType {
  return listMap(array(item) as ZodType<Fields[]>, ...keys)
}

/** A list of strings or numbers that server-side apply merges by value. */
export function setOf(item: ZodType): ZodType {
  return listSet(array(item) as ZodType<(string | number)[]>)
}

/** One of these words, which are separated by spaces. */
export function word(words: string): ZodType {
  return oneOf(words.split(' '))
}

/** The same for an optional field, in which Kubernetes takes the empty string for "not set". */
export function wordOrEmpty(words: string): ZodType {
  return oneOf([...words.split(' '), ''])
}
