/**
 * Finds the CEL rules that may refuse what was valid before. A new rule passes only where it visibly holds
 * for every old object, as the rules for a new variant of a union or a new optional field do.
 */
import { celSelector, celValue } from '../cel.ts'
import { type OpenApiSchema, rulesOf } from '../open-api.ts'
import { asDeclared } from '../ratcheting.ts'

const strings = /"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'/g

export function stricterRules(old: OpenApiSchema, next: OpenApiSchema): string[] {
  const known = rulesOf(old).flatMap(({ rule }) => clausesOf(asDeclared(rule)))
  const holds = (clause: string[]): boolean =>
    known.some((each) => each.every((term) => clause.includes(term))) ||
    clause.some((term) => alwaysTrue(term, old, next)) ||
    coversEnum(clause, old)
  return [...new Set(rulesOf(next).map(({ rule }) => asDeclared(rule)))]
    .filter((rule) => !clausesOf(rule).every(holds))
    .map((rule) => `has a new or changed rule: ${rule.trim().replace(/\s+/g, ' ')}`)
}

/** A rule as clauses that must all hold, each a list of terms of which one must. */
function clausesOf(rule: string): string[][] {
  const terms = termsOf(rule.replace(new RegExp(`(${strings.source})|\\s+`, 'g'), '$1'))
  const negated = terms.find((term) => term.startsWith('!(') && /^!\(_*\)$/.test(outline(term)))
  if (!negated) return [terms]
  return termsOf(negated.slice(2, -1)).map((part) => terms.map((term) => (term === negated ? `!(${part})` : term)))
}

function termsOf(expression: string): string[] {
  const top = outline(expression)
  if (top.includes('?')) return [expression]
  let start = 0
  return top.split('||').map(({ length }) => expression.slice(start, (start += length + 2) - 2))
}

/** The expression with its strings, and all that is inside brackets, blanked out. */
function outline(expression: string): string {
  let depth = 0
  return expression
    .replace(strings, (text) => '_'.repeat(text.length))
    .replace(/./gs, (char) => {
      if (')]}'.includes(char)) depth--
      const shown = depth === 0 ? char : '_'
      if ('([{'.includes(char)) depth++
      return shown
    })
}

function alwaysTrue(term: string, old: OpenApiSchema, next: OpenApiSchema): boolean {
  const isNew = (path: string | undefined): boolean =>
    path !== undefined && fieldAt(old, path) === 'absent' && !hasDefault(fieldAt(next, path))
  if (isNew(/^!has\(self([\w.]+)\)$/.exec(term)?.[1])) return true
  const [, left, last, right] = /^\(((?:has\(self[\w.]+\)&&)*has\(self([\w.]+)\))\)==\((.*)\)$/.exec(term) ?? []
  if (left?.replaceAll('(self', '(oldSelf') === right && isNew(last)) return true
  const present = /^has\(self(\.\w+)\)$/.exec(term)?.[1]
  const always = Object.entries(old.properties ?? {}).filter(([name]) => old.required?.includes(name))
  if (present && always.some(([name, each]) => !each.nullable && celSelector(name, each) === present)) return true
  const [, path, value] = /^!\(self(\.\w+)==("[^"\\]*"|-?\d+|true|false)\)$/.exec(term) ?? []
  const tag = path && fieldAt(old, path)
  return typeof tag === 'object' && tag.enum?.every((each) => celValue(each) !== value) === true
}

function coversEnum(clause: string[], old: OpenApiSchema): boolean {
  return Object.entries(old.properties ?? {}).some(
    ([name, field]) =>
      (old.required?.includes(name) || hasDefault(field)) &&
      field.enum?.every((value) => clause.includes(`self${celSelector(name, field)}==${celValue(value)}`)),
  )
}

function hasDefault(field: OpenApiSchema | string): boolean {
  return typeof field === 'object' && field.default !== undefined
}

function fieldAt(schema: OpenApiSchema, path: string): OpenApiSchema | 'absent' | 'unknown' {
  const [, step, rest = ''] = /^(\.\w+)(.*)$/.exec(path) ?? []
  if (step === undefined) return schema
  const [, field] =
    Object.entries(schema.properties ?? {}).find(
      ([name]) => `.${name}` === step || celSelector(name, { type: 'string' }) === step,
    ) ?? []
  if (field) return fieldAt(field, rest)
  return schema['x-kubernetes-preserve-unknown-fields'] || schema.additionalProperties ? 'unknown' : 'absent'
}
