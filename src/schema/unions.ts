/** Unions and intersections, which a structural schema does not have. */
import { celSelector, celValue, fieldPathStep } from './cel.ts'
import { demandsOf, foreignFields, sameSchemas, skeletonOf } from './merge.ts'
import {
  type CelRule,
  compact,
  extended,
  mapProperties,
  type OpenApiSchema,
  propertyOf,
  rulesOf,
  Unsupported,
} from './open-api.ts'
import { quoteRe2 } from './re2.ts'

/** Stands for `z.null()` until a union absorbs it. */
export const onlyNull: OpenApiSchema = { type: 'null' }

export function nullable(schema: OpenApiSchema): OpenApiSchema {
  if (!schema.enum) return { ...schema, nullable: true }
  // The server checks null against `enum`, but not against what is inside `allOf`.
  return compact({
    ...schema,
    nullable: true,
    enum: undefined,
    allOf: [...(schema.allOf ?? []), { enum: schema.enum }],
  })
}

export function unionOf(options: readonly OpenApiSchema[], exclusive: boolean, path: string): OpenApiSchema {
  const present = options.filter(({ type }) => type !== 'null')
  if (present.length < options.length || present.some((each) => each.nullable)) {
    const others = present.map((each) => compact({ ...each, nullable: undefined }))
    return others.length > 0 ? nullable(unionOf(others, exclusive, path)) : onlyNull
  }
  const [first] = options
  if (!first) throw new Unsupported(path, 'allows no value at all. Remove it.')
  if (options.length === 1) return first
  const types = [...new Set(options.map(({ type }) => type ?? 'unknown'))].toSorted()
  const ofType = (type: string): OpenApiSchema[] => options.filter((each) => each.type === type)
  if (types.join() === 'integer,string') {
    return intOrStringOf(unionOf(ofType('integer'), exclusive, path), unionOf(ofType('string'), exclusive, path), path)
  }
  if (types.join() === 'integer,number' && ofType('integer').every((each) => each.enum)) {
    return unionOf(
      options.map((each) => ({ ...each, type: 'number' })),
      exclusive,
      path,
    )
  }
  if (types.length > 1) {
    throw new Unsupported(
      path,
      `is a union of ${types.join(' and ')}, and a CRD gives a field one type. Use intOrString(), a field for each type, or z.unknown().`,
    )
  }
  if (options.every((each) => each.enum) && sameSchemas(options.map((each) => ({ ...each, enum: [] })))) {
    return compact({ ...first, description: undefined, enum: [...new Set(options.flatMap((each) => each.enum))] })
  }
  const skeleton = skeletonOf(options, path)
  return { ...skeleton, [exclusive ? 'oneOf' : 'anyOf']: options.map((each) => demandsOf(each, skeleton)) }
}

/** Each keyword applies only to values of its own type, so both sides' keywords can stand together. */
function intOrStringOf(integer: OpenApiSchema, text: OpenApiSchema, path: string): OpenApiSchema {
  const sides = [integer, text]
  if (integer.enum || text.format || sides.some((each) => each.anyOf ?? each.oneOf ?? rulesOf(each)[0])) {
    throw new Unsupported(
      path,
      'is an integer or a string with limits that a CRD cannot put on one side. Use bounds and .regex(), or withRule() on the union.',
    )
  }
  return compact({
    ...integer,
    ...text,
    type: undefined,
    format: undefined,
    enum: undefined,
    pattern: text.enum ? `^(${text.enum.map((each) => quoteRe2(String(each))).join('|')})$` : text.pattern,
    allOf: sides.flatMap((each) => each.allOf ?? []),
    anyOf: [{ type: 'integer' }, { type: 'string' }],
    'x-kubernetes-int-or-string': true,
  })
}

