/**
 * Applies a webhook's namespace selector and default match condition in the operator, for `--webhook-filter`.
 * OLM's configurations can hold neither, and a handler must not judge a request that it did not ask for.
 */
import { Namespace } from '../../kinds/core.ts'
import { equalJson, fieldOf, type JsonObject } from '../../resource/json.ts'
import { resourceName, type Kind } from '../../resource/kind.ts'
import { matchesLabels } from '../../resource/selector.ts'
import { NAMESPACE_NAME, namespaceRequirements } from '../configuration.ts'
import type { Review } from '../server/review.ts'
import type { WebhookHost } from '../webhook.ts'
import type { Admission } from './admission.ts'
import { isExact } from './bookkeeping.ts'
import type { AdmissionRequest } from './context.ts'

type Labels = Readonly<Record<string, string>> | undefined

/** The API server applies a namespace selector to namespaced objects and to Namespaces, and to nothing else. */
export function isSelectedByNamespace(kind: Kind): boolean {
  return kind.scope === 'Namespaced' || resourceName(kind) === resourceName(Namespace)
}

/** Whether the configuration in install/operator.yml would have kept this request from the webhook. */
export async function isFilteredOut(
  admission: Admission,
  host: WebhookHost,
  request: AdmissionRequest,
  review: Review,
  signal: AbortSignal,
): Promise<boolean> {
  return keepsContent(admission, request, review) || !(await isInNamespaces(admission, host, request, signal))
}

function keepsContent(
  { kind, subresources = [], matchConditions }: Admission,
  { operation, object, old }: AdmissionRequest,
  review: Review,
): boolean {
  if (matchConditions || !kind.definition || subresources.length > 0 || operation !== 'UPDATE' || !old) return false
  const contentOf = ({ spec, metadata }: JsonObject): JsonObject => ({
    spec,
    labels: fieldOf(metadata, 'labels'),
    annotations: fieldOf(metadata, 'annotations'),
  })
  return equalJson(contentOf(object), contentOf(old)) && isExact(review, contentOf(object))
}

async function isInNamespaces(
  admission: Admission,
  host: WebhookHost,
  { object, namespace, name }: AdmissionRequest,
  signal: AbortSignal,
): Promise<boolean> {
  if (!isSelectedByNamespace(admission.kind)) return true
  const requirements = namespaceRequirements(host, admission)
  // The name is judged first and needs no request, so a namespace that is left out never waits for the API server.
  const byName = requirements.filter(({ key }) => key === NAMESPACE_NAME)
  if (!matchesLabels(byName, { [NAMESPACE_NAME]: namespace ?? name })) return false
  const byLabel = requirements.filter(({ key }) => key !== NAMESPACE_NAME)
  if (byLabel.length === 0) return true
  const { metadata } = namespace
    ? await host.client.get(Namespace, { name: namespace }, { signal, urgent: true })
    : object
  return matchesLabels(byLabel, fieldOf(metadata, 'labels') as Labels)
}
