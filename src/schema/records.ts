/** Records. A CRD has no keyword for keys, so fixed keys become fields and other limits become rules. */
import { celValue, hasCelType } from './cel.ts'
import { type CelRule, compact, type OpenApiSchema, rulesOf, Unsupported } from './open-api.ts'

/** The server refuses a rule whose cost it cannot bound, so a record with checked keys needs a size. */
const defaultMaxEntries = 1000

export const everyKey = 'self.all(key, '

export function recordOf(keys: OpenApiSchema, values: OpenApiSchema, exhaustive: boolean, path: string): OpenApiSchema {
  const demands = [keys, ...(keys.allOf ?? [])]
  if (keys.type !== 'string' || keys.anyOf || keys.oneOf || rulesOf(keys).length > 0 || demands.some(onlyFormat)) {
    throw new Unsupported(
      path,
      'has keys that a CRD cannot check. Use z.string() with .regex(), .min() or .max(), or z.enum(), or withRule() on the record.',
    )
  }
  if (keys.enum) {
    const names = keys.enum.map(String)
    const properties = Object.fromEntries(names.map((name) => [name, values]))
    return compact({ type: 'object', required: exhaustive ? names : [], properties })
  }
  const rules = demands.flatMap(keyRules)
  if (rules.length === 0) return { type: 'object', additionalProperties: values }
  if (!hasCelType(values)) {
    throw new Unsupported(path, 'has checked keys and unknown values, which CEL cannot see. Give the values a type.')
  }
  return {
    type: 'object',
    maxProperties: defaultMaxEntries,
    additionalProperties: values,
    'x-kubernetes-validations': rules,
  }
}

function onlyFormat({ format }: OpenApiSchema): boolean {
  return format !== undefined
}

function keyRules({ pattern, minLength, maxLength }: OpenApiSchema): CelRule[] {
  const rule = (test: string, message: string): CelRule[] => [{ rule: `${everyKey}${test})`, message }]
  return [
    ...(pattern === undefined ? [] : rule(`key.matches(${celValue(pattern)})`, `keys must match ${oneLine(pattern)}`)),
    ...(minLength ? rule(`size(key) >= ${minLength}`, `keys must have at least ${minLength} characters`) : []),
    ...(maxLength === undefined
      ? []
      : rule(`size(key) <= ${maxLength}`, `keys may have at most ${maxLength} characters`)),
  ]
}

function oneLine(text: string): string {
  return text.replaceAll('\n', '\\n').replaceAll('\r', '\\r')
}