/** Hoists the variants' fields, and ties each to its variants with rules, whose messages can name the field. */
export function discriminatedUnionOf(variants: readonly OpenApiSchema[], tag: string, path: string): OpenApiSchema {
  const tags = variants.map((variant) => propertyOf(variant, tag) ?? {})
  const fallback = tags.find((each) => each.default !== undefined)?.default
  const selector = celSelector(tag, tags[0] ?? {})
  const always = variants.every((variant) => variant.required?.includes(tag)) || fallback !== undefined
  if (!selector || !always || tags.some((each) => !each.enum || each.type !== tags[0]?.type)) {
    throw new Unsupported(
      `${path}.${tag}`,
      'cannot tell the variants apart. Give it a plain name, and in each variant a literal of one type that is required or has a default.',
    )
  }
  const valuesIn = (some: readonly OpenApiSchema[]): unknown[] => some.flatMap((each) => propertyOf(each, tag)?.enum)
  const description = tags.find((each) => each.description)?.description
  const merged = compact({ ...tags[0], description, enum: valuesIn(variants), default: fallback })
  const bodies = variants.map((variant) =>
    compact({
      ...variant,
      description: undefined,
      required: variant.required?.filter((name) => name !== tag || fallback === undefined),
      properties: { ...variant.properties, [tag]: merged },
      'x-kubernetes-validations': undefined,
    }),
  )
  const skeleton = skeletonOf(bodies, path)
  const isOneOf = (some: readonly OpenApiSchema[]): string =>
    valuesIn(some)
      .map((value) => `self${selector} == ${celValue(value)}`)
      .join(' || ')
  const when = (some: readonly OpenApiSchema[]): string => `when ${tag} is ${valuesIn(some).map(celValue).join(' or ')}`

  const rules: CelRule[] = variants.flatMap((variant) =>
    rulesOf(variant).map((each) => ({ ...each, rule: `!(${isOneOf([variant])}) || (${each.rule})` })),
  )
  const ruled = new Set<string>()
  for (const [name, field] of Object.entries(skeleton.properties ?? {})) {
    // To CEL a null field is absent.
    const select = field.nullable || name === tag ? undefined : celSelector(name, field)
    if (!select) continue
    ruled.add(name)
    const fieldPath = fieldPathStep(name)
    const needing = variants.filter((variant) => variant.required?.includes(name))
    const allowing = variants.filter((variant) => !foreignFields(variant, skeleton).includes(name))
    if (needing.length > 0 && needing.length < variants.length) {
      const rule = `has(self${select}) || !(${isOneOf(needing)})`
      rules.push({ rule, message: `is required ${when(needing)}`, fieldPath, reason: 'FieldValueRequired' })
    }
    if (allowing.length < variants.length) {
      const rule = `!has(self${select}) || ${isOneOf(allowing)}`
      rules.push({ rule, message: `may be set only ${when(allowing)}`, fieldPath, reason: 'FieldValueForbidden' })
    }
  }

  const open = (name: string): boolean => !ruled.has(name) && !skeleton.required?.includes(name)
  const rest = bodies.map((body) => {
    const demands = demandsOf(body, skeleton)
    const allOf = demands.allOf?.filter(({ not }) => !not?.required || not.required.some(open))
    return compact({ ...demands, required: demands.required?.filter(open), allOf })
  })
  const anyOf = rest.some((each) => Object.keys(each).length > 0)
    ? rest.map((each, index) => ({ ...each, properties: { [tag]: { enum: tags[index]?.enum }, ...each.properties } }))
    : skeleton.anyOf
  return extended(skeleton, { anyOf, 'x-kubernetes-validations': rules })
}

export function intersectionOf(left: OpenApiSchema, right: OpenApiSchema, path: string): OpenApiSchema {
  if (sameSchemas([left, right])) return left
  const plain = (each: OpenApiSchema): boolean =>
    each.type === 'object' && !each.additionalProperties && !each.nullable && each.default === undefined
  const choices = (each: OpenApiSchema): unknown => each.anyOf ?? each.oneOf
  if (!plain(left) || !plain(right) || (choices(left) && choices(right))) {
    throw new Unsupported(path, 'is an intersection of schemas that a CRD cannot join. Write it as one schema.')
  }
  const shared = mapProperties(right, (field, name) => {
    const other = propertyOf(left, name)
    return other ? intersectionOf(other, field, `${path}.${name}`) : field
  })
  return extended(left, {
    ...right,
    required: [...new Set([...(left.required ?? []), ...(right.required ?? [])])],
    properties: { ...left.properties, ...shared },
  })
}
