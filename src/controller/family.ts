/** Finds a parent's children in the cache, and keeps their marks current. */
import type { View } from '../cache/view.ts'
import { isApiError } from '../client/errors.ts'
import { TerminalError } from '../resource/errors.ts'
import { equalJson } from '../resource/json.ts'
import { type Kind, resourceName, sameKind } from '../resource/kind.ts'
import { type AnyObject, formatKey, type ObjectKey } from '../resource/object.ts'
import { isSecret } from '../resource/secrets.ts'
import { keepAnchor } from './anchor.ts'
import { saveMarks } from './finalizers.ts'
import { Clash } from './interruptions.ts'
import { hasFinalizer, type Origin } from './marks.ts'
import { marked, namedParent, relationOf, takesOwnerReference } from './ownership.ts'
import type { Pass } from './pass.ts'
import { keyOf } from './reads.ts'

export function describe(kind: Kind, key: ObjectKey): string {
  return `${kind.kind} "${formatKey(key)}"`
}

export function childId(kind: Kind, key: ObjectKey): string {
  return `${resourceName(kind)}/${formatKey(key)}`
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
      { reason: 'KindNotServed' },
    )
  if (!view.spans(key.namespace))
    throw new TerminalError(
      `Cannot make ${describe(kind, key)}: the operator does not watch that namespace. Add it to --namespace.`,
      { reason: 'NamespaceNotWatched' },
    )
  return key
}

export function clashWith(kind: Kind, live: AnyObject): Clash {
  const owner = live.metadata.ownerReferences?.find(({ controller }) => controller)
  const whose = owner ? `belongs to ${owner.kind} "${owner.name}"` : 'was not made for this object'
  return new Clash(
    `${describe(kind, live.metadata)} already exists and ${whose}. It has been left as it is. Give this object another name.`,
  )
}

/** The cached objects whose marks point to this parent, or to one that it is a copy of. */
function candidates(pass: Pass, view: View): Set<AnyObject> {
  const { byParent, byOwner } = pass.setup
  const ofAncestors = (pass.record.was ?? []).flatMap((ancestor) => view.lookUp(byOwner, ancestor))
  return new Set([...view.lookUp(byParent, pass.key), ...ofAncestors])
}

/** Restored children count too, because a dry run only pretends to adopt them. */
export function childrenOf(pass: Pass, kind: Kind): AnyObject[] {
  const children = [...candidates(pass, ownedView(pass, kind))]
  return children.filter((each) => ['child', 'restored'].includes(relationOf(pass, each))).map((it) => pass.api.see(it))
}

/** The children that the garbage collector does not know of. */
export function distantChildren(pass: Pass): { kind: Kind; child: AnyObject }[] {
  if (!pass.object.metadata.namespace) return []
  return pass.setup.owned.flatMap((view) =>
    view
      .lookUp(pass.setup.byParent, pass.key)
      .filter((child) => !takesOwnerReference(pass.object, child.metadata) && relationOf(pass, child) === 'child')
      .map((child) => ({ kind: view.kind, child })),
  )
}

/**
 * Call before each write to a child. The parent's deletion may have reached its children before it reached the cache,
 * and what the garbage collector has just removed or orphaned must not come back.
 */
export async function beforeChildWrite(pass: Pass, key: ObjectKey): Promise<void> {
  await pass.confirmParent()
  if (!takesOwnerReference(pass.object, key)) await holdForDistantChildren(pass)
}

/** Stores what it takes to delete, or to orphan, children that have no owner reference. */
export async function holdForDistantChildren(pass: Pass): Promise<void> {
  if (pass.finalizing) return
  pass.record.anchored = true
  const finalizer = hasFinalizer(pass.latest, ...pass.marks.finalizers) ? undefined : pass.marks.finalizer
  await (pass.anchoring ??= saveMarks(pass, finalizer).then(() => keepAnchor(pass)))
}

/** Whether a child's hash was computed for another parent or place, both of which it covers. */
export function hasForeignHash(pass: Pass, live: AnyObject): boolean {
  const { marks } = pass
  const [had = {}, wanted = {}] = [live.metadata, marked(pass, live.metadata, 'replaced')].map((it) => it.annotations)
  const salted = isSecret(live) ? [marks.owner] : []
  return !had[marks.hash] || [marks.parent, marks.place, ...salted].some((key) => had[key] && had[key] !== wanted[key])
}

/** Writes a child's marks, if they are not current, and none of its content. */
export async function remark(
  pass: Pass,
  kind: Kind,
  live: AnyObject,
  origin: Origin,
  hash?: string,
): Promise<AnyObject> {
  const { marks } = pass
  const { name, namespace, resourceVersion, labels, annotations, ownerReferences } = live.metadata
  let metadata: object = { labels: { [marks.child]: origin } }
  if (origin === 'used') {
    if (labels?.[marks.child]) return live
    await pass.confirmParent()
  } else {
    const owners = ownerReferences && [...ownerReferences]
    const wanted = marked(pass, live.metadata, origin, {
      labels,
      annotations: hash ? { ...annotations, [marks.hash]: hash } : annotations,
      ownerReferences: owners,
    })
    const isMarked = equalJson([wanted.labels, wanted.annotations], [labels, annotations])
    if (isMarked && relationOf(pass, live) === 'child') return live
    await beforeChildWrite(pass, live.metadata)
    const outdated = !hash && hasForeignHash(pass, live) && { [marks.hash]: null }
    metadata = { ...wanted, annotations: { ...wanted.annotations, ...outdated } }
  }
  const body = { metadata: { ...metadata, resourceVersion } }
  return pass.send({ verb: 'patch', type: 'merge', kind, name, namespace, body, before: live })
}

/** Whether the parent that an inherited child names is known not to exist, as after a restore into another namespace. */
async function isOriginalGone(pass: Pass, child: AnyObject): Promise<boolean> {
  const { parents, declaration } = pass.setup
  const original = namedParent(child, pass.marks)
  if (!original || parents.view.get(original)) return false
  try {
    return !(await pass.fetch(declaration.kind, original))
  } catch (error) {
    if (!isApiError(error, 403)) throw error
    return false
  }
}

/** Adopts the children that were restored with the parent, and brings the marks of earlier releases up to date. */
export async function adoptChildren(pass: Pass): Promise<void> {
  for (const view of pass.setup.owned)
    for (const child of candidates(pass, view)) {
      const origin = child.metadata.labels?.[pass.marks.child] as Origin
      if (origin === 'used' || child.metadata.deletionTimestamp) continue
      const relation = relationOf(pass, child)
      // The next `apply` writes the marks of an applied child together with its content.
      const isAdopted =
        relation === 'restored' ||
        (relation === 'child' && origin !== 'applied') ||
        (relation === 'inherited' && (await isOriginalGone(pass, child)))
      if (isAdopted) await remark(pass, view.kind, child, origin)
    }
}
