import { ConfigError } from '../../resource/errors.ts'
import { resourceName, type Kind } from '../../resource/kind.ts'
import { schemaOf } from '../../schema/crd.ts'
import { serve } from '../admission/define.ts'
import type { Webhook } from '../webhook.ts'
import type { Conversion, ConversionOptions } from './conversion.ts'

/**
 * Declares how two versions of a kind convert. Conversions may form a chain.
 * A field that one version cannot hold is kept in an annotation, so an edit through that version does not lose it.
 * Objects are stored in the version at its upper end, unless another has `storage: true`.
 *
 * @example
 * ```ts
 * const names = { group: 'example.com', kind: 'Route' } as const
 * const RouteV1 = defineKind({ ...names, version: 'v1', spec: z.object({ domain: z.string() }) })
 * const RouteV2 = defineKind({ ...names, version: 'v2', spec: z.object({ host: z.string() }) })
 * const conversion = defineConversion(RouteV1, RouteV2, {
 *   up: ({ spec }) => ({ spec: { host: spec.domain } }),
 *   down: ({ spec }) => ({ spec: { domain: spec.host } }),
 * })
 * ```
 */
export function defineConversion<Lower extends Kind, Upper extends Kind>(
  lower: Lower,
  upper: Upper,
  options: ConversionOptions<Lower, Upper>,
): Webhook {
  const refuse = (problem: string): never => {
    throw new ConfigError(`Cannot convert ${lower.apiVersion} ${lower.kind} to ${upper.apiVersion}: ${problem}.`)
  }
  if (!lower.definition || !upper.definition) refuse('both must come from defineKind')
  if (resourceName(lower) !== resourceName(upper) || lower.kind !== upper.kind || lower.scope !== upper.scope)
    refuse('both must have the same group, kind, plural and scope')
  if (lower.version === upper.version) refuse('their versions must differ')
  const { up, down } = options as Pick<Conversion, 'up' | 'down'>
  if (typeof up !== 'function' || typeof down !== 'function') refuse('it needs the functions up and down')
  const schemas = new Map([lower, upper].map((kind) => [kind.apiVersion, schemaOf(kind)]))
  const conversion: Conversion = { type: 'conversion', kind: upper, lower, schemas, up, down, serve }
  return conversion
}
