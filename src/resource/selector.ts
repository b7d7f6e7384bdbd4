/** Label and namespace selectors. One that is malformed is refused, because skipping the bad part would select more. */
import { ConfigError } from './errors.ts'
import { fieldOf } from './json.ts'
import { isLabelValue, isNamespaceName } from './names.ts'

/** One clause of a label selector. */
export interface LabelRequirement {
  readonly key: string
  /** `In`, `NotIn`, `Exists` or `DoesNotExist`. */
  readonly operator: string
  readonly values?: readonly string[]
}

/** A label selector as Kubernetes objects hold it. */
export interface LabelSelector {
  readonly matchLabels?: Readonly<Record<string, string>>
  readonly matchExpressions?: readonly LabelRequirement[]
}

/** Labels that must all match, such as `{ app: 'web' }`, or a full selector. */
export type Labels = Readonly<Record<string, string>> | LabelSelector

function refuse(problem: string): never {
  throw new ConfigError(`Cannot select labels: ${problem}.`)
}

/** Names a value's type and never its content, which may come from a Secret. */
function typeOf(value: unknown): string {
  if (value === undefined || value === null) return String(value)
  return `of type ${typeof value === 'object' ? Object.prototype.toString.call(value).slice(8, -1) : typeof value}`
}

function entriesOf(map: unknown, what: string): [string, unknown][] {
  // A Map or a Promise has no entries, and would select everything.
  if (typeOf(map) !== 'of type Object') refuse(`${what} is ${typeOf(map)}. Give an object such as { app: "web" }`)
  return Object.entries(map as object)
}

function equality([key, value]: [string, unknown]): LabelRequirement {
  if (typeof value !== 'string')
    refuse(`the value of "${key}" is ${typeOf(value)}. Give a string, or use the operator Exists to allow any value`)
  return { key, operator: 'In', values: [value] }
}

function checked(requirement: LabelRequirement): LabelRequirement {
  const [key, operator] = [fieldOf(requirement, 'key'), fieldOf(requirement, 'operator')]
  const values = fieldOf(requirement, 'values') ?? []
  if (typeof key !== 'string') refuse(`the key of an expression is ${typeOf(key)}. Give a label's name`)
  if (!Array.isArray(values)) refuse(`the values of "${key}" are ${typeOf(values)}. Give a list of strings`)
  for (const value of values) equality([key, value])
  const operators = values.length > 0 ? ['In', 'NotIn'] : ['Exists', 'DoesNotExist']
  if (!operators.some((each) => each === operator))
    throw new ConfigError(
      `Cannot select label "${key}" with ${JSON.stringify(operator)}: use In or NotIn with values, or Exists or DoesNotExist with none.`,
    )
  return requirement
}

/** Throws a `ConfigError` for anything but a map of strings or a well-formed selector. */
export function requirementsOf(labels: Labels = {}): LabelRequirement[] {
  const entries = entriesOf(labels, 'the selector')
  const isClause = ([key, value]: [string, unknown]): boolean =>
    (key === 'matchLabels' || key === 'matchExpressions') && typeof value !== 'string'
  if (!entries.some(isClause)) return entries.map(equality)
  const stray = entries.find((entry) => !isClause(entry))
  if (stray) refuse(`"${stray[0]}" is beside matchLabels or matchExpressions. Move it into matchLabels`)
  const { matchLabels, matchExpressions } = labels as LabelSelector
  const expressions: readonly LabelRequirement[] = matchExpressions ?? []
  if (typeOf(expressions) !== 'of type Array') refuse(`matchExpressions is ${typeOf(expressions)}. Give a list`)
  const requirements = [
    ...entriesOf(matchLabels ?? {}, 'matchLabels').map(equality),
    ...Array.from(expressions, checked),
  ]
  const missing = entries.find(([, value]) => value == null)
  if (missing && requirements.length === 0)
    refuse(`${missing[0]} is ${typeOf(missing[1])}, which would select everything. Give {} if you mean that`)
  return requirements
}

/** What is wrong with an option that lists namespaces, if anything. */
export function namespacesProblem(namespaces: unknown): string | undefined {
  if (namespaces === undefined) return undefined
  if (!Array.isArray(namespaces)) return `namespaces is ${typeOf(namespaces)}. Give a list of names`
  if (namespaces.length === 0) return 'namespaces must not be empty; leave it out for the default'
  for (const name of namespaces)
    if (typeof name !== 'string' || !isNamespaceName(name))
      return `namespaces holds ${JSON.stringify(name)}, but a namespace is up to 63 lower-case letters, digits and dashes`
  return undefined
}

export function matchesLabels(
  requirements: readonly LabelRequirement[],
  labels: Readonly<Record<string, string>> | undefined,
): boolean {
  return requirements.every(({ key, operator, values = [] }) => {
    const value = fieldOf(labels, key)
    if (operator === 'Exists' || operator === 'DoesNotExist') return (value !== undefined) === (operator === 'Exists')
    return values.some((each) => each === value) === (operator === 'In')
  })
}

/** Refuses anything that would change the meaning of the selector's text. */
export function formatRequirement({ key, operator, values = [] }: LabelRequirement): string {
  const bad = /^[\w./-]+$/.test(key) ? values.find((value) => !isLabelValue(value)) : key
  if (bad !== undefined)
    throw new ConfigError(
      `Cannot select labels by ${JSON.stringify(bad)}: use up to 63 letters, digits, "-", "_" and ".".`,
    )
  if (operator === 'Exists') return key
  if (operator === 'DoesNotExist') return `!${key}`
  if (values.length === 1) return `${key}${operator === 'In' ? '=' : '!='}${values[0]}`
  return `${key} ${operator.toLowerCase()} (${values.toSorted().join(',')})`
}

/** Reads a selector as `kubectl -l` takes it, such as `team=a,tier in (web,db),!legacy`. */
export function parseLabels(text: string): LabelSelector {
  const matchExpressions = text.split(/,(?![^(]*\))/).map((clause): LabelRequirement => {
    const [, not, key = '', sign, value = '', word, list = ''] =
      /^\s*(!?)\s*([\w./-]+)(?:\s*(==?|!=)\s*([\w.-]*)|\s+(in|notin)\s*\(([\w.\s,-]+)\))?\s*$/.exec(clause) ?? []
    if (!key || (not && (sign || word)))
      refuse(`${JSON.stringify(clause)} is not a requirement such as team=a, team!=a, team in (a,b), team or !team`)
    if (!sign && !word) return { key, operator: not ? 'DoesNotExist' : 'Exists' }
    const values = sign ? [value] : list.split(',').map((each) => each.trim())
    return { key, operator: sign === '!=' || word === 'notin' ? 'NotIn' : 'In', values }
  })
  formatLabels({ matchExpressions })
  return { matchExpressions }
}

/** The `labelSelector` query parameter. Equal selectors give equal text. */
export function formatLabels(labels?: Labels): string {
  return requirementsOf(labels).map(formatRequirement).sort().join(',')
}
