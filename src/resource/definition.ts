/**
 * Finds what is wrong with the options of `defineKind`: what the API server would refuse in the CRD, and paths that it
 * would accept and never find a value at.
 */
import { type PathStep, typesAt, UNTYPED } from './field-types.ts'
import type { Kind, KindDefinition, PrinterColumn, ValidationRule } from './kind.ts'
import { isDnsLabel, isDnsSubdomain, isLabelValue } from './names.ts'

const APPROVAL = 'api-approved.kubernetes.io'
const MOST_SELECTABLE_FIELDS = 8
const MOST_ANNOTATION_BYTES = 256 * 1024
const COLUMN_TYPES = ['string', 'integer', 'number', 'boolean', 'date']
const DOTTED_PATH = /^(\.[^.[\]\s]+)+$/
const JSON_PATH_STEP = /\.((?:\\.|[^.[\\])+)|\[(?:[^[\]]|\[[^\]]*\])*\]/g

type Problems = Generator<string, void>

const quote = (value: unknown): string => JSON.stringify(value)

export function* definitionProblems(group: string, definition: KindDefinition): Problems {
  const { spec, status, deprecated, name: { maxLength = 1 } = {} } = definition
  for (const [option, schema] of Object.entries(status ? { spec, status } : { spec }))
    if (!schema?._zod) yield `${option} must be a Zod schema, such as z.object({})`
  for (const option of ['shortNames', 'categories', 'columns', 'selectableFields', 'rules'] as const)
    if (!Array.isArray(definition[option] ?? [])) yield `${option} must be a list`
  for (const option of ['shortNames', 'categories'] as const)
    for (const name of definition[option] ?? [])
      if (!isDnsLabel(name))
        yield `${quote(name)} in ${option} must be up to 63 lower-case letters, digits and dashes, starting with a letter`
  if (deprecated !== undefined && !isWarning(deprecated))
    yield 'deprecated must be one line of up to 256 bytes of printable text'
  if (!Number.isInteger(maxLength) || maxLength < 1) yield 'name.maxLength must be a whole number above zero'
  yield* metadataProblems(group, definition)
  yield* selectableProblems(definition)
  yield* scaleProblems(definition)
  for (const column of definition.columns ?? []) yield* columnProblems(definition, column)
  for (const rule of definition.rules ?? []) {
    const problem = ruleProblem(rule)
    if (problem) yield problem
    const steps = rule.fieldPath ? fieldPathSteps(rule.fieldPath) : undefined
    if (steps && typesAt(definition, steps).length === 0)
      yield `the fieldPath ${rule.fieldPath} of a rule names no field. Start it with .spec or .status`
  }
}

function isWarning(text: string): boolean {
  return typeof text === 'string' && Buffer.byteLength(text) <= 256 && !/[\p{C}\p{Z}]/u.test(text.replaceAll(' ', ''))
}

function isQualifiedName(key: string): boolean {
  const [name = '', prefix, ...more] = key.split('/').reverse()
  return name !== '' && isLabelValue(name) && more.length === 0 && (prefix === undefined || isDnsSubdomain(prefix))
}

function* metadataProblems(group: string, { labels = {}, annotations = {} }: KindDefinition): Problems {
  for (const [key, value] of Object.entries(labels)) {
    if (!isQualifiedName(key)) yield `${quote(key)} in labels must be a key such as "example.com/team"`
    if (typeof value !== 'string' || !isLabelValue(value))
      yield `the label ${quote(key)} must be up to 63 letters, digits, "-", "_" and ".", with a letter or digit at each end`
  }
  for (const [key, value] of Object.entries(annotations)) {
    if (!isQualifiedName(key.toLowerCase()))
      yield `${quote(key)} in annotations must be a key such as "example.com/docs"`
    if (typeof value !== 'string') yield `the annotation ${quote(key)} must be a string`
  }
  if (Buffer.byteLength(Object.entries(annotations).flat().join('')) > MOST_ANNOTATION_BYTES)
    yield 'annotations must be at most 256 KiB in all'
  if (
    /(^|\.)(k8s|kubernetes)\.io$/.test(group) &&
    !/^(unapproved|[a-z][\w+.-]*:\/\/[^/\s]+)/.test(annotations[APPROVAL] ?? '')
  )
    yield (
      `the group ${group} belongs to the Kubernetes project. Use a domain of your own, or set ` +
      `annotations["${APPROVAL}"] to the URL of its API review or to a reason that starts with "unapproved"`
    )
}

