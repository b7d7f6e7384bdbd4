/**
 * The TypeScript types of an OpenAPI schema, one interface for each object, named after its path.
 * Only structure counts: `anyOf` and the like hold nothing but checks in a CRD. No global name is used,
 * so a kind may be called `Record` or `Object`.
 */
import { sortedJson } from '../../resource/json.ts'
import { type OpenApiSchema, valuesOf } from '../open-api.ts'
import { docComment, literal, pascalCase, propertyName } from './typescript.ts'

const anyObject: OpenApiSchema = { type: 'object', 'x-kubernetes-preserve-unknown-fields': true }

/** The interfaces of one module. */
export class Interfaces {
  readonly #declarations = new Map<string, string>()

  /** Declares an interface and those of its fields, whose names start with `prefix`. Returns its name. */
  declare(schema: OpenApiSchema, wanted: string, prefix: string = wanted): string {
    let name = wanted
    for (let count = 2; this.#declarations.has(name); count++) name = `${wanted}${count}`
    this.#declarations.set(name, '')
    // The API server sorts fields by name. Doing the same makes a CRD's module the same from any source.
    const fields = Object.entries(schema.properties ?? {}).toSorted(([a], [b]) => (a < b ? -1 : 1))
    const members = fields.flatMap(([field, each]) => {
      // The server fills in a default before it looks for required fields.
      const optional = !schema.required?.includes(field) || each.default !== undefined
      const defaultValue = each.default === undefined ? undefined : `\`${sortedJson(each.default)}\``
      return [
        ...docComment(each.description, { defaultValue }),
        `${propertyName(field)}${optional ? '?' : ''}: ${this.#typeOf(each, prefix + pascalCase(field))}`,
      ]
    })
    if (isOpen(schema)) members.push('[field: string]: unknown')
    this.#declarations.set(name, [`export interface ${name} {`, ...members.map((line) => `  ${line}`), '}'].join('\n'))
    return name
  }

  /** Each interface comes before those of its fields. */
  all(): string[] {
    return [...this.#declarations.values()]
  }

  #typeOf(schema: OpenApiSchema, name: string): string {
    const type = this.#nonNullType(schema, name)
    return schema.nullable && type !== 'unknown' ? `${type} | null` : type
  }

  #nonNullType(schema: OpenApiSchema, name: string): string {
    const values = (schema.enum ?? schema.allOf?.find((each) => each.enum)?.enum)?.filter((value) => value !== null)
    if (values?.length && values.every((value) => typeof value !== 'object')) {
      return [...new Set(values.map(literal))].join(' | ')
    }
    if (schema['x-kubernetes-int-or-string']) return 'number | string'
    if (schema.type === 'string' || schema.type === 'boolean') return schema.type
    if (schema.type === 'integer' || schema.type === 'number') return 'number'
    if (schema.type === 'array') {
      const item = this.#typeOf(schema.items ?? {}, `${name}Item`)
      return item.includes('|') ? `(${item})[]` : `${item}[]`
    }
    const object = schema['x-kubernetes-embedded-resource'] ? embedded(schema) : schema
    if (Object.keys(object.properties ?? {}).length > 0) return this.declare(object, name)
    if (schema.type !== 'object') return 'unknown'
    const entry = valuesOf(schema)
    return `{ [key: string]: ${entry ? this.#typeOf(entry, `${name}Value`) : isOpen(schema) ? 'unknown' : 'never'} }`
  }
}

function isOpen(schema: OpenApiSchema): boolean {
  return Boolean(schema['x-kubernetes-preserve-unknown-fields'] || schema.additionalProperties)
}

/** The server knows these fields of an embedded object, whatever the schema says. */
function embedded(schema: OpenApiSchema): OpenApiSchema {
  const text = { type: 'string' }
  return {
    ...schema,
    required: ['apiVersion', 'kind', ...(schema.required ?? [])],
    properties: { apiVersion: text, kind: text, ...schema.properties, metadata: anyObject },
  }
}
