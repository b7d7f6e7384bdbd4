/**
 * Fits alternatives into one structural schema. A CRD gives each field one type, so the alternatives
 * share a skeleton, and what only one of them demands moves into `anyOf`, where the server allows it.
 */
import { equalJson, omit } from '../resource/json.ts'
import { compact, mapProperties, type OpenApiSchema, propertyOf, Unsupported } from './open-api.ts'

const demandKeywords =
  /^(enum|format|pattern|(min|max)(imum|Length|Items|Properties)|exclusive\w+|multipleOf|required|(all|any|one)Of|not)$/

export function sameSchemas([first, ...rest]: readonly OpenApiSchema[]): boolean {
  return rest.every((each) => equalJson({ ...each, description: '' }, { ...first, description: '' }))
}

/** The schema that holds a value of any of the alternatives. */
export function skeletonOf(alternatives: readonly OpenApiSchema[], path: string): OpenApiSchema {
  const description = alternatives.find((each) => each.description)?.description
  if (sameSchemas(alternatives)) return compact({ ...alternatives[0], description })
  const shapes = alternatives.map((each) =>
    omit(each, (key) => demandKeywords.test(key) || ['properties', 'items', 'title', 'example'].includes(key)),
  )
  if (!sameSchemas(shapes) || shapes[0]?.['x-kubernetes-int-or-string']) {
    throw new Unsupported(
      path,
      'differs between the alternatives of a union in its type, default or markers, and a CRD has one of each for a field. Give each alternative a field of its own.',
    )
  }
  const names = [...new Set(alternatives.flatMap(({ properties = {} }) => Object.keys(properties)))]
  const properties = names.map((name): [string, OpenApiSchema] => [
    name,
    skeletonOf(
      alternatives.flatMap((each) => propertyOf(each, name) ?? []),
      `${path}.${name}`,
    ),
  ])
  const items = alternatives.flatMap((each) => each.items ?? [])
  const required = alternatives[0]?.required?.filter((name) =>
    alternatives.every((each) => each.required?.includes(name)),
  )
  return compact({
    ...shapes[0],
    description,
    required,
    properties: names.length > 0 ? Object.fromEntries(properties) : undefined,
    items: items.length > 0 ? skeletonOf(items, `${path}[*]`) : undefined,
  })
}

/** What one alternative demands beyond the skeleton, including the absence of the others' fields. */
export function demandsOf(alternative: OpenApiSchema, skeleton: OpenApiSchema): OpenApiSchema {
  if (sameSchemas([alternative, skeleton])) return {}
  const own: OpenApiSchema = omit(alternative, (key) => !demandKeywords.test(key))
  const nested = Object.entries(
    mapProperties(alternative, (each, name) => demandsOf(each, propertyOf(skeleton, name) ?? {})) ?? {},
  ).filter(([, demands]) => Object.keys(demands).length > 0)
  const absent = foreignFields(alternative, skeleton).map((name) => ({ not: { required: [name] } }))
  return compact({
    ...own,
    allOf: [...(own.allOf ?? []), ...absent],
    properties: nested.length > 0 ? Object.fromEntries(nested) : undefined,
    items: alternative.items && demandsOf(alternative.items, skeleton.items ?? {}),
  })
}

/** The fields that only other alternatives have. The server fills in a default whichever alternative is in use. */
export function foreignFields(alternative: OpenApiSchema, skeleton: OpenApiSchema): string[] {
  if (alternative['x-kubernetes-preserve-unknown-fields']) return []
  return Object.entries(skeleton.properties ?? {})
    .filter(([name, field]) => !propertyOf(alternative, name) && field.default === undefined)
    .map(([name]) => name)
}
