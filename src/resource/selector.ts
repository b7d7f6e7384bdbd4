import { ConfigError } from './errors.ts'
import { fieldOf } from './json.ts'
import { isLabelValue } from './names.ts'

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

export function requirementsOf(labels: Labels = {}): LabelRequirement[] {
  const isSelector = Object.values(labels).some((value) => typeof value !== 'string')
  const { matchLabels = {}, matchExpressions = [] } = (isSelector ? labels : { matchLabels: labels }) as LabelSelector
  const equalities = Object.entries(matchLabels).map(([key, value]) => ({ key, operator: 'In', values: [value] }))
  return [...equalities, ...matchExpressions]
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
  if ((operator !== 'In' && operator !== 'NotIn') || values.length === 0)
    throw new ConfigError(
      `Cannot select label "${key}" with ${JSON.stringify(operator)}: use In or NotIn with values, Exists or DoesNotExist.`,
    )
  if (values.length === 1) return `${key}${operator === 'In' ? '=' : '!='}${values[0]}`
  return `${key} ${operator.toLowerCase()} (${values.toSorted().join(',')})`
}

/** The `labelSelector` query parameter. Equal selectors give equal text. */
export function formatLabels(labels?: Labels): string {
  return requirementsOf(labels).map(formatRequirement).sort().join(',')
}
