import { milliseconds } from '../../resource/duration.ts'
import { ConfigError } from '../../resource/errors.ts'
import type { Kind } from '../../resource/kind.ts'
import { isDnsLabel } from '../../resource/names.ts'
import type { External, ExternalOptions } from '../api/external.ts'
import type { NoServices, Uses } from '../../services/service.ts'
import type { DefinedExternal } from './calls.ts'
import { keepingExternals } from './middleware.ts'

/**
 * Declares a type of thing outside the cluster. List it in a controller's `owns` and keep each one with `apply`: it is
 * then recorded before it is created, polled for drift, pruned, and deleted with its parent.
 *
 * @example
 * ```ts
 * const Bucket = defineExternal({
 *   name: 'bucket',
 *   uses: { storage },
 *   async observe(name, { services }) {
 *     const bucket = await services.storage.find(name)
 *     return bucket && { mark: bucket.tag, spec: { versioned: bucket.versioned }, status: { url: bucket.url } }
 *   },
 *   create: (name, spec, { services, mark }) => services.storage.create(name, { ...spec, tag: mark }),
 *   update: (name, spec, { services, mark }) => services.storage.update(name, { ...spec, tag: mark }),
 *   delete: (name, { services }) => services.storage.delete(name),
 * })
 * ```
 */
export function defineExternal<
  const Name extends string,
  Spec extends object,
  Status = undefined,
  Used extends Uses = NoServices,
  Read extends Kind = never,
>(options: ExternalOptions<Name, Spec, Status, Used, Read>): External<Name, Spec, Status> {
  const { name, uses = {}, reads = [], pollInterval = '5m', rateLimit } = options
  const refuse = (problem: string): never => {
    throw new ConfigError(`Cannot define the external ${JSON.stringify(name)}: ${problem}.`)
  }
  if (!isDnsLabel(name)) refuse('its name must be up to 63 lower-case letters, digits and dashes')
  for (const call of ['observe', 'create', 'update', 'delete'] as const)
    if (typeof options[call] !== 'function') refuse(`it needs the function "${call}"`)
  if (milliseconds(pollInterval) === 0) refuse('pollInterval must be above zero, or left out')
  if (rateLimit && !(rateLimit.perSecond > 0)) refuse('rateLimit.perSecond must be above zero')
  const group = 'external.setpoint.dev'
  const defined: DefinedExternal = {
    name,
    uses,
    reads,
    keep: keepingExternals,
    // The engine calls the author's functions only with the specs that `apply` was given for this external.
    options: options as object as DefinedExternal['options'],
    pollInterval: milliseconds(pollInterval),
    reportedAs: {
      group,
      version: 'v1',
      apiVersion: `${group}/v1`,
      kind: name,
      plural: name,
      scope: 'Cluster',
      hasStatus: false,
    },
  }
  return defined as External as External<Name, Spec, Status>
}
