/**
 * What a CRD can say and Zod cannot. A marker rides on a schema as a check that does nothing,
 * because Zod keeps checks through every method, and metadata only through some.
 */
import { int, looseObject, string, union } from 'zod'
import type { core, output, ZodInt, ZodString, ZodType, ZodUnion } from 'zod'
import { ruleProblem } from '../resource/definition.ts'
import { ConfigError } from '../resource/errors.ts'
import type { ValidationRule } from '../resource/kind.ts'
import type { OpenApiSchema } from './open-api.ts'

/** The definition of a marker's check. */
export interface MarkerDef {
  readonly check: 'setpoint'
  readonly adds: OpenApiSchema
}

export const unchanged = 'self == oldSelf'

function mark<S extends ZodType>(schema: S, adds: OpenApiSchema): S {
  const def: MarkerDef = { check: 'setpoint', adds }
  const marker: core.$ZodCheck<unknown> = { _zod: { def, check: () => undefined, onattach: [] } }
  return schema.check(marker)
}

/**
 * Adds a CEL rule, which the API server checks when the value is new or changes. `self` is the value of the schema.
 *
 * @example
 * ```ts
 * withRule(z.object({ min: z.int(), max: z.int() }), {
 *   rule: 'self.min <= self.max',
 *   message: 'min is above max',
 * })
 * ```
 */
export function withRule<S extends ZodType>(schema: S, rule: ValidationRule): S {
  const problem = ruleProblem(rule)
  if (problem) throw new ConfigError(`Cannot add a rule: ${problem}.`)
  return mark(schema, { 'x-kubernetes-validations': [{ ...rule }] })
}

/**
 * Makes the API server refuse to change, add or remove the field once the object exists.
 *
 * @example
 * ```ts
 * const spec = z.object({ storageClass: immutable(z.string()) })
 * ```
 */
export function immutable<S extends ZodType>(schema: S): S {
  return withRule(schema, { rule: unchanged, message: 'is immutable' })
}

/**
 * Makes a list's items unique by the given fields. Server-side apply then merges it item by item.
 *
 * @example
 * ```ts
 * const ports = listMap(z.array(z.object({ name: z.string(), port: z.int() })), 'name')
 * ```
 */
export function listMap<S extends ZodType<readonly object[] | null | undefined>>(
  list: S,
  ...keys: [keyof NonNullable<output<S>>[number] & string, ...(keyof NonNullable<output<S>>[number] & string)[]]
): S {
  return mark(list, { 'x-kubernetes-list-type': 'map', 'x-kubernetes-list-map-keys': keys })
}

/**
 * Makes a list's strings or numbers unique. Server-side apply then merges it item by item.
 *
 * @example
 * ```ts
 * const spec = z.object({ hosts: listSet(z.array(z.string())) })
 * ```
 */
export function listSet<S extends ZodType<readonly (string | number | boolean)[] | null | undefined>>(list: S): S {
  return mark(list, { 'x-kubernetes-list-type': 'set' })
}

/**
 * Makes server-side apply replace an object or a record whole, as it does a plain list.
 *
 * @example
 * ```ts
 * const spec = z.object({ secretRef: atomic(z.object({ name: z.string(), key: z.string() })) })
 * ```
 */
export function atomic<S extends ZodType<object | null | undefined>>(schema: S): S {
  return mark(schema, { 'x-kubernetes-map-type': 'atomic' })
}

/**
 * The schema of a value that is an integer or a string, such as a port's number or name.
 *
 * @example
 * ```ts
 * const spec = z.object({ targetPort: intOrString().default('http') })
 * ```
 */
export function intOrString(): ZodUnion<readonly [ZodInt, ZodString]> {
  return union([int(), string()])
}

/**
 * The schema of a Kubernetes quantity, such as `2`, `500m` or `1Gi`. {@link parseQuantity} gives its number.
 *
 * @example
 * ```ts
 * const spec = z.object({ storage: quantity().default('1Gi') })
 * ```
 */
export function quantity(): ZodUnion<readonly [ZodInt, ZodString]> {
  return union([int(), string().regex(/^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$/)])
}

/**
 * The schema of an object that is stored whole and typed as `T`, for passing on to a child. Nothing checks its content.
 *
 * @example
 * ```ts
 * const spec = z.object({ sidecar: opaque<Container>().optional() })
 * ```
 */
export function opaque<T extends object>(): ZodType<T, T> {
  return looseObject({}) as ZodType as ZodType<T, T>
}
