import type { Selection } from '../client/api.ts'
import { fieldOf } from '../resource/json.ts'
import type { AnyObject } from '../resource/object.ts'
import { matchesLabels, requirementsOf } from '../resource/selector.ts'

/** Selectable fields are paths in the object. An unset one reads as its type's zero. */
function matchesField(clause: string, object: AnyObject): boolean {
  const [, path = '', operator, escaped = ''] = /^\s*([^=!\s]+)\s*(!=|==?)(.*)$/.exec(clause) ?? []
  const wanted = escaped.replace(/\\(.)/g, '$1')
  const value = path.split('.').reduce<unknown>(fieldOf, object)
  const equal =
    value === undefined ? ['', 'false', '0'].includes(wanted) : value === wanted || JSON.stringify(value) === wanted
  return equal !== (operator === '!=')
}

/** Tells locally whether the server would include an object in a selection. */
export function matcherOf({ namespace, labels, fields = '' }: Selection): (object: AnyObject) => boolean {
  const requirements = requirementsOf(labels)
  const clauses = fields.split(/(?<!\\),/).filter(Boolean)
  return (object) =>
    (!namespace || object.metadata.namespace === namespace) &&
    matchesLabels(requirements, object.metadata.labels) &&
    clauses.every((clause) => matchesField(clause, object))
}
