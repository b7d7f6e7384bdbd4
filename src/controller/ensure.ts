/**
 * Creates a child once, and then leaves its content alone.
 *
 * `kubectl replace` drops an object's labels and owners but keeps its UID. So the parent's record holds a fingerprint
 * of each child made for it: that tells a replaced child from an object that the user made.
 */
import type { Kind } from '../resource/kind.ts'
import { type AnyObject, formatKey, type ObjectKey } from '../resource/object.ts'
import { bodyOf, createChild, findChild, standIn, whileDeleting } from './children.ts'
import { childId, clashWith, describe, remark } from './family.ts'
import { expiredJob } from './jobs.ts'
import { relationOf } from './ownership.ts'
import type { Pass } from './pass.ts'
import { fingerprint } from './record.ts'

/** How many entries stay in the record for children that the latest reconcile did not ask for. */
const MOST_UNUSED = 64

export async function ensure(
  pass: Pass,
  kind: Kind,
  key: ObjectKey,
  make: () => object | Promise<object>,
): Promise<AnyObject> {
  const { marks, record } = pass
  const id = childId(kind, key)
  pass.dependOn(kind, formatKey(key))
  const found = await findChild(pass, kind, key)
  const finished = expiredJob(pass, id, '', found)
  if (finished) return standIn(bodyOf(pass, kind, key, 'ensured', await make()), finished)
  if (found?.metadata.deletionTimestamp) return whileDeleting(pass, kind, found)
  const noted = record.children?.[id]
  let child: AnyObject
  if (found) {
    const relation = relationOf(pass, found)
    // Sharing it would share its secrets, and lose it with the other parent.
    if (['foreign', 'inherited'].includes(relation) && found.metadata.annotations?.[marks.parent])
      throw clashWith(kind, found)
    const isOurs =
      relation === 'child' ||
      relation === 'restored' ||
      (relation === 'unowned' && noted === fingerprint(found)) ||
      (relation === 'orphan' && record.was?.includes(found.metadata.annotations?.[marks.owner] ?? ''))
    child = await remark(pass, kind, found, isOurs ? 'ensured' : 'used')
    if (child === found && pass.setup.onReconcile) pass.skipped.push({ kind, name: key.name, namespace: key.namespace })
  } else {
    child = await createChild(pass, kind, key, bodyOf(pass, kind, key, 'ensured', await make()))
    if (!child.metadata.uid) return child
    if (noted !== undefined)
      pass.event({
        type: 'Warning',
        reason: 'Recreated',
        message: `${describe(kind, key)} was deleted, and has been made anew. Edits to it are lost.`,
      })
  }
  pass.ensured.add(id)
  pass.needsRecord = true
  ;(record.children ??= {})[id] = relationOf(pass, child) === 'child' ? fingerprint(child) : ''
  return child
}

/** Keeps the record from growing for ever when the names of children change. */
export function trimEnsured({ record: { children = {} }, ensured }: Pass): void {
  const unused = Object.keys(children).filter((id) => !ensured.has(id))
  for (const id of unused.slice(0, -MOST_UNUSED)) delete children[id]
}
