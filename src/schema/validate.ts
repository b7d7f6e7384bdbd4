/**
 * Finds stored objects that the schema does not describe, because they were written under another CRD.
 *
 * It is never stricter than the current CRD. Where Zod and the API server can disagree about
 * a value (named formats, text beyond ASCII, rounding, extra fields), the server's verdict stands.
 */
import type { core } from 'zod'
import { fieldOf, isJsonObject } from '../resource/json.ts'
import type { Kind } from '../resource/kind.ts'

const shown = 5

/** What is wrong with an object's spec, naming fields and never their values. Undefined if nothing is. */
export function validateSpec(kind: Kind, object: object): string | undefined {
  const spec = fieldOf(object, 'spec')
  const result = kind.definition?.spec.safeParse(spec, { reportInput: true })
  if (!result) return undefined
  const problems = result.success
    ? missingDefaults(result.data, spec).map(
        (path) =>
          `${pathText(path)}: the installed CRD lacks this field's default; apply install/crds.yml and restart the operator`,
      )
    : result.error.issues.filter(counts).map(({ path, message }) => `${pathText(path)}: ${message}`)
  if (problems.length === 0) return undefined
  return problems.slice(0, shown).join('; ') + (problems.length > shown ? `; and ${problems.length - shown} more` : '')
}

function counts(issue: core.$ZodIssue): boolean {
  const beyondAscii = typeof issue.input === 'string' && /[^ -~]/.test(issue.input)
  switch (issue.code) {
    case 'invalid_format':
      return !beyondAscii && ['regex', 'starts_with', 'ends_with', 'includes'].includes(issue.format)
    case 'too_big':
    case 'too_small':
      return !beyondAscii && issue.origin !== 'int'
    case 'not_multiple_of':
      return Number.isSafeInteger(issue.input)
    case 'invalid_union':
      return issue.inclusive !== false && issue.errors.every((issues) => issues.some(counts))
    case 'invalid_key':
      return issue.issues.some(counts)
    default:
      return issue.code !== 'unrecognized_keys'
  }
}

/** Handlers get the stored object, so a default that only Zod knows would reach them as `undefined`. */
function missingDefaults(parsed: unknown, stored: unknown): PropertyKey[][] {
  const paths: PropertyKey[][] = []
  // This runs in every reconcile, so it allocates little unless something is missing.
  const path: PropertyKey[] = []
  const visit = (value: unknown, old: unknown): void => {
    if (value === old) return
    if (old === undefined) paths.push([...path])
    else if (Array.isArray(value) && Array.isArray(old))
      for (let i = 0; i < value.length; i++) enter(i, value[i], old[i])
    else if (isJsonObject(value)) for (const key in value) enter(key, value[key], fieldOf(old, key))
  }
  const enter = (step: PropertyKey, value: unknown, old: unknown): void => {
    path.push(step)
    visit(value, old)
    path.pop()
  }
  visit(parsed, stored)
  return paths
}

function pathText(path: readonly PropertyKey[]): string {
  return path.reduce<string>((text, key) => text + (typeof key === 'number' ? `[${key}]` : `.${String(key)}`), 'spec')
}
