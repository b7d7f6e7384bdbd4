/** Turns the checks, markers and metadata of one Zod schema into keywords. A check that has none is refused. */
import { globalRegistry } from 'zod'
import type { core } from 'zod'
import type { MarkerDef } from './markers.ts'
import { compact, extended, Unsupported } from './open-api.ts'
import type { OpenApiSchema } from './open-api.ts'
import { formatSchema } from './string-formats.ts'

type CheckDef = core.$ZodChecks['_zod']['def'] | MarkerDef | { check: 'describe' | 'meta' | 'custom' }

const metadataKeywords = /^(description|title|example|format|m(in|ax)Properties|x-kubernetes-.*)$/
const checkKeywords = /^((min|max)(imum|Length|Items)|pattern|enum|default|nullable|uniqueItems|multipleOf)$/

export function withChecks(base: OpenApiSchema, source: core.$ZodType, path: string): OpenApiSchema {
  // A format such as z.email() is its own first check.
  const defs = [source, ...(source._zod.def.checks ?? [])].map(({ _zod }) => _zod.def).filter((def) => 'check' in def)
  const checked = (defs as CheckDef[]).reduce((schema, def) => withCheck(schema, def, path), base)
  const metadata = Object.entries(globalRegistry.get(source) ?? {})
  const misplaced = metadata.find(([key]) => checkKeywords.test(key))
  if (misplaced) throw new Unsupported(path, `sets "${misplaced[0]}" in .meta(). Use Zod's own method for it.`)
  return extended(checked, Object.fromEntries(metadata.filter(([key]) => metadataKeywords.test(key))))
}

function withCheck(schema: OpenApiSchema, def: CheckDef, path: string): OpenApiSchema {
  const [min, max] = schema.type === 'array' ? ['minItems', 'maxItems'] : ['minLength', 'maxLength']
  switch (def.check) {
    case 'describe':
    case 'meta':
      return schema
    case 'setpoint':
      // A list is atomic already.
      return schema.type === 'array' && def.adds['x-kubernetes-map-type'] ? schema : extended(schema, def.adds)
    case 'min_length':
      return narrowed(schema, { [min]: def.minimum })
    case 'max_length':
      return narrowed(schema, { [max]: def.maximum })
    case 'length_equals':
      return narrowed(schema, { [min]: def.length, [max]: def.length })
    case 'min_size':
      return narrowed(schema, { minProperties: def.minimum })
    case 'max_size':
      return narrowed(schema, { maxProperties: def.maximum })
    case 'greater_than':
      return narrowed(schema, { minimum: Number(def.value), exclusiveMinimum: !def.inclusive || undefined })
    case 'less_than':
      return narrowed(schema, { maximum: Number(def.value), exclusiveMaximum: !def.inclusive || undefined })
    case 'multiple_of':
      if (!Number.isInteger(def.value)) {
        throw new Unsupported(
          path,
          'is a multiple of a fraction, against which the API server refuses whole numbers. Use z.int() in a smaller unit, or quantity().',
        )
      }
      return narrowed(schema, { multipleOf: Number(def.value) })
    case 'number_format':
      return withNumberFormat(schema, def.format)
    case 'string_format':
      return narrowed(schema, formatSchema(def, path))
    case 'overwrite':
      throw new Unsupported(
        path,
        'rewrites its value, as .trim() does, which the API server cannot do. Use .regex() to refuse other forms, or a mutator.',
      )
    default:
      throw new Unsupported(
        path,
        'uses .refine() or another check in code, which the API server cannot run. Use withRule() with a CEL rule, or a validator.',
      )
  }
}

function withNumberFormat(schema: OpenApiSchema, format: core.$ZodNumberFormats): OpenApiSchema {
  if (format === 'float64') return schema
  if (format === 'float32') return narrowed(schema, { minimum: -3.4028234663852886e38, maximum: 3.4028234663852886e38 })
  const integer = { ...schema, type: 'integer', format: schema.format ?? 'int64' }
  if (format === 'safeint') return integer
  if (format === 'uint32') return narrowed(integer, { minimum: 0, maximum: 2 ** 32 - 1 })
  return narrowed({ ...integer, format }, { minimum: -(2 ** 31), maximum: 2 ** 31 - 1 })
}

/** A schema that demands both. Bounds keep the tighter; a second pattern, format or divisor goes in `allOf`. */
function narrowed(schema: OpenApiSchema, more: OpenApiSchema): OpenApiSchema {
  const next = { ...schema }
  for (const key of ['minLength', 'minItems', 'minProperties'] as const) {
    if (more[key] !== undefined) next[key] = Math.max(more[key], schema[key] ?? 0)
  }
  for (const key of ['maxLength', 'maxItems', 'maxProperties'] as const) {
    if (more[key] !== undefined) next[key] = Math.min(more[key], schema[key] ?? Infinity)
  }
  for (const [key, exclusive, sign] of [
    ['minimum', 'exclusiveMinimum', 1],
    ['maximum', 'exclusiveMaximum', -1],
  ] as const) {
    const gain = sign * (more[key] ?? -sign * Infinity) - sign * (schema[key] ?? -sign * Infinity)
    if (gain > 0 || (gain === 0 && more[exclusive]))
      Object.assign(next, { [key]: more[key], [exclusive]: more[exclusive] })
  }
  for (const key of ['format', 'pattern', 'multipleOf'] as const) {
    if (more[key] === undefined || more[key] === schema[key]) continue
    if (schema[key] === undefined) Object.assign(next, { [key]: more[key] })
    else next.allOf = [...(next.allOf ?? []), { [key]: more[key] }]
  }
  return compact(next)
}

/** The server wants an integer's bounds to be integers that fit in 64 bits. */
export function withWholeBounds(schema: OpenApiSchema): OpenApiSchema {
  const { minimum = 0, maximum = 0 } = schema
  if (schema.type !== 'integer') return schema
  return compact({
    ...schema,
    ...(!Number.isInteger(minimum) && { minimum: Math.ceil(minimum) || 0, exclusiveMinimum: undefined }),
    ...(!Number.isInteger(maximum) && { maximum: Math.floor(maximum), exclusiveMaximum: undefined }),
    ...(minimum < Number.MIN_SAFE_INTEGER && { minimum: undefined, exclusiveMinimum: undefined }),
    ...(maximum > Number.MAX_SAFE_INTEGER && { maximum: undefined, exclusiveMaximum: undefined }),
  })
}
