/**
 * Tells an orphaning delete from any other, even if it happened while the operator was down.
 *
 * The garbage collector removes the parent's `orphan` finalizer within moments, and with it the only sign on the parent.
 * It also removes the owner reference from everything that the parent owns. So a parent with cross-namespace children
 * owns one object beside it, the anchor. It is a PodTemplate because nothing acts on those, so the right to write them
 * gives an operator no power.
 */
import { PodTemplate } from '../kinds/core.ts'
import { hashJson } from '../resource/json.ts'
import type { AnyObject, ObjectKey } from '../resource/object.ts'
import type { Pass } from './pass.ts'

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
}

function anchorKey({ setup, object: { metadata } }: Pass): ObjectKey {
  const name = `${setup.operator}-${setup.declaration.name}-anchor-${hashJson(metadata.name).slice(0, 12)}`
  return { namespace: metadata.namespace, name }
}

function isOwnedBy({ metadata }: AnyObject, parent: AnyObject): boolean {
  return metadata.ownerReferences?.some(({ uid }) => uid === parent.metadata.uid) ?? false
}

/** Anchors are not watched, so each is checked once after a start, and again whenever the parent is edited. */
export async function keepAnchor(pass: Pass): Promise<void> {
  const { memory, marks, record, object, setup } = pass
  if (memory.anchored && !memory.edited) return
  const key = anchorKey(pass)
  const live = await pass.fetch(PodTemplate, key)
  if (!live || !isOwnedBy(live, object)) {
    await pass.confirmParent()
    const { apiVersion, kind, metadata: parent } = object
    const metadata = {
      ...key,
      labels: { [marks.child]: 'anchor', 'app.kubernetes.io/managed-by': setup.operator },
      annotations: { [marks.owner]: record.for },
      ownerReferences: [{ apiVersion, kind, name: parent.name, uid: parent.uid }],
    }
    const body = { metadata, template: TEMPLATE }
    await pass.send({ verb: 'apply', kind: PodTemplate, ...key, body, force: true, before: live })
  }
  memory.anchored = true
}

/** Whether the garbage collector has orphaned the anchor, or `undefined` if this parent has none. */
export async function isAnchorOrphaned(pass: Pass): Promise<boolean | undefined> {
  const anchor = await pass.fetch(PodTemplate, anchorKey(pass))
  if (anchor?.metadata.annotations?.[pass.marks.owner] !== pass.record.for) return undefined
  return !isOwnedBy(anchor, pass.object)
}

/** Only an orphaned anchor needs this. The garbage collector removes any other. */
export async function deleteAnchor(pass: Pass): Promise<void> {
  const key = anchorKey(pass)
  const anchor = await pass.fetch(PodTemplate, key)
  if (anchor?.metadata.annotations?.[pass.marks.owner] === pass.record.for)
    await pass.send({ verb: 'delete', kind: PodTemplate, ...key, uid: anchor.metadata.uid, before: anchor })
}
