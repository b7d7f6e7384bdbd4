import { fieldOf, type JsonObject } from '../../resource/json.ts'
import { type Kind, resourceName } from '../../resource/kind.ts'
import type { AnyObject } from '../../resource/object.ts'
import { matchesLabels, requirementsOf } from '../../resource/selector.ts'
import { groupVersions } from '../conversion/conversion.ts'
import { convert } from '../conversion/convert.ts'
import type { WebhookHost } from '../webhook.ts'
import type { Admission } from './admission.ts'
import type { AdmissionRequest } from './context.ts'

function withField(object: unknown, [step, ...rest]: readonly string[], value: unknown): unknown {
  return step === undefined ? value : { ...(object as object), [step]: withField(fieldOf(object, step), rest, value) }
}

/** The edit that a write to `scale` amounts to, or nothing if the validator would not be asked about that edit. */
export async function scaleAsEdit(
  request: AdmissionRequest,
  scaled: Kind,
  { kind, labels }: Admission,
  { client, webhooks }: WebhookHost,
  signal: AbortSignal,
): Promise<AdmissionRequest | undefined> {
  // A Scale leaves out a count of 0.
  const count = fieldOf(request.object.spec, 'replicas') ?? 0
  const { name, namespace } = request
  const stored = await client.find(scaled, { name, namespace }, { signal, urgent: true })
  if (!stored || !matchesLabels(requirementsOf(labels), stored.metadata.labels)) return undefined
  const steps = scaled.definition?.scale?.specReplicas.split('.').slice(1) ?? []
  if (steps.reduce<unknown>(fieldOf, stored) === count) return undefined

  const versions =
    scaled !== kind && groupVersions([], webhooks).find(({ storage }) => resourceName(storage) === resourceName(kind))
  const shown = (object: unknown): JsonObject & AnyObject =>
    (versions ? convert(versions, object as AnyObject, kind.apiVersion) : object) as JsonObject & AnyObject
  return { ...request, old: shown(stored), object: shown(withField(stored, steps, count)) }
}