function* selectableProblems(definition: KindDefinition): Problems {
  const { selectableFields: paths = [] } = definition
  if (paths.length > MOST_SELECTABLE_FIELDS) yield `selectableFields can list at most ${MOST_SELECTABLE_FIELDS} fields`
  for (const [index, path] of paths.entries()) {
    const what = `${quote(path)} in selectableFields`
    if (!DOTTED_PATH.test(path) || !/^\.(spec|status)\./.test(path))
      yield `${what} must be a path in spec or status that enters no list, such as ".spec.node"`
    if (paths.indexOf(path) !== index) yield `${what} is listed twice`
    const types = typesAt(definition, path.split('.').slice(1))
    if (types.length === 0) yield `${what} names no field of the schema`
    if (!['string', 'integer', 'boolean'].includes(types.join()))
      yield `${what} must name a string, an integer or a boolean`
  }
}

function* scaleProblems(definition: KindDefinition): Problems {
  if (!definition.scale) return
  for (const [option, within, type] of [
    ['specReplicas', ['spec'], 'integer'],
    ['statusReplicas', ['status'], 'integer'],
    ['selector', ['spec', 'status'], 'string'],
  ] as const) {
    const path = definition.scale[option]
    if (path === undefined && option === 'selector') continue
    const steps = path && DOTTED_PATH.test(path) ? path.split('.').slice(1) : []
    const fits = typesAt(definition, steps).some((each) => each === type || each === UNTYPED)
    if (!fits || !within.some((each) => each === steps[0]))
      yield `scale.${option} must name a field of type ${type} in ${within.join(' or ')}, and ${path} is none`
  }
}

function* columnProblems(definition: KindDefinition, { name, jsonPath, type, priority = 0 }: PrinterColumn): Problems {
  const what = `the column ${quote(name)}`
  if (!name) yield 'each column needs a name'
  if (type !== undefined && !COLUMN_TYPES.includes(type))
    yield `${what} must have one of the types ${COLUMN_TYPES.join(', ')}`
  if (!Number.isInteger(priority) || priority < 0 || priority >= 2 ** 31)
    yield `${what} must have a priority such as 0 or 1`
  if (!jsonPath?.startsWith('.')) yield `${what} has the path ${jsonPath}. Start it with a dot`
  if (/\.\.|\.\*/.test(jsonPath)) return
  if (jsonPath.replace(JSON_PATH_STEP, '') !== '') yield `${what} has the path ${jsonPath}, which is not valid JSONPath`
  const steps = columnSteps(jsonPath)
  const missing = steps.findIndex((_, index) => typesAt(definition, steps.slice(0, index + 1)).length === 0)
  if (missing >= 0)
    yield `${what} has the path ${jsonPath}, and the schema has no ${steps[missing] ? `field "${steps[missing]}"` : 'list'} there`
}

export function columnSteps(jsonPath: string): PathStep[] {
  return [...jsonPath.matchAll(JSON_PATH_STEP)].map(([, name]) => name?.replaceAll('\\', ''))
}

/** The names in a rule's `fieldPath`, or `undefined` if it is malformed. */
export function fieldPathSteps(fieldPath: string): string[] | undefined {
  const matches = [...fieldPath.matchAll(/\.([^.[\]\n]+)|\['((?:\\.|[^'\\\n])*)'\]/gy)]
  if (matches.map(([text]) => text).join('') !== fieldPath) return undefined
  return matches.map(([, name, quoted = '']) => name ?? quoted.replace(/\\(.)/g, '$1'))
}

/** What the API server refuses in a rule before it compiles the CEL. */
export function ruleProblem({ rule, message, messageExpression, fieldPath }: ValidationRule): string | undefined {
  if (!rule?.trim()) return 'a rule needs a CEL expression in "rule"'
  const what = `the rule ${quote(rule)}`
  if (message && !/^[^\n\r]+$/.test(message.trim())) return `${what} needs a message of one line that is not blank`
  if (!message && /[\n\r]/.test(rule.trim())) return `${what} has several lines, so it needs a message`
  if (messageExpression && !messageExpression.trim()) return `${what} has a blank messageExpression`
  if (fieldPath && !fieldPathSteps(fieldPath)) return `${what} needs a fieldPath such as .replicas or .limits['a.b']`
  return undefined
}

/** What is wrong with a field selector, if anything. Only a kind from `defineKind` says which fields it can select by. */
export function fieldSelectorProblem({ kind, scope, definition }: Kind, fields: string = ''): string | undefined {
  const selectable = [
    'metadata.name',
    ...(scope === 'Namespaced' ? ['metadata.namespace'] : []),
    ...(definition?.selectableFields ?? []).map((path) => path.slice(1)),
  ]
  for (const term of fields.match(/(?:\\.|[^,])+/g) ?? []) {
    const field = /^([^=!]+)(?:!=|==?)(?:\\[\\,=]|[^\\=])*$/.exec(term)?.[1]
    if (field === undefined) return `${quote(term)} in fields must look like "name=value" or "name!=value"`
    if (definition && !selectable.includes(field))
      return (
        `${kind} objects can be selected only by ${selectable.join(', ')}, and not by ${quote(field)}` +
        (/^(spec|status)\.\S+$/.test(field) ? `. Add ".${field}" to the selectableFields of its defineKind` : '')
      )
  }
  return undefined
}
