/**
 * Which objects are a parent's children, and how they are marked as such.
 *
 * A child in the parent's namespace, or of a cluster-scoped parent, carries a controller reference. Any other cannot,
 * and belongs to the parent that its annotation names; the parent's finalizer removes it.
 */
import type { View } from '../cache/view.ts'
import type { DeleteOptions } from '../client/api.ts'
import { isApiError } from '../client/errors.ts'
import { TerminalError } from '../resource/errors.ts'
import { type Kind, sameKind } from '../resource/kind.ts'
import { type AnyObject, formatKey, type MetadataInput, type ObjectKey } from '../resource/object.ts'
import type { Name } from './context.ts'
import { hasFinalizer, keepFinalizer } from './finalizers.ts'
import { Clash, Waiting } from './interruptions.ts'
import type { Origin } from './marks.ts'
import type { Pass } from './pass.ts'
import { keyOf } from './reads.ts'

export function describe(kind: Kind, key: ObjectKey): string {
  return `${kind.kind} "${formatKey(key)}"`
}

export function ownedView({ setup }: Pass, kind: Kind): View {
  const view = setup.owned.find((each) => sameKind(each.kind, kind))
  if (!view)
    throw new TerminalError(
      `Cannot manage ${kind.kind} (${kind.apiVersion}): add it to "owns" of ${setup.declaration.name}.`,
    )
  return view
}

/** The key of a child that is about to be made. */
export function childKey(pass: Pass, kind: Kind, name: Name): ObjectKey {
  const [view, key] = [ownedView(pass, kind), keyOf(pass, kind, name)]
  if (!view.served)
    throw new TerminalError(
      `Cannot make ${describe(kind, key)}: the cluster does not serve ${kind.apiVersion}. Install its CRD.`,
      {
        reason: 'KindNotServed',
      },
    )
  if (!view.spans(key.namespace))
    throw new TerminalError(
      `Cannot make ${describe(kind, key)}: the operator does not watch that namespace. Add it to --namespace.`,
      {
        reason: 'NamespaceNotWatched',
      },
    )
  return key
}

export function takesOwnerReference({ object }: Pass, child: ObjectKey): boolean {
  return !object.metadata.namespace || object.metadata.namespace === child.namespace
}

function parentMark({ setup, key }: Pass): string {
  return `${setup.declaration.name}/${key}`
}

/** `metadata` with the marks of this parent's child. */
export function marked(pass: Pass, key: ObjectKey, origin: Origin, metadata: MetadataInput = {}): MetadataInput {
  const {
    setup: { marks },
    object: {
      apiVersion,
      kind,
      metadata: { name, uid },
    },
  } = pass
  const others = metadata.ownerReferences?.filter((each) => each.uid !== uid) ?? []
  const owner = { apiVersion, kind, name, uid, controller: true, blockOwnerDeletion: true }
  return {
    ...metadata,
    labels: { ...metadata.labels, [marks.child]: origin },
    annotations: { ...metadata.annotations, [marks.parent]: parentMark(pass) },
    ...(takesOwnerReference(pass, key) && { ownerReferences: [...others, owner] }),
  }
}

/**
 * `orphan` names this parent but lacks the reference, as after an orphaning delete or a restore from backup.
 * `leftover` belongs to a deleted parent of the same name, and awaits the garbage collector.
 */
export function relationOf(
  pass: Pass,
  { metadata }: AnyObject,
): 'child' | 'orphan' | 'leftover' | 'unowned' | 'foreign' {
  const parent = pass.object
  const owner = metadata.ownerReferences?.find(({ controller }) => controller)
  if (owner?.uid === parent.metadata.uid) return 'child'
  if (owner) {
    const sameGroup = owner.apiVersion.replace(/[^/]*$/, '') === parent.apiVersion.replace(/[^/]*$/, '')
    const namesake = sameGroup && owner.kind === parent.kind && owner.name === parent.metadata.name
    return namesake && metadata.ownerReferences?.length === 1 && takesOwnerReference(pass, metadata)
      ? 'leftover'
      : 'foreign'
  }
  const mark = metadata.annotations?.[pass.setup.marks.parent]
  if (mark === parentMark(pass)) return takesOwnerReference(pass, metadata) ? 'orphan' : 'child'
  return mark ? 'foreign' : 'unowned'
}

export function clashWith(kind: Kind, live: AnyObject): Clash {
  const owner = live.metadata.ownerReferences?.find(({ controller }) => controller)
  const whose = owner ? `belongs to ${owner.kind} "${owner.name}"` : 'was not made for this object'
  return new Clash(`${describe(kind, live.metadata)} already exists and ${whose}. Delete it, or use another name.`)
}

export function childrenOf(pass: Pass, kind: Kind): AnyObject[] {
  const children = ownedView(pass, kind).lookUp(pass.setup.byParent, pass.key)
  return children.filter((child) => relationOf(pass, child) === 'child').map((child) => pass.api.see(child))
}

/** The object with a child's name. One without the label is not cached, so a miss asks the server. */
export async function findChild(pass: Pass, kind: Kind, key: ObjectKey): Promise<AnyObject | undefined> {
  const live = pass.api.see(ownedView(pass, kind).get(key)) ?? (await pass.fetch(kind, key))
  if (!live || relationOf(pass, live) !== 'leftover') return live
  await clear(pass, kind, live)
  return undefined
}

/**
 * Call before each write to a child. The parent's deletion may have reached its children before it reached the cache,
 * and what the garbage collector has just removed or orphaned must not come back.
 */
export async function beforeChildWrite(pass: Pass, key: ObjectKey): Promise<void> {
  const { finalizer, pendingFinalizer } = pass.setup.marks
  await pass.confirmParent()
  if (!takesOwnerReference(pass, key) && !hasFinalizer(pass.latest, finalizer, pendingFinalizer))
    await keepFinalizer(pass, finalizer)
}

export async function deleteChild(
  pass: Pass,
  kind: Kind,
  child: AnyObject,
  propagation: DeleteOptions['propagation'] = 'Background',
): Promise<void> {
  const { name, namespace, uid, deletionTimestamp } = child.metadata
  if (deletionTimestamp) return
  await pass.confirmParent()
  await pass
    .send({ verb: 'delete', kind, name, namespace, uid, propagation, before: child })
    .catch((error: unknown) => {
      if (!isApiError(error, 404) && !isApiError(error, 409)) throw error
      pass.setup.cache.forget(kind, child.metadata, uid)
    })
}

/** Frees a child's name, or ends the pass until it is free. */
export async function clear(
  pass: Pass,
  kind: Kind,
  child: AnyObject,
  propagation?: DeleteOptions['propagation'],
): Promise<void> {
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

/** Deletes the children that the garbage collector does not know of, as it would. */
export async function deleteDistantChildren(pass: Pass): Promise<void> {
  const {
    setup: { owned, dryRun },
    memory: { propagation },
  } = pass
  if (propagation === 'Orphan' || !pass.object.metadata.namespace) return
  const distant = (kind: Kind): AnyObject[] =>
    childrenOf(pass, kind).filter(({ metadata }) => !takesOwnerReference(pass, metadata))
  for (const { kind } of owned) for (const child of distant(kind)) await deleteChild(pass, kind, child, propagation)
  if (propagation !== 'Foreground' || dryRun) return
  for (const { kind } of owned) for (const child of distant(kind)) throw waitingFor(kind, child)
}
