/**
 * Deletes a child only on proof: the parent is still as the handler saw it, and the child is still what the cache
 * showed. A cached copy may not show that the child has been given away.
 */
import type { DeleteOptions } from '../client/api.ts'
import { isApiError } from '../client/errors.ts'
import type { Kind } from '../resource/kind.ts'
import { type AnyObject, formatKey } from '../resource/object.ts'
import { deleteAnchor, isAnchorOrphaned } from './anchor.ts'
import { describe, distantChildren } from './family.ts'
import { Waiting } from './interruptions.ts'
import { NO_OWNER, relationOf, takesOwnerReference } from './ownership.ts'
import type { Pass } from './pass.ts'

type Propagation = DeleteOptions['propagation']

const TRIES = 5

export async function deleteChild(
  pass: Pass,
  kind: Kind,
  child: AnyObject,
  propagation: Propagation = 'Background',
): Promise<void> {
  const { cache, marks } = pass.setup
  const standing = (object: AnyObject): string => `${relationOf(pass, object)} ${object.metadata.labels?.[marks.child]}`
  const { name, namespace, uid } = child.metadata
  for (let [before, tries] = [child, 1]; !before.metadata.deletionTimestamp; tries++) {
    await pass.confirmParentUnchanged()
    const { resourceVersion } = before.metadata
    try {
      await pass.send({ verb: 'delete', kind, name, namespace, uid, resourceVersion, propagation, before })
      return
    } catch (error) {
      if (!(isApiError(error, 404) || isApiError(error, 409)) || tries === TRIES) throw error
    }
    const live = await pass.fetch(kind, child.metadata)
    if (live?.metadata.uid !== uid) return cache.forget(kind, child.metadata, uid)
    if (standing(live) !== standing(child)) return
    before = live
  }
}

/** Frees a child's name, or ends the pass until it is free. */
export async function clear(pass: Pass, kind: Kind, child: AnyObject, propagation?: Propagation): Promise<void> {
  pass.dependOn(kind, formatKey(child.metadata))
  await deleteChild(pass, kind, child, propagation)
  if (pass.setup.dryRun) return
  const left = await pass.fetch(kind, child.metadata)
  if (left) throw waitingFor(kind, left)
  pass.setup.cache.forget(kind, child.metadata, child.metadata.uid)
}

export function waitingFor(kind: Kind, { metadata }: AnyObject): Waiting {
  const held = metadata.finalizers?.length ? `; its finalizers are ${metadata.finalizers.join(', ')}` : ''
  return new Waiting(`Waiting for ${describe(kind, metadata)} to be deleted${held}.`)
}

async function wasOrphaned(pass: Pass): Promise<boolean> {
  const { memory, marks, object, record, setup } = pass
  if (memory.propagation) return memory.propagation === 'Orphan'
  // A parent from format 1 has no anchor, but a child beside it that has lost its owner reference tells the same.
  const hasLostReference = (child: AnyObject): boolean =>
    takesOwnerReference(object, child.metadata) &&
    relationOf(pass, child) === 'orphan' &&
    (child.metadata.annotations?.[marks.owner] ?? record.for) === record.for
  return (
    (await isAnchorOrphaned(pass)) ??
    setup.owned.some((view) => view.lookUp(setup.byParent, pass.key).some(hasLostReference))
  )
}

/** Does for the children that the garbage collector does not know of what it does for the others. */
export async function collectDistantChildren(pass: Pass): Promise<void> {
  const { memory, marks, record, setup } = pass
  if (!record.anchored && distantChildren(pass).length === 0) return
  if (await wasOrphaned(pass)) {
    for (const { kind, child } of distantChildren(pass)) {
      const { name, namespace, uid } = child.metadata
      const body = { metadata: { uid, annotations: { [marks.owner]: NO_OWNER } } }
      await pass.send({ verb: 'patch', type: 'merge', kind, name, namespace, body, before: child })
    }
    // Last, so that a crash before this point leaves the evidence in place.
    return deleteAnchor(pass)
  }
  const { propagation } = memory
  for (const { kind, child } of distantChildren(pass)) await deleteChild(pass, kind, child, propagation)
  const [left] = propagation === 'Foreground' && !setup.dryRun ? distantChildren(pass) : []
  if (left) throw waitingFor(left.kind, left.child)
}
