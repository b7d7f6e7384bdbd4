/**
 * Keeps CEL rules from refusing a write that leaves `spec` alone, such as one of finalizers, labels or status.
 *
 * The API server forgives a failing rule only if its value is unchanged and the rule does not use `oldSelf`. The value
 * of a kind's own rules is the whole object, which every write changes. So those, and transition rules on fields,
 * get a guard that is true when there is no change to check.
 */
import { hasCelType } from './cel.ts'
import { unchanged } from './markers.ts'
import { type CelRule, compact, mapProperties, type OpenApiSchema, rulesOf } from './open-api.ts'

const STRINGS_AND_COMMENTS = /"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\/\/.*/g

function codeOf(rule: string): string {
  return rule.replace(STRINGS_AND_COMMENTS, '')
}

function isTransition(rule: string): boolean {
  return /(?<![\w.])oldSelf\b/.test(codeOf(rule))
}

function guarded(guard: string, rule: string): string {
  // A comment at the end of the rule would swallow the bracket.
  return `(${guard}) || (${rule}${rule.includes('//') ? '\n' : ''})`
}

/** With no message the API server quotes the rule, and users should not be shown the guard. */
function guardedRule(guard: string, declared: CelRule): CelRule {
  const message = declared.message || `failed rule: ${declared.rule.trim()}`
  return { ...declared, rule: guarded(guard, declared.rule), message }
}

const IS_UPDATE = 'oldSelf.hasValue()'

/** @param paths - The fields that must be as they were. */
function guardOf(paths: readonly string[]): string {
  const same = paths.map(
    (path) => `(has(self.${path}) ? has(oldSelf.${path}) && self.${path} == oldSelf.${path} : !has(oldSelf.${path}))`,
  )
  return same.join(' && ') || 'true'
}

/**
 * A rule on the whole object, to be checked on creation and when `spec` changes.
 *
 * That takes one rule for updates and one for creation. A single rule would need `optionalOldSelf`, under which the old
 * object loses its schema, so that a `spec` with a date, a null or free-form data never equals its old self.
 */
export function onSpecChange(declared: CelRule, spec: OpenApiSchema): CelRule[] {
  const { rule } = declared
  // Of metadata, a rule sees only `name`, which never changes, and `generateName`.
  const paths = [
    ...(hasCelType(spec) ? ['spec'] : []),
    ...(/\bgenerateName\b/.test(codeOf(rule)) ? ['metadata.generateName'] : []),
  ]
  const onUpdate = guardedRule(guardOf(paths), declared)
  if (isTransition(rule)) return [onUpdate]
  const onCreate = { ...guardedRule(IS_UPDATE, declared), optionalOldSelf: true }
  return paths.length > 0 ? [onCreate, onUpdate] : [onCreate]
}

/** Guards the transition rules of a schema and its fields. Not those of items, where the cost would be multiplied. */
export function withQuietTransitions(schema: OpenApiSchema): OpenApiSchema {
  const needsGuard = ({ rule, optionalOldSelf }: CelRule): boolean =>
    isTransition(rule) && rule !== unchanged && !optionalOldSelf
  return compact({
    ...schema,
    properties: mapProperties(schema, withQuietTransitions),
    'x-kubernetes-validations': rulesOf(schema).map((each) => (needsGuard(each) ? guardedRule(unchanged, each) : each)),
  })
}

const GUARDS = [
  unchanged,
  IS_UPDATE,
  ...[[], ['spec'], ['metadata.generateName'], ['spec', 'metadata.generateName']].map(guardOf),
]

/** A rule without its guard. */
export function asDeclared(rule: string): string {
  const prefix = GUARDS.map((guard) => `(${guard}) || (`).find((each) => rule.startsWith(each))
  return prefix && rule.endsWith(')') ? rule.slice(prefix.length, -1).trim() : rule
}
