/**
 * Creates a child once, and then leaves its content alone.
 *
 * `kubectl replace` drops an object's labels and owners but keeps its UID. So the parent's record holds a fingerprint
 * of each child that `ensure` made: that tells a replaced child from an object that the user made.
 */
import { randomInt } from 'node:crypto'
import type { Kind } from '../../resource/kind.ts'
import { type AnyObject, formatKey, type ObjectKey } from '../../resource/object.ts'
import type { RetainOptions } from '../api/context.ts'
import { ensuredKey } from '../api/ensured.ts'
import { fingerprint } from '../api/record.ts'
import { childId, describe } from '../api/report.ts'
import { findChild, ownershipConflict } from './apply.ts'
import { bodyOf, standIn } from './body.ts'
import type { ChildClient } from './child-client.ts'
import { expiredJob } from './jobs.ts'
import { isRetained, relationOf } from './ownership.ts'
import { createChild, whileDeleting } from './recreate.ts'

/** The characters and lengths that the API server uses for `generateName`. */
const SUFFIX = { letters: 'bcdfghjklmnpqrstvwxz2456789', length: 5, longestPrefix: 58 }

export async function ensure(
  children: ChildClient,
  kind: Kind,
  key: ObjectKey,
  make: () => object | Promise<object>,
  { retain = false }: RetainOptions = {},
): Promise<AnyObject> {
  const { parent } = children
  const { marks, record } = parent
  const id = childId(kind, key)
  children.noteRead(kind, formatKey(key))
  // A miss is looked up, since `make` must not run for a child that exists.
  const found = await findChild(children, kind, key, retain)
  const finished = expiredJob(children, kind, key, '', found)
  if (finished) return standIn(bodyOf(parent, kind, key, 'ensured', await make()), finished)
  if (found?.metadata.deletionTimestamp) return whileDeleting(children, kind, found)
  const entry = ensuredKey(record, id)
  const noted = record.children?.[entry]
  let child: AnyObject
  if (found) {
    const relation = relationOf(parent, found)
    const { [marks.parent]: namedParent, [marks.owner]: madeFor = '' } = found.metadata.annotations ?? {}
    // Sharing another parent's child would share its secrets, and lose it with that parent.
    if (namedParent && (relation === 'foreign' || relation === 'inherited')) throw ownershipConflict(kind, found)
    const isOurs =
      relation === 'child' ||
      relation === 'restored' ||
      (relation === 'unowned' && noted === fingerprint(found)) ||
      (relation === 'orphan' && (record.was?.includes(madeFor) || isRetained(found, marks)))
    child = await children.mark(kind, found, isOurs ? 'ensured' : 'used', { retain })
    if (child === found) children.skip(kind, child)
  } else {
    child = await createChild(children, kind, bodyOf(parent, kind, key, 'ensured', await make(), retain), 'create')
    if (!child.metadata.uid) return child
    if (noted !== undefined)
      children.warn('Recreated', `${describe(kind, key)} was deleted, and has been made anew. Edits to it are lost.`)
  }
  parent.keepRecord()
  ;(record.children ??= {})[entry] = relationOf(parent, child) === 'child' ? fingerprint(child) : ''
  return child
}

/** The name is chosen here, so that the child can carry it as a mark, and a create whose reply is lost can be looked up. */
export async function create(
  children: ChildClient,
  kind: Kind,
  prefix: ObjectKey,
  given: object,
  { retain }: RetainOptions = {},
): Promise<AnyObject> {
  const suffix = Array.from({ length: SUFFIX.length }, () => SUFFIX.letters[randomInt(SUFFIX.letters.length)]).join('')
  const key = { ...prefix, name: prefix.name.slice(0, SUFFIX.longestPrefix) + suffix }
  const body = bodyOf(children.parent, kind, key, 'created', given, retain)
  children.parent.keepRecord()
  return createChild(children, kind, { ...body, metadata: { ...body.metadata, generateName: prefix.name } }, 'create')
}
