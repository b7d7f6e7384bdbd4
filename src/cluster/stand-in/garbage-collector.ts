/**
 * Deletes objects whose owners are gone, and does the work behind the `orphan` and `foregroundDeletion` finalizers.
 * An owner counts as gone only once the API server has said so: a watch may simply not have delivered it yet.
 */
import type { KubeObject, OwnerReference } from '../../resource/object.ts'
import { type Context, type Controller, dropFinalizer, isTerminating, patchMetadata } from './controller.ts'
import type { Entry } from './objects.ts'

const FOREGROUND = 'foregroundDeletion'
const ORPHAN = 'orphan'
const LONGEST_LIST = 5000

export const garbageCollector: Controller = {
  affected({ object, old, deleted }, objects) {
    const { uid, ownerReferences = [] } = object.metadata
    const owners = [...ownerReferences, ...(old?.metadata.ownerReferences ?? [])]
    const dependents = deleted || isTerminating(object) ? objects.dependentsOf(uid) : []
    const own = owners.length > 0 || isTerminating(object) ? [uid] : []
    return [...own, ...owners.map((owner) => owner.uid), ...dependents.map((each) => each.object.metadata.uid)]
  },
  async sync(entry, context) {
    const { object } = entry
    if (!isTerminating(object)) return collect(entry, context)
    if (waitsFor(object, ORPHAN)) return orphanDependents(entry, context)
    if (!waitsFor(object, FOREGROUND)) return
    const { uid } = object.metadata
    const dependents = context.objects.dependentsOf(uid)
    const blocks = (owner: OwnerReference): boolean => owner.uid === uid && owner.blockOwnerDeletion === true
    if (!dependents.some((each) => each.object.metadata.ownerReferences?.some(blocks)))
      await dropFinalizer(context, entry, FOREGROUND)
  },
}

function waitsFor(object: KubeObject, finalizer: string): boolean {
  return isTerminating(object) && (object.metadata.finalizers?.includes(finalizer) ?? false)
}

async function collect(entry: Entry, context: Context): Promise<unknown> {
  const { client, objects } = context
  const { metadata } = entry.object
  const { uid, resourceVersion, ownerReferences = [], finalizers = [] } = metadata
  const owners = await Promise.all(ownerReferences.map((reference) => findOwner(reference, entry, context)))
  const kept = ownerReferences.filter((_, index) => owners[index] && !waitsFor(owners[index], FOREGROUND))
  if (kept.length === ownerReferences.length) return
  if (kept.length > 0) return patchMetadata(context, entry, { ownerReferences: kept })

  const dependents = objects.dependentsOf(uid)
  const isAwaited = owners.some(Boolean) && dependents.length > 0
  // Owners that wait for each other in a circle would wait for ever.
  const isCircle = isAwaited && dependents.some(({ object }) => waitsFor(object, FOREGROUND))
  if (isCircle && ownerReferences.some(({ blockOwnerDeletion }) => blockOwnerDeletion)) {
    const unblocked = ownerReferences.map((each) => ({ ...each, blockOwnerDeletion: false }))
    const { metadata: patched } = await patchMetadata(context, entry, { ownerReferences: unblocked })
    return client.delete(entry.kind, patched, { uid, propagation: 'Foreground' })
  }
  const own = finalizers.includes(ORPHAN) ? 'Orphan' : finalizers.includes(FOREGROUND) ? 'Foreground' : 'Background'
  return client.delete(entry.kind, metadata, { uid, resourceVersion, propagation: isAwaited ? 'Foreground' : own })
}

/** Throws for a reference that cannot be followed, so that its object stays. */
async function findOwner(
  { apiVersion, kind, name, uid }: OwnerReference,
  { object: { metadata } }: Entry,
  { client, objects }: Context,
): Promise<KubeObject | undefined> {
  // The right UID is not enough: Kubernetes looks an owner up by the rest of the reference.
  const isMeant = (owner: Entry | undefined): owner is Entry =>
    owner?.kind.apiVersion === apiVersion &&
    owner.kind.kind === kind &&
    owner.object.metadata.name === name &&
    [undefined, metadata.namespace].includes(owner.object.metadata.namespace)
  const known = objects.withUid(uid)
  if (isMeant(known)) return known.object
  if (isMeant(objects.deletedOwner(uid))) return undefined
  const ownerKind = await client.discover(apiVersion, kind)
  if (!ownerKind) throw new Error(`The cluster does not serve its owner's kind, ${kind} in ${apiVersion}.`)
  if (ownerKind.scope === 'Namespaced' && !metadata.namespace)
    throw new Error(`It is cluster-scoped, so it cannot be owned by the namespaced ${kind} ${name}.`)
  const live = await client.find(ownerKind, { name, namespace: metadata.namespace }, { metadataOnly: true })
  return live?.metadata.uid === uid ? live : undefined
}

/** It lists afresh, since a dependent that a watch has yet to deliver would be deleted along with its owner. */
async function orphanDependents(entry: Entry, context: Context): Promise<void> {
  const { client, objects } = context
  const { uid, namespace } = entry.object.metadata
  const kinds = objects.kinds.filter(({ scope }) => !namespace || scope === 'Namespaced')
  const release = async (dependent: Entry): Promise<void> => {
    const { ownerReferences = [] } = dependent.object.metadata
    const others = ownerReferences.filter((owner) => owner.uid !== uid)
    if (others.length < ownerReferences.length) await patchMetadata(context, dependent, { ownerReferences: others })
  }
  const releaseListed = async (kind: Entry['kind']): Promise<void> => {
    const options = { namespace, metadataOnly: true, signal: AbortSignal.timeout(LONGEST_LIST) }
    // A kind whose conversion webhook is down must not hold up every other.
    for (const object of await client.list(kind, options).catch(() => [])) await release({ kind, object })
  }
  await Promise.all(kinds.map(releaseListed))
  // What is left is of a kind that could not be listed, or outside the owner's namespace.
  for (const dependent of objects.dependentsOf(uid)) await release(dependent)
  await dropFinalizer(context, entry, ORPHAN)
}
