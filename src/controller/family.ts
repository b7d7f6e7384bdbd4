/**
 * Which objects are a parent's children, and how they are marked as such.
 *
 * A child in the parent's namespace, or of a cluster-scoped parent, carries a controller reference. Any other cannot,
 * and belongs to the parent that its annotation names; the parent's finalizer removes it.
 */
import type { View } from '../cache/view.ts'
import { TerminalError } from '../resource/errors.ts'
import { type Kind, sameKind } from '../resource/kind.ts'
import { type AnyObject, formatKey, type MetadataInput, type ObjectKey } from '../resource/object.ts'
import { hasFinalizer, keepFinalizer } from './finalizers.ts'
import { Clash } from './interruptions.ts'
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
export function childKey(pass: Pass, kind: Kind, name: string | ObjectKey): ObjectKey {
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
  const isNear = takesOwnerReference(pass, key)
  const owner = { apiVersion, kind, name, uid, controller: true, blockOwnerDeletion: true }
  return {
    ...metadata,
    labels: { ...metadata.labels, [marks.child]: origin },
    annotations: {
      ...metadata.annotations,
      [marks.parent]: parentMark(pass),
      ...(!isNear && { [marks.place]: formatKey(key) }),
    },
    ...(isNear && { ownerReferences: [...others, owner] }),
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
  const { [pass.setup.marks.parent]: mark, [pass.setup.marks.place]: place } = metadata.annotations ?? {}
  if (mark !== parentMark(pass)) return mark ? 'foreign' : 'unowned'
  if (takesOwnerReference(pass, metadata)) return 'orphan'
  return place === formatKey(metadata) ? 'child' : 'unowned'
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

/** The children that the garbage collector does not know of. */
export function distantChildren(pass: Pass): { kind: Kind; child: AnyObject }[] {
  if (!pass.object.metadata.namespace) return []
  return pass.setup.owned.flatMap(({ kind }) =>
    childrenOf(pass, kind).flatMap((child) => (takesOwnerReference(pass, child.metadata) ? [] : { kind, child })),
  )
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
