/** Looks fields up in a kind's Zod schemas, so that an operator can check its declarations without bundling the CRD generator. */
import type { core } from 'zod'
import { fieldOf } from './json.ts'
import type { KindDefinition } from './kind.ts'

/** A step into a field, or with `undefined` into a list's items. */
export type PathStep = string | undefined

/** What a path has in it when it leads into data that no schema describes. */
export const UNTYPED: string = 'untyped'

const CONDITION = ['type', 'status', 'reason', 'message', 'lastTransitionTime', 'observedGeneration']

/** The JSON types that a field of an object can have. There are none if the kind has no such field. */
export function typesAt({ spec, status }: KindDefinition, [first, ...rest]: readonly PathStep[]): string[] {
  if (first === 'metadata') return [UNTYPED]
  if (first === 'apiVersion' || first === 'kind') return rest.length === 0 ? ['string'] : []
  if (first === 'spec') return [...new Set(typesIn(spec, rest))]
  if (first !== 'status') return []
  if (rest.length === 0) return ['object']
  if (rest[0] === 'observedGeneration') return rest.length === 1 ? ['integer'] : []
  if (rest[0] === 'conditions') return CONDITION.includes(rest[2] ?? 'type') && rest[1] === undefined ? [UNTYPED] : []
  if (rest[0] === 'operatorStates') return [UNTYPED]
  return status ? [...new Set(typesIn(status, rest))] : []
}

function typesIn(source: core.$ZodType, path: readonly PathStep[]): string[] {
  const { def } = (source as core.$ZodTypes)._zod
  if ('innerType' in def) return typesIn(def.innerType, path)
  if (def.type === 'lazy') return typesIn(def.getter(), path)
  if (def.type === 'union') return def.options.flatMap((option) => typesIn(option, path))
  if (def.type === 'intersection') return [def.left, def.right].flatMap((side) => typesIn(side, path))
  if (def.type === 'unknown' || def.type === 'any') return [UNTYPED]
  if (path.length === 0) return ownTypes(source)
  const [step, ...rest] = path
  if (step === undefined && def.type === 'array') return typesIn(def.element, rest)
  if (def.type === 'record') {
    const isKey = step === undefined || (def.keyType._zod.values?.has(step) ?? true)
    return isKey ? typesIn(def.valueType, rest) : []
  }
  if (def.type !== 'object') return []
  // JSONPath can also name a field in brackets, or all of them.
  if (step === undefined) return [UNTYPED]
  const field = Object.hasOwn(def.shape, step) ? def.shape[step] : def.catchall
  return field ? typesIn(field, rest) : []
}

function ownTypes({ _zod: { def, values } }: core.$ZodType): string[] {
  if (['null', 'undefined', 'never'].includes(def.type)) return []
  if (values)
    return [...values]
      .filter((value) => value != null)
      .map((value) => (Number.isInteger(value) ? 'integer' : typeof value))
  if (def.type === 'template_literal') return ['string']
  const formats = [def, ...(def.checks ?? []).map((check) => check._zod.def)].map((each) => fieldOf(each, 'format'))
  return def.type === 'number' && formats.some((format) => String(format).includes('int')) ? ['integer'] : [def.type]
}
