/** Turns what an author wrote for a child into the body to send. */
import { cloneJson, hashJson } from '../../resource/json.ts'
import type { Kind } from '../../resource/kind.ts'
import type { AnyObject, KubeObject, MetadataInput, ObjectKey } from '../../resource/object.ts'
import { foldStringData, isSecret } from '../../resource/secrets.ts'
import type { Origin } from '../api/marks.ts'
import type { JobRecord } from '../api/record.ts'
import { marked, type Owner, takesOwnerReference } from './ownership.ts'

export interface Body {
  readonly metadata: MetadataInput & ObjectKey
}

/** The author's body, completed and marked. */
export function bodyOf(owner: Owner, kind: Kind, key: ObjectKey, origin: Origin, given: object): Body {
  const {
    status: _,
    metadata: input,
    ...content
  } = (isSecret(kind) ? foldStringData(given) : given) as { metadata?: MetadataInput; status?: unknown }
  const { annotations, finalizers, ownerReferences } = input ?? {}
  const labels = { 'app.kubernetes.io/managed-by': owner.marks.operator, ...input?.labels }
  const metadata = marked(owner, key, origin, { annotations, finalizers, ownerReferences, labels })
  const body = { ...content, apiVersion: kind.apiVersion, kind: kind.kind }
  return { ...body, metadata: { ...metadata, name: key.name, namespace: key.namespace } }
}

/**
 * Adds the hash of a body to it. The parent's UID is left out, so that a child restored from backup still matches.
 * The hash is a stored format: if it covered other marks than these, an upgrade would run every replaced Job again.
 */
export function withHash({ object, marks }: Owner, kind: Kind, body: Body): [Body, string] {
  const { metadata } = body
  const isNear = takesOwnerReference(object, metadata)
  const hash = hashJson({
    ...body,
    metadata: {
      ...metadata,
      annotations: { ...metadata.annotations, [marks.owner]: undefined, ...(isNear && { [marks.place]: undefined }) },
      ownerReferences: metadata.ownerReferences?.filter(({ uid }) => uid !== object.metadata.uid),
    },
    salt: isSecret(kind) ? object.metadata.uid : undefined,
  })
  return [{ ...body, metadata: { ...metadata, annotations: { ...metadata.annotations, [marks.hash]: hash } } }, hash]
}

/** What a handler gets for a child that is not stored: a Job that has expired, or one in a terminating namespace. */
export function standIn(body: Body, finished?: JobRecord): AnyObject {
  const metadata = { ...body.metadata, uid: finished?.uid ?? '', resourceVersion: '' }
  return cloneJson<object>({ ...body, metadata, status: finished?.status }) as KubeObject
}
