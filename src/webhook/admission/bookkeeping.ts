/**
 * Recognises the updates that no validator or mutator is asked about, since refusing one would leave an object stuck.
 *
 * Anyone may remove finalizers and owner references, as every controller and the garbage collector must. The operator
 * itself may also add them, write its status, and change its own labels and annotations. An update that changes
 * anything else as well is reviewed in full.
 */
import { SelfSubjectReview } from '../../kinds/access.ts'
import { equalJson, fieldOf, type JsonObject, omit } from '../../resource/json.ts'
import type { AdmissionRequest } from './context.ts'
import type { Review } from '../server/review.ts'
import type { WebhookHost } from '../webhook.ts'

type BookkeepingCheck = (request: AdmissionRequest, review: Review, signal: AbortSignal) => Promise<boolean>

/** The fields of metadata that the API server keeps, and the two lists that are judged apart. */
const NOT_CONTENT = ['managedFields', 'resourceVersion', 'generation', 'finalizers', 'ownerReferences']

export function bookkeepingCheck({ client, operator }: Pick<WebhookHost, 'client' | 'operator'>): BookkeepingCheck {
  let username: string | undefined
  return async ({ operation, object, old, user }, review, signal) => {
    if (operation !== 'UPDATE' || !old) return false
    const isSame = (view: (each: JsonObject) => unknown): boolean =>
      equalJson(view(object), view(old)) && isExact(review, view(object))
    if (onlyReleases(object, old) && isSame(contentOf)) return true
    if (!isSame((each) => contentBeyondMarks(each, `${operator}.setpoint.dev/`))) return false
    // The ServiceAccount's name depends on the install, and outside the cluster there is none, so the server is asked.
    // Without an answer the update is reviewed as usual.
    username ??= await client.create(SelfSubjectReview, {}, { signal, urgent: true, dryRun: true }).then(
      ({ status }) => status?.userInfo?.username,
      () => undefined,
    )
    return user.username === username
  }
}

/** False if it holds an integer beyond 2^53 that differs from another in the request, though both parse alike. */
export function isExact({ stringify }: Review, value: unknown): boolean {
  try {
    return stringify(value) !== ''
  } catch {
    return false
  }
}

function contentOf(object: JsonObject): JsonObject & { metadata: JsonObject } {
  return { ...object, metadata: omit(object.metadata, (key) => NOT_CONTENT.includes(key)) }
}

function contentBeyondMarks(object: JsonObject, prefix: string): JsonObject {
  const { metadata, ...rest } = contentOf(object)
  const [labels, annotations] = [metadata.labels, metadata.annotations].map((map) =>
    omit(map, (key) => key.startsWith(prefix)),
  )
  return { ...rest, status: undefined, metadata: { ...metadata, labels, annotations } }
}

/** Whether finalizers or owner references were removed, and none was added or changed. */
function onlyReleases(object: JsonObject, old: JsonObject): boolean {
  const [now = [], before = []] = [object, old].map(({ metadata }): unknown[] =>
    ['finalizers', 'ownerReferences'].flatMap((field) => fieldOf(metadata, field) ?? []),
  )
  return now.length < before.length && now.every((item) => before.some((each) => equalJson(each, item)))
}
