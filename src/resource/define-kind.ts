import type { input, output, ZodType } from 'zod'
import type { StandardStatus } from './conditions.ts'
import { definitionProblems } from './definition.ts'
import { ConfigError } from './errors.ts'
import {
  apiVersionOf,
  expectsStatus,
  typeKey,
  type Kind,
  type KindDefinition,
  type Scope,
  type Stored,
} from './kind.ts'
import { isDnsLabel, isDnsSubdomain, pluralOf } from './names.ts'

/** The options of {@link defineKind}. */
export interface KindOptions<
  Name extends string,
  Spec extends ZodType,
  Status extends ZodType,
  S extends Scope,
  Group extends string = string,
> extends KindDefinition {
  /** A domain that you control, such as `example.com`. */
  readonly group: Group
  /** The API version, such as `v1` or `v1alpha1`. */
  readonly version: string
  /** The kind's name, in CamelCase, such as `Site`. */
  readonly kind: Name
  /** Default: the English plural of `kind`, in lower case. */
  readonly plural?: string
  /** Whether its objects live in a namespace. Default `Namespaced`. */
  readonly scope?: S
  /** The Zod schema of `spec`. */
  readonly spec: Spec
  /** The Zod schema of your own status fields. The standard ones, such as `conditions`, are added to it. */
  readonly status?: Status
}

/** `spec` is optional if its schema is. */
export type SpecField<T> = undefined extends T ? { spec?: T } : { spec: T }

/** The kind that {@link defineKind} returns. */
export type DefinedKind<
  Name extends string,
  Spec extends ZodType,
  Status extends ZodType,
  S extends Scope,
  Group extends string = string,
> = Kind<
  Stored<Name, S> & SpecField<output<Spec>> & { status?: Partial<output<Status>> & StandardStatus },
  SpecField<input<Spec>>,
  `${Name}.${Group}`
>

/**
 * Declares a custom kind. Its types, CRD and validation all come from the one schema.
 *
 * @example
 * ```ts
 * const Site = defineKind({
 *   group: 'example.com',
 *   version: 'v1',
 *   kind: 'Site',
 *   spec: z.object({ image: z.string(), replicas: z.int().min(0).default(1) }),
 *   status: z.object({ url: z.string() }),
 * })
 * ```
 */
export function defineKind<
  const Name extends string,
  Spec extends ZodType,
  Status extends ZodType = ZodType<object>,
  S extends Scope = 'Namespaced',
  const Group extends string = string,
>(options: KindOptions<Name, Spec, Status, S, Group>): DefinedKind<Name, Spec, Status, NoInfer<S>, Group> {
  const { group, version, kind, plural = pluralOf(kind), scope = 'Namespaced', ...definition } = options
  const refuse = (problem: string): never => {
    throw new ConfigError(`Cannot define kind ${JSON.stringify(kind)}: ${problem}.`)
  }
  if (!/^[A-Z][A-Za-z0-9]{0,58}$/.test(kind)) refuse('use up to 59 letters and digits, starting with a capital')
  if (!isDnsSubdomain(group) || !group.includes('.'))
    refuse(`group ${JSON.stringify(group)} must be a lower-case domain with a dot, such as "example.com"`)
  if (!isDnsLabel(version)) refuse(`version ${JSON.stringify(version)} must look like "v1" or "v1alpha1"`)
  if (!isDnsLabel(plural)) refuse(`plural ${JSON.stringify(plural)} must be lower-case letters, digits and dashes`)
  if (plural.length + group.length >= 253) refuse('its plural and group must together be under 253 characters')
  if (scope !== 'Namespaced' && scope !== 'Cluster') refuse('scope must be "Namespaced" or "Cluster"')
  for (const problem of definitionProblems(group, definition)) refuse(problem)
  const defined: Kind = {
    group,
    version,
    kind,
    plural,
    scope,
    apiVersion: apiVersionOf(options),
    hasStatus: true,
    definition,
  }
  // If an operator reports conditions on the kind, the CRD's default gives every object a status to wait on.
  expectsStatus.set(typeKey(defined), definition.status !== undefined)
  return defined as DefinedKind<Name, Spec, Status, S, Group>
}
