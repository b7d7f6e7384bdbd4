import type { ManifestObject } from '../../documents/read.ts'
import { ConfigError } from '../../resource/errors.ts'
import { fieldOf, isJsonObject } from '../../resource/json.ts'
import type { Kind } from '../../resource/kind.ts'
import { crdOf } from '../../schema/crd.ts'
import { type OpenApiSchema, propertyOf } from '../../schema/open-api.ts'
import { convertedKinds, parentKinds, type VerifyTarget } from '../target.ts'
import type { FieldAdvice } from '../verification.ts'
import { isImmutable, leastObject } from './values.ts'

/** A field of a kind's spec that can be set on its own. */
export interface SpecField extends FieldAdvice {
  /** Such as `Site.spec.ingress.host`. */
  readonly name: string
  /** From the object's root, beginning with `spec`. */
  readonly keys: readonly string[]
  /** The schema at each key. */
  readonly schemas: readonly OpenApiSchema[]
}

export function rootOf(kind: Kind): OpenApiSchema | undefined {
  return kind.definition && crdOf([kind]).spec.versions[0]?.schema.openAPIV3Schema
}

/** The leaves of a spec, without what is immutable or exempt. A list, a map, or a field with an example is one leaf. */
export function specFields({ verification: { fields = {} } }: VerifyTarget, kind: Kind): SpecField[] {
  const walk = (keys: readonly string[], schemas: readonly OpenApiSchema[], schema?: OpenApiSchema): SpecField[] => {
    const name = [kind.kind, ...keys].join('.')
    const advice = fields[name] ?? {}
    if (!schema || advice.exempt !== undefined || isImmutable(schema)) return []
    const below = advice.example === undefined ? Object.entries(schema.properties ?? {}) : []
    if (below.length === 0) return keys.length > 1 ? [{ ...advice, name, keys, schemas: [...schemas, schema] }] : []
    return below.flatMap(([key, each]) => walk([...keys, key], [...schemas, schema], each))
  }
  return walk(['spec'], [], propertyOf(rootOf(kind), 'spec'))
}

/** A misspelt exemption would otherwise pass for one that works. */
export function checkAdvice({ operator, verification: { fields = {} } }: VerifyTarget): void {
  for (const name of Object.keys(fields)) {
    const [kindName, ...keys] = name.split('.')
    const kinds = [...parentKinds(operator), ...convertedKinds(operator).flatMap(({ versions }) => versions)]
    const hasField = (kind: Kind): boolean =>
      kind.kind === kindName && !!keys.reduce((schema, key) => propertyOf(schema, key), rootOf(kind))
    if (keys[0] !== 'spec' || !kinds.some(hasField))
      throw new ConfigError(
        `"fields" names ${name}, which the operator's kinds lack. Write <Kind>.spec.<field>, and stop at a list or a map.`,
      )
  }
}

export function valueAt(object: unknown, keys: readonly string[]): unknown {
  return keys.reduce((value, key) => fieldOf(value, key), object)
}

/** A copy with the field set, inside whatever objects that takes. `undefined` removes it. */
export function withField(
  object: ManifestObject,
  { keys, schemas }: Pick<SpecField, 'keys' | 'schemas'>,
  value: unknown,
): ManifestObject {
  const set = (owner: object, depth: number): object => {
    const key = keys[depth] ?? ''
    const present = fieldOf(owner, key)
    if (depth === keys.length - 1) return { ...owner, [key]: value }
    if (!isJsonObject(present) && value === undefined) return owner
    return { ...owner, [key]: set(isJsonObject(present) ? present : leastObject(schemas[depth] ?? {}), depth + 1) }
  }
  return { ...object, ...set(object, 0) }
}
