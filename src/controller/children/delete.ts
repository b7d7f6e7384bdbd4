/**
 * Deletes a child only on proof: the parent is still as the handler saw it, and the child is still what the cache
 * showed. A cached copy may not show that the child has been given away.
 */
import type { DeleteOptions } from '../../client/api.ts'
import { isApiError } from '../../client/errors.ts'
import type { Kind } from '../../resource/kind.ts'
import { type AnyObject, formatKey, type ObjectKey } from '../../resource/object.ts'
import { ensuredKey } from '../api/ensured.ts'
import { WaitingError } from '../api/errors.ts'
import { childId, describe } from '../api/report.ts'
import type { Target } from '../watch/target.ts'
import { deleteAnchor, findAnchor, isAnchorLost, isOwnedBy } from './anchor.ts'
import type { ChildClient } from './child-client.ts'
import { isRetained, relationOf, takesOwnerReference } from './ownership.ts'

type Propagation = DeleteOptions['propagation']

const TRIES = 5
/** How many deletes are sent at once, straight after one read of the parent. */
const BATCH = 50

async function deleteChild(
  { client, parent, options }: ChildClient,
  kind: Kind,
  child: AnyObject,
  propagation: Propagation = 'Background',
): Promise<void> {
  const standing = (each: AnyObject): string =>
    `${relationOf(parent, each)} ${each.metadata.labels?.[parent.marks.child]} ${isRetained(each, parent.marks)}`
  const { name, namespace, uid } = child.metadata
  for (let [before, tries] = [child, 1]; !before.metadata.deletionTimestamp; tries++) {
    await parent.confirmUnchanged()
    const { resourceVersion } = before.metadata
    try {
      await client.call({ verb: 'delete', kind, name, namespace, uid, resourceVersion, propagation })
      return
    } catch (error) {
      if (!(isApiError(error, 404) || isApiError(error, 409)) || tries === TRIES) throw error
    }
    const live = await client.find(kind, child.metadata)
    if (live?.metadata.uid !== uid) return options.cache.forget(kind, child.metadata, uid)
    if (standing(live) !== standing(child)) return
    before = live
  }
}

async function deleteAll(
  children: ChildClient,
  doomed: readonly { kind: Kind; object: AnyObject }[],
  propagation?: Propagation,
): Promise<void> {
  for (let start = 0; start < doomed.length; start += BATCH) {
    const batch = doomed.slice(start, start + BATCH)
    const results = await Promise.allSettled(
      batch.map(({ kind, object }) => deleteChild(children, kind, object, propagation)),
    )
    for (const result of results) if (result.status === 'rejected') throw result.reason
  }
}

/** Frees a child's name, or ends the reconcile until it is free. */
export async function deleteAndWait(
  children: ChildClient,
  kind: Kind,
  child: AnyObject,
  propagation?: Propagation,
): Promise<void> {
  children.noteRead(kind, formatKey(child.metadata))
  await deleteChild(children, kind, child, propagation)
  const left = await children.client.find(kind, child.metadata)
  if (left) throw waitingFor(kind, left)
  children.options.cache.forget(kind, child.metadata, child.metadata.uid)
}

export function waitingFor(kind: Kind, { metadata }: AnyObject): WaitingError {
  const held = metadata.finalizers?.length ? `; its finalizers are ${metadata.finalizers.join(', ')}` : ''
  return new WaitingError(`Waiting for ${describe(kind, metadata)} to be deleted${held}.`)
}

export async function remove(
  children: ChildClient,
  kind: Kind,
  key: ObjectKey,
  propagation?: Propagation,
): Promise<void> {
  const { parent } = children
  const child = children.view(kind).get(key)
  if (child && (relationOf(parent, child) !== 'child' || (await children.mayChange?.()) === false)) return
  if (child) await deleteChild(children, kind, child, propagation)
  delete parent.record.children?.[ensuredKey(parent.record, childId(kind, key))]
  delete parent.record.jobs?.[childId(kind, key)]
}

/**
 * @param kept - The ids of the children that this reconcile has applied.
 * @param spared - The UIDs of others that stay.
 */
export async function prune(
  children: ChildClient,
  kept: ReadonlySet<string>,
  spared: ReadonlySet<string | undefined>,
): Promise<void> {
  const { marks, record } = children.parent
  if ((await children.mayChange?.()) === false) return
  const dropped = children.views
    .flatMap(({ kind }) => children.list(kind).map((object) => ({ kind, object })))
    .filter(({ object }) => !isRetained(object, marks) && !spared.has(object.metadata.uid))
    .filter(
      ({ kind, object: { metadata } }) =>
        metadata.labels?.[marks.child] === 'applied' && !kept.has(childId(kind, metadata)),
    )
  await deleteAll(children, dropped)
  for (const [id, { applied }] of Object.entries(record.jobs ?? {}))
    if (applied && !kept.has(id)) delete record.jobs?.[id]
}

/** A parent from format 1 has no anchor, but a child beside it that has lost its owner reference tells the same. */
function hasOrphanedChild(children: ChildClient): boolean {
  const { parent } = children
  return children
    .named()
    .some(
      ({ object }) =>
        takesOwnerReference(parent.object, object.metadata) &&
        relationOf(parent, object) === 'orphan' &&
        (object.metadata.annotations?.[parent.marks.owner] ?? parent.record.for) === parent.record.for,
    )
}

/** Does for a deleted parent's cross-namespace children what the garbage collector does for the others. */
export async function collectCrossNamespace(children: ChildClient, propagation: Target['propagation']): Promise<void> {
  const { client, parent, views, options } = children
  const { selection } = options.cache
  if (!selection || !parent.record.anchored) return collectCached(children, propagation)
  // Some may be in a namespace that has left the selection, and so the cache.
  const elsewhere = new Set<string>()
  for (const view of views.filter(({ kind, served }) => served && kind.scope === 'Namespaced'))
    await client.listEach(view.kind, { labels: view.options.labels, metadataOnly: true }, (child) => {
      if (relationOf(parent, child) === 'child') elsewhere.add(child.metadata.namespace ?? '')
    })
  return selection.pinned([...elsewhere], () => collectCached(children, propagation))
}

async function collectCached(children: ChildClient, propagation: Target['propagation']): Promise<void> {
  const { client, parent } = children
  if (!parent.record.anchored && children.crossNamespace().length === 0) return
  const anchor = await findAnchor(client, parent)
  const wasOrphaned = anchor
    ? !isOwnedBy(anchor, parent.object)
    : hasOrphanedChild(children) || (await isAnchorLost(client, parent, propagation))
  // A delete in the background may have been followed by an orphaning one.
  if (propagation === 'Orphan' || (propagation !== 'Foreground' && wasOrphaned)) {
    for (const { kind, object } of children.crossNamespace()) await children.release(kind, object)
    // The anchor goes last, so that a crash before this point leaves the evidence in place.
    return anchor && deleteAnchor(client, anchor)
  }
  await deleteAll(children, children.crossNamespace(), propagation)
  const [left] = propagation === 'Foreground' ? children.crossNamespace() : []
  if (left) throw waitingFor(left.kind, left.object)
}
