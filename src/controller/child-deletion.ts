/** Deletes a child only while it is still what the pass took it for: a cached copy may not show that it has been given away. */
import type { DeleteOptions } from '../client/api.ts'
import { isApiError } from '../client/errors.ts'
import type { Kind } from '../resource/kind.ts'
import { type AnyObject, formatKey } from '../resource/object.ts'
import { describe, distantChildren, relationOf } from './family.ts'
import { Waiting } from './interruptions.ts'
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
    await pass.confirmParent()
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

/** Does for the children that the garbage collector does not know of what it does for the others. */
export async function deleteDistantChildren(pass: Pass): Promise<void> {
  const { propagation } = pass.memory
  // An object that only leaves the filter keeps its children, near and far.
  if (propagation === 'Orphan' || !pass.object.metadata.deletionTimestamp) return
  for (const { kind, child } of distantChildren(pass)) await deleteChild(pass, kind, child, propagation)
  const [left] = propagation === 'Foreground' && !pass.setup.dryRun ? distantChildren(pass) : []
  if (left) throw waitingFor(left.kind, left.child)
}
