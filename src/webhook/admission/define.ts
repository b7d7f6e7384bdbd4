import { milliseconds } from '../../resource/duration.ts'
import { ConfigError } from '../../resource/errors.ts'
import type { Kind } from '../../resource/kind.ts'
import { isDnsLabel } from '../../resource/names.ts'
import { formatLabels, namespacesProblem } from '../../resource/selector.ts'
import type { NoServices, Uses } from '../../services/service.ts'
import type { Admission, AdmissionOptions, MutatorOptions, ValidatorOptions } from './admission.ts'
import type { Webhook, WebhookHost, WebhookServer } from '../webhook.ts'

/**
 * Declares a validating webhook: a check that the API server runs before it stores or deletes an object. List it in the
 * operator's `webhooks`.
 *
 * @example
 * ```ts
 * const pinnedImages = defineValidator(Site, {
 *   validate({ spec }) {
 *     if (spec.image.endsWith(':latest')) return deny('spec.image must name a fixed version.')
 *   },
 * })
 * ```
 */
export function defineValidator<
  K extends Kind,
  const Read extends readonly Kind[] = [],
  Used extends Uses = NoServices,
>(kind: K, options: ValidatorOptions<K, Read, Used>): Webhook {
  // The server calls the author's functions only with objects of this kind.
  return declare('validator', kind, options, options.validate as Admission['handle'])
}

/**
 * Declares a mutating webhook: a change that is made to an object before the API server validates and stores it. List
 * it in the operator's `webhooks`.
 *
 * @example
 * ```ts
 * const defaultHost = defineMutator(Site, {
 *   mutate(site) {
 *     site.spec.host ??= `${site.metadata.namespace}.example.com`
 *   },
 * })
 * ```
 */
export function defineMutator<K extends Kind, const Read extends readonly Kind[] = [], Used extends Uses = NoServices>(
  kind: K,
  options: MutatorOptions<K, Read, Used>,
): Webhook {
  return declare('mutator', kind, options, options.mutate as Admission['handle'])
}

function declare(
  type: Admission['type'],
  kind: Kind,
  options: AdmissionOptions,
  handle: Admission['handle'],
): Admission {
  const { name = kind.kind.toLowerCase(), timeout = '10s' } = options
  const refuse = (problem: string): never => {
    throw new ConfigError(`Cannot define ${type} ${JSON.stringify(name)} for ${kind.kind}: ${problem}.`)
  }
  const timeoutSeconds = milliseconds(timeout) / 1000
  if (typeof handle !== 'function') refuse(`it needs a ${type === 'mutator' ? 'mutate' : 'validate'} function`)
  if (!isDnsLabel(name)) refuse('its name must be up to 63 lower-case letters, digits and dashes')
  if (!Number.isInteger(timeoutSeconds) || timeoutSeconds < 1 || timeoutSeconds > 30)
    refuse('timeout must be whole seconds, from "1s" to "30s"')
  if (options.operations?.length === 0) refuse('operations must not be empty; leave it out for the default')
  const problem = namespacesProblem(options.namespaces)
  if (problem) refuse(problem)
  for (const labels of [options.labels, options.namespaceLabels]) formatLabels(labels)
  return { ...options, type, kind, name, timeoutSeconds, handle, serve }
}

export async function serve(host: WebhookHost): Promise<WebhookServer> {
  return (await import('../server/serve.ts')).serveWebhooks(host)
}
