/**
 * Turns a Zod schema into a structural OpenAPI schema. Nothing is dropped silently: whatever a CRD
 * cannot express is refused, with the field's path and what to use instead.
 */
import type { core } from 'zod'
import { withChecks, withWholeBounds } from './checks.ts'
import { withDefault } from './defaults.ts'
import { compact, type OpenApiSchema, Unsupported } from './open-api.ts'
import { toRe2 } from './re2.ts'
import { recordOf } from './records.ts'
import { discriminatedUnionOf, intersectionOf, nullable, onlyNull, unionOf } from './unions.ts'

type ZodSource = core.$ZodType
type Convert = (source: ZodSource, step?: string) => OpenApiSchema

const maxDepth = 150
const inCode = 'which the API server cannot do. Describe the stored value, and convert it in your handler or a mutator.'

const alternatives: Record<string, string> = {
  bigint: 'is a bigint, which JSON does not have. Use z.int(), or a string of digits.',
  catch: `uses .catch() to replace bad values, ${inCode}`,
  custom: 'is checked by code, which the API server cannot run. Use a schema, opaque() or z.unknown().',
  date: 'is a Date, which JSON does not have. Use z.iso.datetime().',
  map: 'is a Map, which JSON does not have. Use z.record().',
  pipe: `uses .transform(), .pipe() or a codec, ${inCode}`,
  set: 'is a Set, which JSON does not have. Use listSet(z.array(...)).',
  transform: `uses .transform(), ${inCode}`,
  tuple: 'is a tuple, and a CRD gives all items one schema. Use z.object() with named fields, or z.array().length().',
}

export function fromZod(source: ZodSource, path: string, ancestors: readonly ZodSource[] = []): OpenApiSchema {
  if (ancestors.includes(source) || ancestors.length > maxDepth) {
    throw new Unsupported(path, 'is recursive, which a CRD cannot be. Write out a fixed depth, or use z.unknown().')
  }
  const convert: Convert = (inner, step = '') => fromZod(inner, path + step, [...ancestors, source])
  return withWholeBounds(withChecks(baseOf(source, convert, path), source, path))
}

/** Whether an object may leave the field out. */
export function mayBeAbsent(source: ZodSource): boolean {
  const { def } = (source as core.$ZodTypes)._zod
  if (def.type === 'optional' || def.type === 'default' || def.type === 'prefault') return true
  if (def.type === 'nullable' || def.type === 'readonly') return mayBeAbsent(def.innerType)
  if (def.type === 'union') return def.options.some(mayBeAbsent)
  return def.type === 'lazy' ? mayBeAbsent(def.getter()) : def.type === 'undefined'
}

function baseOf(source: ZodSource, convert: Convert, path: string): OpenApiSchema {
  const { def, pattern } = (source as core.$ZodTypes)._zod
  if ('coerce' in def && def.coerce) throw new Unsupported(path, `uses z.coerce to change a value's type, ${inCode}`)
  switch (def.type) {
    case 'string':
    case 'number':
    case 'boolean':
      return { type: def.type }
    case 'template_literal':
      return { type: 'string', pattern: pattern && toRe2(pattern, path) }
    case 'null':
      return onlyNull
    case 'any':
    case 'unknown':
      return { nullable: true, 'x-kubernetes-preserve-unknown-fields': true }
    case 'enum':
    case 'literal':
      return unionOf(
        [...(source._zod.values ?? [])].map((value) => literalOf(value, path)),
        false,
        path,
      )
    case 'optional':
    case 'nonoptional':
    case 'readonly':
      return convert(def.innerType)
    case 'lazy':
      return convert(def.getter())
    case 'nullable':
      return nullable(convert(def.innerType))
    case 'default':
    case 'prefault':
      return withDefault(convert(def.innerType), def, path)
    case 'array':
      return { type: 'array', items: convert(def.element, '[*]') }
    case 'object':
      return objectOf(def, convert, path)
    case 'record':
      return recordFrom(def, convert, path)
    case 'intersection':
      return intersectionOf(convert(def.left), convert(def.right), path)
    case 'union': {
      const options = def.options.filter(({ _zod }) => _zod.def.type !== 'undefined').map((each) => convert(each))
      if ('discriminator' in def) return discriminatedUnionOf(options, String(def.discriminator), path)
      return unionOf(options, def.inclusive === false, path)
    }
    default:
      throw new Unsupported(
        path,
        alternatives[def.type] ?? `is z.${def.type}(), which JSON does not have. Use a string, number, list or object.`,
      )
  }
}

function literalOf(value: unknown, path: string): OpenApiSchema {
  if (value === null) return onlyNull
  if (Number.isInteger(value)) return { type: 'integer', enum: [value] }
  if (typeof value === 'string' || typeof value === 'boolean' || Number.isFinite(value)) {
    return { type: typeof value, enum: [value] }
  }
  throw new Unsupported(path, 'has a literal that JSON does not have. Use a string, a number or a boolean.')
}

function objectOf({ shape, catchall }: core.$ZodObjectDef, convert: Convert, path: string): OpenApiSchema {
  const fields = Object.entries(shape)
  const others = catchall?._zod.def.type ?? 'never'
  const loose = others === 'unknown' || others === 'any'
  if (catchall && !loose && others !== 'never') {
    if (fields.length === 0) return { type: 'object', additionalProperties: convert(catchall, '[*]') }
    throw new Unsupported(
      path,
      'has both named fields and .catchall(), which a CRD cannot mix. Put a z.record() in a field of its own, or use z.looseObject().',
    )
  }
  if (loose && catchall) convert(catchall, '[*]')
  const properties = Object.fromEntries(fields.map(([name, field]) => [name, convert(field, `.${name}`)]))
  return compact({
    type: 'object',
    required: fields
      .filter(([name, field]) => !mayBeAbsent(field) && properties[name]?.default === undefined)
      .map(([name]) => name),
    properties: fields.length > 0 ? properties : undefined,
    'x-kubernetes-preserve-unknown-fields': loose || undefined,
  })
}

function recordFrom(def: core.$ZodRecordDef, convert: Convert, path: string): OpenApiSchema {
  if (def.mode === 'loose') {
    throw new Unsupported(path, 'is a loose record, and a CRD gives all values one schema. Use z.record().')
  }
  const exhaustive = def.keyType._zod.values !== undefined && !('partial' in def && def.partial)
  const keys = convert(def.keyType, ' (its keys)')
  return recordOf(keys, convert(def.valueType, '[*]'), exhaustive && !mayBeAbsent(def.valueType), path)
}
