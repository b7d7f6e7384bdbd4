/** Turns Kubernetes' OpenAPI into Zod source. It takes structure only, and fails on a keyword that it does not know. */
import { join } from 'node:path'
import { format, resolveConfig } from 'prettier'
import { corrections, documents, exported } from './selection.js'

export const target = join(import.meta.dirname, '../../src/schema/kubernetes/generated.ts')

const SCALARS = { IntOrString: 'intOrString', Quantity: 'quantity', Time: 'timestampOrNull' }
const SHORTHANDS = {
  'array(text)': 'texts',
  'record(string(), text)': 'textMap',
  'record(string(), quantity)': 'quantityMap',
}
const KNOWN_KEYWORDS =
  /^(\$ref|allOf|type|format|enum|default|required|properties|additionalProperties|items|maxItems|description|x-kubernetes-(list-type|list-map-keys|map-type|patch-.*|unions))$/

/** The server's minor version, and its types by their full names. */
export async function readOpenApi(cluster) {
  const get = async (path) => JSON.parse(await cluster.kubectl(['get', '--raw', path]))
  const { major, minor } = await get('/version')
  const all = await Promise.all(documents.map((path) => get(`/openapi/v3/${path}`)))
  return { version: `${major}.${minor}`, types: Object.assign({}, ...all.map(({ components }) => components.schemas)) }
}

const shortName = (id) => id.split('.').at(-1)
const quoted = (words) => words.map((each) => JSON.stringify(each))

/** `HTTPGetAction` becomes `httpGetAction`. */
function variableOf(name) {
  return name.replace(/^[A-Z]+?(?=[A-Z][a-z])|^[A-Z]/, (start) => start.toLowerCase())
}

function moduleOf(id) {
  const [group, version, name] = id.split('.').slice(-3)
  if (group === 'meta') return `@kubernetes-models/apimachinery/apis/meta/${version}/${name}`
  return `kubernetes-models/${group === 'core' ? '' : `${group}/`}${version}/${name}`
}

export async function renderSchemas({ version, types }) {
  /** By full name. A type comes after those that it uses. */
  const declarations = new Map()

  function declare(id) {
    const name = shortName(id)
    if (SCALARS[name]) return SCALARS[name]
    const variable = variableOf(name)
    if (declarations.has(id)) return variable
    const type = structuredClone(types[id])
    corrections[name]?.(type)
    const head = exported.includes(name)
      ? `/** Kubernetes' \`${name}\`. */\nexport const ${variable}: KubernetesSchema<I${name}>`
      : `const ${variable}`
    declarations.set(id, `${head} = /* @__PURE__ */ ${expressionOf(type, name)}`)
    return variable
  }

  function structOf({ properties = {}, required = [], 'x-kubernetes-map-type': mapType }, path) {
    const fields = Object.entries(properties).map(([name, field]) => {
      const isRequired = required.includes(name)
      const expression = expressionOf(field, `${path}.${name}`, !isRequired)
      // Go's zero values are published as the defaults of required fields and of structs. The server fills in neither.
      const hasDefault = !isRequired && field.default !== undefined && typeof field.default !== 'object'
      if (hasDefault) return `${name}: ${expression}.default(${JSON.stringify(field.default)})`
      return name === expression ? name : `${name}: ${expression}`
    })
    const parts = [`() => ({ ${fields.join(', ')} })`, ...quoted(required)]
    return `${mapType === 'atomic' ? 'atomicStruct' : 'struct'}(${parts.join(', ')})`
  }

  function listOf(schema, path) {
    if (schema.maxItems === 0) return 'emptyList'
    const item = expressionOf(schema.items, path)
    const listType = schema['x-kubernetes-list-type']
    if (listType === 'map') return `keyed(${item}, ${quoted(schema['x-kubernetes-list-map-keys']).join(', ')})`
    return listType === 'set' ? `setOf(${item})` : `array(${item})`
  }

  function expressionOf(schema, path, isOptional = false) {
    const unknown = Object.keys(schema).find((keyword) => !KNOWN_KEYWORDS.test(keyword))
    if (unknown) throw new Error(`${path} has the keyword ${unknown}. Teach scripts/schemas/render.js to translate it.`)
    const reference = (schema.allOf?.[0] ?? schema).$ref
    if (reference) return declare(reference.split('/').at(-1))
    if (schema.enum) return `${isOptional ? 'wordOrEmpty' : 'word'}('${schema.enum.filter(Boolean).join(' ')}')`
    if (schema.type === 'string' && !schema.format) return 'text'
    if (schema.type === 'boolean') return 'flag'
    if (schema.type === 'integer') return schema.format
    if (schema.type === 'array') return shortened(listOf(schema, path))
    if (schema.type !== 'object') throw new Error(`${path} has a type that scripts/schemas/render.js cannot translate.`)
    if (!schema.additionalProperties) return structOf(schema, path)
    const map = shortened(`record(string(), ${expressionOf(schema.additionalProperties, path)})`)
    return schema['x-kubernetes-map-type'] === 'atomic' ? `atomic(${map})` : map
  }

  const ids = exported.map((name) => Object.keys(types).find((id) => shortName(id) === name))
  for (const id of ids) declare(id)
  const body = [...declarations.values()].join('\n\n')
  const used = (names) => names.split(' ').filter((name) => new RegExp(`\\b${name}\\b(?!:)`).test(body))
  const fields =
    'atomicStruct emptyList flag int32 int64 intOrString keyed quantity quantityMap setOf struct text textMap texts timestampOrNull word wordOrEmpty'
  const source = [
    `// Generated by \`npm run schemas\` from the OpenAPI of Kubernetes ${version}. Do not edit.`,
    ...ids.map((id) => `import type { I${shortName(id)} } from '${moduleOf(id)}'`).toSorted(),
    `import { ${used('array record string').join(', ')} } from 'zod'`,
    "import { atomic } from '../markers.ts'",
    `import { type KubernetesSchema, ${used(fields).join(', ')} } from './fields.ts'`,
    '',
    body,
  ]
  return format(source.join('\n'), { ...(await resolveConfig(target)), filepath: target })
}

function shortened(expression) {
  return SHORTHANDS[expression] ?? expression
}
