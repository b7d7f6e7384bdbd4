/** Keeps a child as its body describes: by server-side apply, or for an immutable one by replacing it. */
import { appliedFields } from '../../cache/transform.ts'
import { hashJson } from '../../resource/json.ts'
import type { Kind } from '../../resource/kind.ts'
import type { AnyObject, ObjectKey } from '../../resource/object.ts'
import type { ChildOptions, RetainOptions } from '../api/context.ts'
import { ChildRefusedError, OwnershipConflictError } from '../api/errors.ts'
import { childId, describe } from '../api/report.ts'
import { isOwnedBy } from './anchor.ts'
import { type Body, bodyOf, standIn, withHash } from './body.ts'
import type { ChildClient } from './child-client.ts'
import { deleteAndWait } from './delete.ts'
import { hasContent, lostFields, rewrittenFields } from './drift.ts'
import { formatPath, listFields } from './field-set.ts'
import { expiredJob, withTtlExtended } from './jobs.ts'
import { keptFields } from './leftovers.ts'
import { droppedFields } from './merge.ts'
import { hasForeignHash, isRetained, relationOf } from './ownership.ts'
import { createChild, createIfAbsent, recreate, seemsNew, whileDeleting } from './recreate.ts'
import { createKeeping } from './replicas.ts'
import { damped } from './rounds.ts'
import { holdsOthersObjects, update } from './update.ts'

/** Live objects that have been found to match the hash that they carry. */
const verified: WeakSet<AnyObject> = new WeakSet()

/** The object with a child's name. One without our label is not cached, so a miss asks the server. */
export async function findChild(
  children: ChildClient,
  kind: Kind,
  key: ObjectKey,
  retain?: boolean,
): Promise<AnyObject | undefined> {
  const { client, parent } = children
  const cached = children.view(kind).get(key)
  if (cached && relationOf(parent, cached) !== 'leftover') return cached
  // What the cache shows as a leftover may have been orphaned since, to be kept.
  const live = await client.find(kind, key)
  if (!live || relationOf(parent, live) !== 'leftover') return live
  // One that is to outlive its parents is saved from the garbage collector, as after a restore with its old owner reference.
  if (retain && !live.metadata.deletionTimestamp) {
    const { uid, resourceVersion } = live.metadata
    const annotations = { [parent.marks.retain]: 'true' }
    return client.patch(kind, key, { metadata: { uid, resourceVersion, annotations, ownerReferences: null } })
  }
  await deleteAndWait(children, kind, live)
  return undefined
}

export function ownershipConflict(kind: Kind, { metadata }: AnyObject): OwnershipConflictError {
  const owner = metadata.ownerReferences?.find(({ controller }) => controller)
  const whose = owner ? `belongs to ${owner.kind} "${owner.name}"` : 'was not made for this object'
  return new OwnershipConflictError(
    `${describe(kind, metadata)} already exists and ${whose}. It has been left as it is. Give this object another name.`,
  )
}

/** The live object, if it is one that this parent may write. */
async function claim(
  children: ChildClient,
  kind: Kind,
  key: ObjectKey,
  { adopt, retain }: ChildOptions,
): Promise<AnyObject | undefined> {
  const live = await findChild(children, kind, key, retain)
  const relation = live && relationOf(children.parent, live)
  if (live && (relation === 'foreign' || relation === 'inherited' || (relation === 'unowned' && !adopt)))
    throw ownershipConflict(kind, live)
  return live
}

/** Takes the owner reference off a child that is now to be retained. An apply would leave one that we have also patched. */
async function released(
  children: ChildClient,
  kind: Kind,
  live: AnyObject | undefined,
  { retain }: RetainOptions,
): Promise<AnyObject | undefined> {
  const isOwned = retain && live && isOwnedBy(live, children.parent.object) && !live.metadata.deletionTimestamp
  return isOwned ? children.mark(kind, live, 'applied', { retain }) : live
}

/** Covers what an apply can change. */
function contentHash(hash: string, live: AnyObject): string {
  return hashJson([hash, { ...live, status: undefined, metadata: { ...live.metadata, resourceVersion: undefined } }])
}

