/**
 * Tells an orphaning delete from any other, even if it happened while the operator was down.
 *
 * The garbage collector removes the parent's `orphan` finalizer within moments, and with it the only sign on the parent.
 * It also removes the owner reference from everything that the parent owns. So a parent with cross-namespace children
 * owns one object beside it, the anchor. It is a PodTemplate because nothing acts on those, so the right to write them
 * gives an operator no power.
 */
import type { Client } from '../../client/api.ts'
import { Namespace, PodTemplate } from '../../kinds/core.ts'
import { hashJson } from '../../resource/json.ts'
import type { AnyObject, ObjectKey } from '../../resource/object.ts'
import type { Parent } from '../reconcile/parent.ts'
import type { Target } from '../watch/target.ts'
import { hasOutdatedReference } from './ownership.ts'

/** Valid, and acceptable to the strictest Pod Security level. It never runs. */
const TEMPLATE = {
  spec: {
    securityContext: { runAsNonRoot: true, seccompProfile: { type: 'RuntimeDefault' } },
    containers: [
      {
        name: 'none',
        image: 'registry.k8s.io/pause:3.10',
        securityContext: { allowPrivilegeEscalation: false, capabilities: { drop: ['ALL'] } },
      },
    ],
  },
} as const

function anchorKey({ marks, object: { metadata } }: Parent, controller: string = marks.names[0] ?? ''): ObjectKey {
  const name = `${marks.operator}-${controller}-anchor-${hashJson(metadata.name).slice(0, 12)}`
  // Kubernetes keeps the Events of a cluster-scoped object in `default` too.
  return { namespace: metadata.namespace ?? 'default', name }
}

export function isOwnedBy({ metadata }: AnyObject, parent: AnyObject): boolean {
  return metadata.ownerReferences?.some(({ uid }) => uid === parent.metadata.uid) ?? false
}

/** This parent's anchor. One that was left by a namesake, or restored from a backup, does not count. */
export async function findAnchor(client: Client, parent: Parent): Promise<AnyObject | undefined> {
  for (const controller of parent.marks.names) {
    const anchor = await client.find(PodTemplate, anchorKey(parent, controller))
    if (anchor?.metadata.annotations?.[parent.marks.owner] === parent.record.for) return anchor
  }
  return undefined
}

/**
 * Whether a deleted parent with no anchor may have lost it to the deletion of its namespace, and with it the sign of an
 * orphaning delete. A parent that the namespace's deletion took along was deleted some seconds after the namespace.
 */
export async function isAnchorLost(
  client: Client,
  { object: { metadata }, record }: Parent,
  propagation: Target['propagation'],
): Promise<boolean> {
  if (propagation || !record.anchored || !metadata.namespace || !metadata.deletionTimestamp) return false
  const since = (await client.find(Namespace, { name: metadata.namespace }))?.metadata.deletionTimestamp
  return since !== undefined && metadata.deletionTimestamp <= since
}

export async function keepAnchor(client: Client, parent: Parent): Promise<void> {
  const { marks, record, object } = parent
  const live = await findAnchor(client, parent)
  if (live && isOwnedBy(live, object) && !hasOutdatedReference(live, object)) return
  await parent.confirm()
  const metadata = {
    ...anchorKey(parent),
    labels: { [marks.child]: 'anchor', 'app.kubernetes.io/managed-by': marks.operator },
    annotations: { [marks.owner]: record.for },
    ownerReferences: [
      { apiVersion: object.apiVersion, kind: object.kind, name: object.metadata.name, uid: object.metadata.uid },
    ],
  }
  await client.apply(PodTemplate, { metadata, template: TEMPLATE }, { force: true })
}

/** Only an orphaned anchor needs this. The garbage collector removes any other. */
export async function deleteAnchor(client: Client, { metadata }: AnyObject): Promise<void> {
  await client.delete(PodTemplate, metadata, { uid: metadata.uid })
}
