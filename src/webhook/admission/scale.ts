/**
 * Has a validator review `kubectl scale` and autoscalers, which would otherwise set any count that it refuses in an edit.
 *
 * Such a request holds a `Scale` and not the object, so selectors and conditions cannot be applied to it. It therefore
 * gets a webhook of its own, which reads the object and presents the request as an edit of its replica count.
 */
import type { Client } from '../../client/api.ts'
import { fieldOf, type JsonObject } from '../../resource/json.ts'
import type { AnyObject } from '../../resource/object.ts'
import { matchesLabels, requirementsOf } from '../../resource/selector.ts'
import type { Admission } from './admission.ts'
import type { AdmissionRequest } from './context.ts'

/** The further webhook that a validator needs, if any. Only the API server can evaluate an author's own conditions. */
export function scaleReviewOf(admission: Admission): Admission[] {
  const { type, kind, name, operations = ['UPDATE'], matchConditions = {} } = admission
  const scalePath = kind.definition?.scale?.specReplicas
  const isWanted = type === 'validator' && operations.includes('UPDATE') && Object.keys(matchConditions).length === 0
  // An author's names have no dot, so this one is free.
  return scalePath && isWanted
    ? [{ ...admission, name: `scale.${name}`, scalePath, operations: ['UPDATE'], matchConditions: {} }]
    : []
}

function withField(object: unknown, [step, ...rest]: readonly string[], value: unknown): unknown {
  return step === undefined ? value : { ...(object as object), [step]: withField(fieldOf(object, step), rest, value) }
}

/** The edit that a write to `scale` amounts to, or nothing if the validator would not be asked about that edit. */
export async function asEdit(
  request: AdmissionRequest,
  { kind, labels, scalePath = '' }: Admission,
  client: Client,
  signal: AbortSignal,
): Promise<AdmissionRequest | undefined> {
  // A Scale leaves out a count of 0.
  const count = fieldOf(request.object.spec, 'replicas') ?? 0
  const { name, namespace } = request
  const found = await client.find(kind, { name, namespace }, { signal, urgent: true })
  const old = found as (JsonObject & AnyObject) | undefined
  if (!old || !matchesLabels(requirementsOf(labels), old.metadata.labels)) return undefined
  const steps = scalePath.split('.').slice(1)
  if (steps.reduce<unknown>(fieldOf, old) === count) return undefined
  return { ...request, old, object: withField(old, steps, count) as JsonObject }
}
