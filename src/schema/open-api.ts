/** The part of OpenAPI v3 that a CRD may use, and the operations on it that several steps share. */

export interface CelRule {
  rule: string
  message?: string
  messageExpression?: string
  fieldPath?: string
  reason?: string
  /** Also runs the rule on creation, with `oldSelf` as an optional. */
  optionalOldSelf?: boolean
}

export interface OpenApiSchema {
  description?: string
  title?: string
  example?: unknown
  type?: string
  format?: string
  nullable?: boolean
  default?: unknown
  enum?: unknown[]
  pattern?: string
  minLength?: number
  maxLength?: number
  minimum?: number
  maximum?: number
  exclusiveMinimum?: boolean
  exclusiveMaximum?: boolean
  multipleOf?: number
  minItems?: number
  maxItems?: number
  items?: OpenApiSchema
  minProperties?: number
  maxProperties?: number
  required?: string[]
  properties?: Record<string, OpenApiSchema>
  additionalProperties?: OpenApiSchema | boolean
  allOf?: OpenApiSchema[]
  anyOf?: OpenApiSchema[]
  oneOf?: OpenApiSchema[]
  not?: OpenApiSchema
  'x-kubernetes-embedded-resource'?: boolean
  'x-kubernetes-int-or-string'?: boolean
  'x-kubernetes-list-map-keys'?: string[]
  'x-kubernetes-list-type'?: string
  'x-kubernetes-map-type'?: string
  'x-kubernetes-preserve-unknown-fields'?: boolean
  'x-kubernetes-validations'?: CelRule[]
}

/** A field of a schema that no CRD can express. */
export class Unsupported extends Error {
  constructor(path: string, problem: string) {
    super(`${path} ${problem}`)
  }
}

/** A field's schema. Names such as `constructor` are only names. */
export function propertyOf(schema: OpenApiSchema | undefined, name: string): OpenApiSchema | undefined {
  return schema?.properties && Object.hasOwn(schema.properties, name) ? schema.properties[name] : undefined
}

/** The schema of a map's values. */
export function valuesOf({ additionalProperties }: OpenApiSchema): OpenApiSchema | undefined {
  return typeof additionalProperties === 'object' ? additionalProperties : undefined
}

export function rulesOf(schema: OpenApiSchema): CelRule[] {
  return schema['x-kubernetes-validations'] ?? []
}

/** `schema` with the keywords of `more`. Rules add up; other keywords are replaced. */
export function extended(schema: OpenApiSchema, more: OpenApiSchema): OpenApiSchema {
  const rules = [...rulesOf(schema), ...rulesOf(more)]
  return compact({ ...schema, ...more, 'x-kubernetes-validations': rules })
}

/** Drops keywords that say nothing. */
export function compact(schema: OpenApiSchema): OpenApiSchema {
  const says = ([keyword, value]: [string, unknown]): boolean =>
    value !== undefined && (keyword === 'default' || !Array.isArray(value) || value.length > 0)
  return Object.fromEntries(Object.entries(schema).filter(says))
}

export function mapProperties(
  { properties }: OpenApiSchema,
  change: (property: OpenApiSchema, name: string) => OpenApiSchema,
): Record<string, OpenApiSchema> | undefined {
  return properties && Object.fromEntries(Object.entries(properties).map(([name, each]) => [name, change(each, name)]))
}
