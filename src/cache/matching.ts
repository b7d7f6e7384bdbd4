import type { Selection } from '../client/api.ts'
import { fieldOf } from '../resource/json.ts'
import type { AnyObject } from '../resource/object.ts'
import { matchesLabels, requirementsOf } from '../resource/selector.ts'
import type { Indexer } from './object-store.ts'

/** A condition that an index can answer: the indexer files the object under one of these values. */
export interface Term {
  readonly indexer: Indexer
  readonly values: readonly string[]
}

interface FieldClause {
  readonly path: string
  readonly wanted: string
  readonly isNegated: boolean
}

export const byNamespace: Indexer = ({ metadata }) => [metadata.namespace ?? '']

const byLabels: Indexer = ({ metadata }) =>
  Object.entries(metadata.labels ?? {}).flatMap(([key, value]) => [key, `${key}=${value}`])

/** By path. A kind has only a few selectable fields. */
const fieldIndexers: Map<string, Indexer> = new Map()

/** Selectable fields are paths in the object. An unset one reads as its type's zero. */
function byField(path: string): Indexer {
  const indexer: Indexer =
    fieldIndexers.get(path) ??
    ((object) => {
      const value = path.split('.').reduce<unknown>(fieldOf, object)
      return value === undefined ? ['', 'false', '0'] : [typeof value === 'string' ? value : JSON.stringify(value)]
    })
  fieldIndexers.set(path, indexer)
  return indexer
}

function clausesOf(fields: string): FieldClause[] {
  return fields
    .split(/(?<!\\),/)
    .filter(Boolean)
    .map((clause) => {
      const [, path = '', operator, escaped = ''] = /^\s*([^=!\s]+)\s*(!=|==?)(.*)$/.exec(clause) ?? []
      return { path, wanted: escaped.replace(/\\(.)/g, '$1'), isNegated: operator === '!=' }
    })
}

/** Terms that every object in a selection meets. A negation gives none. */
export function termsOf({ namespace, labels, fields = '' }: Selection): Term[] {
  const terms: Term[] = namespace ? [{ indexer: byNamespace, values: [namespace] }] : []
  for (const { key, operator, values = [] } of requirementsOf(labels)) {
    if (operator === 'In') terms.push({ indexer: byLabels, values: values.map((value) => `${key}=${value}`) })
    if (operator === 'Exists') terms.push({ indexer: byLabels, values: [key] })
  }
  for (const { path, wanted, isNegated } of clausesOf(fields))
    if (!isNegated) terms.push({ indexer: byField(path), values: [wanted] })
  return terms
}

/** Tells locally whether the server would include an object in a selection. */
export function matcherOf({ namespace, labels, fields = '' }: Selection): (object: AnyObject) => boolean {
  const requirements = requirementsOf(labels)
  const clauses = clausesOf(fields)
  return (object) =>
    (!namespace || object.metadata.namespace === namespace) &&
    matchesLabels(requirements, object.metadata.labels) &&
    clauses.every(({ path, wanted, isNegated }) => byField(path)(object).includes(wanted) !== isNegated)
}
