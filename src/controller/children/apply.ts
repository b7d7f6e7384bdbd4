/** Keeps a child as its body describes: by server-side apply, or for an immutable one by replacing it. */
import type { Call } from '../../client/api.ts'
import { isApiError } from '../../client/errors.ts'
import { hashJson } from '../../resource/json.ts'
import type { Kind } from '../../resource/kind.ts'
import type { AnyObject, ObjectKey } from '../../resource/object.ts'
import type { ChildOptions } from '../api/context.ts'
import { OwnershipConflictError } from '../api/errors.ts'
import { childId, describe } from '../api/report.ts'
import { bodyOf, standIn, withHash } from './body.ts'
import type { ChildClient } from './child-client.ts'
import { deleteAndWait } from './delete.ts'
import { hasContent, isStillApplied } from './drift.ts'
import { takeOverFields } from './field-managers.ts'
import { expiredJob, withTtlExtended } from './jobs.ts'
import { hasForeignHash, relationOf } from './ownership.ts'
import { createChild, recreate, whileDeleting } from './recreate.ts'

/** Live objects that have been found to match the hash that they carry. */
const verified: WeakSet<AnyObject> = new WeakSet()

/** The object with a child's name. One without our label is not cached, so a miss asks the server. */
export async function findChild(children: ChildClient, kind: Kind, key: ObjectKey): Promise<AnyObject | undefined> {
  const { client, parent } = children
  const cached = children.view(kind).get(key)
  if (cached && relationOf(parent, cached) !== 'leftover') return cached
  // What the cache shows as a leftover may have been orphaned since, to be kept.
  const live = await client.find(kind, key)
  if (!live || relationOf(parent, live) !== 'leftover') return live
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
  adopt?: boolean,
): Promise<AnyObject | undefined> {
  const live = await findChild(children, kind, key)
  const relation = live && relationOf(children.parent, live)
  if (live && (relation === 'foreign' || relation === 'inherited' || (relation === 'unowned' && !adopt)))
    throw ownershipConflict(kind, live)
  return live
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
  const { client, parent, state } = children
  const { marks } = parent
  const id = childId(kind, key)
  const [wanted, hash] = withHash(parent, kind, bodyOf(parent, kind, key, 'applied', given))
  const live = await claim(children, kind, key, options.adopt)
  const finished = expiredJob(children, kind, key, hash, live)
  if (finished) return standIn(wanted, finished)
  if (live?.metadata.deletionTimestamp) return whileDeleting(children, kind, live)
  const body = withTtlExtended(parent, kind, wanted, live)
  if (
    live?.metadata.annotations?.[marks.hash] === hash &&
    relationOf(parent, live) === 'child' &&
    (verified.has(live) || isStillApplied(body, live) || state.rewritten?.get(id) === contentHash(hash, live))
  ) {
    verified.add(live)
    return children.skip(kind, live)
  }
  let applied: AnyObject
  if (live) {
    await children.beforeWrite(key)
    const { formerManagers } = children.options
    if (formerManagers?.length) await takeOverFields(client, kind, live, marks.operator, formerManagers)
    const guarded = { ...body, metadata: { ...body.metadata, uid: live.metadata.uid } }
    const update: Call = { verb: 'apply', kind, ...key, body: guarded, force: true }
    applied = await client.call(update).catch((error: unknown) => {
      if (!options.recreate || !isImmutability(error)) throw error
      return recreate(children, kind, live, wanted, 'apply', options.recreate === 'orphan' ? 'Orphan' : 'Foreground')
    })
  } else applied = await createChild(children, kind, wanted, 'apply')
  // A mutating webhook can make the stored object differ for good.
  if (isStillApplied(body, applied)) state.rewritten?.delete(id)
  else (state.rewritten ??= new Map()).set(id, contentHash(hash, applied))
  return applied
}

function isImmutability(error: unknown): boolean {
  const causes = isApiError(error, 422) ? (error.status.details?.causes ?? []) : []
  const phrases = /immutable|may not change|cannot change|updates to .* are forbidden|updates may not/i
  return causes.some(({ field, message = '' }) => field !== 'metadata.uid' && phrases.test(message))
}

export async function replace(children: ChildClient, kind: Kind, key: ObjectKey, given: object): Promise<AnyObject> {
  const { parent } = children
  const [body, hash] = withHash(parent, kind, bodyOf(parent, kind, key, 'replaced', given))
  parent.keepRecord()
  const live = await claim(children, kind, key)
  const finished = expiredJob(children, kind, key, hash, live)
  if (finished) return standIn(body, finished)
  if (!live) return createChild(children, kind, body, 'create')
  if (live.metadata.deletionTimestamp) return whileDeleting(children, kind, live)
  // The hash of a restored child may cover its old namespace, so such a child is compared by its content.
  const isUnchanged = hasForeignHash(parent, live)
    ? [body, withTtlExtended(parent, kind, body)].some((each) => hasContent(each, live))
    : live.metadata.annotations?.[parent.marks.hash] === hash
  if (isUnchanged) return children.skip(kind, await children.mark(kind, live, 'replaced', hash))
  await children.beforeWrite(key)
  return recreate(children, kind, live, body, 'create', 'Foreground')
}
