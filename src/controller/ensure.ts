/**
 * Creates a child once, and then leaves its content alone.
 *
 * `kubectl replace` drops an object's labels and owners but keeps its UID. So the parent notes, in an annotation,
 * a hash of the UID of each child made for it: that tells a replaced child from an object that the user made.
 */
import { hashJson, isJsonObject } from '../resource/json.ts'
import type { Kind } from '../resource/kind.ts'
import { type AnyObject, formatKey, type ObjectKey } from '../resource/object.ts'
import { waitingFor } from './child-deletion.ts'
import { bodyOf, childId, findChild, remark } from './children.ts'
import { beforeChildWrite, childKey, clashWith, describe, relationOf } from './family.ts'
import type { Pass } from './pass.ts'

/** By child id: the hash of an owned child's UID, or empty for the user's own object. */
export type Ensured = Map<string, string>

const MOST_NOTED = 64

function noted({ setup }: Pass, parent: AnyObject): Ensured {
  try {
    const notes: unknown = JSON.parse(parent.metadata.annotations?.[setup.marks.ensured] ?? '{}')
    const entries = Object.entries(
      isJsonObject(notes) && notes['for'] === stamp(parent) && isJsonObject(notes['children']) ? notes['children'] : {},
    )
    return new Map(entries.map(([id, hash]) => [id, String(hash)]))
  } catch {
    return new Map()
  }
}

/** Not the UID itself, which salts a Secret's digest. */
function stamp({ metadata }: AnyObject): string {
  return hashJson(metadata.uid).slice(0, 12)
}

export async function ensure(
  pass: Pass,
  ensured: Ensured,
  kind: Kind,
  name: string | ObjectKey,
  make: () => object | Promise<object>,
): Promise<AnyObject> {
  const key = childKey(pass, kind, name)
  const id = childId(kind, key)
  pass.dependOn(kind, formatKey(key))
  let child = await findChild(pass, kind, key)
  if (child?.metadata.deletionTimestamp) throw waitingFor(kind, child)
  const note = noted(pass, pass.latest).get(id)
  if (child) {
    const relation = relationOf(pass, child)
    // Sharing it would share its secrets, and lose it with the other parent.
    if (relation === 'foreign' && child.metadata.annotations?.[pass.setup.marks.parent]) throw clashWith(kind, child)
    const isOurs = relation === 'child' || (relation === 'unowned' && note === stamp(child))
    const found = child
    child = await remark(pass, kind, found, isOurs ? 'ensured' : 'used')
    if (child === found && pass.setup.onReconcile) pass.skipped.push({ kind, name: key.name, namespace: key.namespace })
  } else {
    const body = bodyOf(pass, kind, key, 'ensured', await make())
    await beforeChildWrite(pass, key)
    child = await pass.send({ verb: 'create', kind, name: key.name, namespace: key.namespace, body })
    if (note !== undefined)
      pass.event({
        type: 'Warning',
        reason: 'Recreated',
        message: `${describe(kind, key)} was deleted, and has been made anew. Edits to it are lost.`,
      })
  }
  ensured.set(id, relationOf(pass, child) === 'child' ? stamp(child) : '')
  return child
}

/** One write for all of a pass's `ensure` calls, and none if they found nothing new. */
export async function noteEnsured(pass: Pass, ensured: Ensured): Promise<void> {
  if (ensured.size === 0 || pass.finalizing) return
  await pass.edit('metadata', (parent) => {
    const known = noted(pass, parent)
    if ([...ensured].every(([id, hash]) => known.get(id) === hash)) return parent.metadata
    const earlier = [...known].filter(([id]) => !ensured.has(id)).slice(0, MOST_NOTED)
    const children = Object.fromEntries([...earlier, ...ensured].sort(([a], [b]) => (a < b ? -1 : 1)))
    // A copy of the parent's manifest carries the annotation along, and must not inherit what it says.
    const notes = JSON.stringify({ for: stamp(parent), children })
    return { ...parent.metadata, annotations: { ...parent.metadata.annotations, [pass.setup.marks.ensured]: notes } }
  })
}