export async function apply(
  children: ChildClient,
  kind: Kind,
  key: ObjectKey,
  given: object,
  options: ChildOptions = {},
): Promise<AnyObject> {
  const { parent, state } = children
  const id = childId(kind, key)
  const [wanted, hash] = withHash(parent, kind, bodyOf(parent, kind, key, 'applied', given, options.retain))
  const isNew = !options.adopt && seemsNew(children, kind, key, hash)
  const made = isNew && (await createIfAbsent(children, kind, wanted, 'apply'))
  if (made) return afterApply(children, kind, withTtlExtended(parent, kind, wanted), hash, made)
  const live = await released(children, kind, await claim(children, kind, key, options), options)
  const finished = expiredJob(children, kind, key, hash, live)
  if (finished) return standIn(wanted, finished)
  if (live?.metadata.deletionTimestamp) return whileDeleting(children, kind, live)

  const body = withTtlExtended(parent, kind, wanted, live)
  const isSameBody = live?.metadata.annotations?.[parent.marks.hash] === hash && relationOf(parent, live) === 'child'
  const lost = isSameBody && !verified.has(live) ? lostFields(body, live) : []
  const isIntact = isSameBody && (lost.length === 0 || state.rewritten?.get(id) === contentHash(hash, live))
  if (isIntact && !(options.recreate && !holdsOthersObjects(kind) && live.metadata.annotations?.[parent.marks.kept])) {
    verified.add(live)
    return showingKept(children, kind, children.skip(kind, live))
  }

  if (live && !isSameBody && children.mayChange) {
    const dropped = droppedFields(body, { ours: appliedFields(live), theirs: undefined, shared: undefined })
    const fields = [...dropped, ...lostFields(body, live), ...rewrittenFields(body, live)]
    if (!(await children.mayChange({ live, fields, mayRecreate: options.recreate === 'cascade' }))) return live
  }

  const [applied, isRound] = await damped(children, { kind, body, hash, live, lost }, () =>
    live
      ? update(children, kind, live, wanted, options)
      : createKeeping(children, kind, wanted, (each) => createChild(children, kind, each, 'apply')),
  )
  return applied === live ? live : afterApply(children, kind, body, hash, applied, isRound)
}

/** Notes where the server has stored something else than was sent. */
function afterApply(
  children: ChildClient,
  kind: Kind,
  body: Body,
  hash: string,
  applied: AnyObject,
  isRound: boolean = false,
): AnyObject {
  const { state, fights } = children
  const key = { name: body.metadata.name, namespace: body.metadata.namespace }
  const id = childId(kind, key)
  const rewritten = isRound ? [] : rewrittenFields(body, applied)
  if (rewritten.length > 0) fights.concede(kind, key, rewritten.map(formatPath))
  // Where the field set cannot vouch for what the server has stored, only memory can.
  if (lostFields(body, applied).length === 0) state.rewritten?.delete(id)
  else (state.rewritten ??= new Map()).set(id, contentHash(hash, applied))
  // The write's own watch event brings another reconcile, which then need not compare again.
  verified.add(applied)
  return showingKept(children, kind, applied)
}

/** The handler goes on past a field that cannot be removed, but its object is not ready. */
function showingKept({ parent, deferred }: ChildClient, kind: Kind, child: AnyObject): AnyObject {
  const kept = child.metadata.annotations?.[parent.marks.kept] ? keptFields(child, parent.marks) : []
  if (kept.length > 0)
    deferred.push(
      new ChildRefusedError(
        `The API server keeps ${listFields(kept.map(formatPath))} of ${describe(kind, child.metadata)} as it was, ` +
          `and only a new ${kind.kind} could be as its body says. Undo the change, or put that value in the body.`,
        { reason: 'FieldNotRemoved' },
      ),
    )
  return child
}

export async function replace(
  children: ChildClient,
  kind: Kind,
  key: ObjectKey,
  given: object,
  { retain = false }: RetainOptions = {},
): Promise<AnyObject> {
  const { parent } = children
  const [body, hash] = withHash(parent, kind, bodyOf(parent, kind, key, 'replaced', given, retain))
  parent.keepRecord()
  const made = seemsNew(children, kind, key, hash) && (await createIfAbsent(children, kind, body, 'create'))
  if (made) return made
  const live = await claim(children, kind, key, { retain })
  const finished = expiredJob(children, kind, key, hash, live)
  if (finished) return standIn(body, finished)
  const write = async (send: () => Promise<AnyObject>): Promise<AnyObject> =>
    (await damped(children, { kind, body, hash, live }, send))[0]
  if (!live) return write(() => createChild(children, kind, body, 'create'))
  if (live.metadata.deletionTimestamp) return whileDeleting(children, kind, live)
  // The hash covers marks too. Where those have changed, as in a restore, the child is compared by its content.
  const isUnchanged =
    hasForeignHash(parent, live) || isRetained(live, parent.marks) !== retain
      ? [body, withTtlExtended(parent, kind, body)].some((each) => hasContent(each, live))
      : live.metadata.annotations?.[parent.marks.hash] === hash
  if (isUnchanged) return children.skip(kind, await children.mark(kind, live, 'replaced', { hash, retain }))
  if ((await children.mayChange?.()) === false) return live
  await children.beforeWrite(kind, key, live)
  return write(() => recreate(children, kind, live, body, 'create', 'Foreground'))
}
