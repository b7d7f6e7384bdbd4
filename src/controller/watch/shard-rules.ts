/** Which parents and children a sharded replica keeps. When in doubt, every replica keeps an object. */
import type { ShardRule } from '../../cache/share.ts'
import { type AnyObject, formatKey, parseKey } from '../../resource/object.ts'
import { type Marks, placeOf } from '../api/marks.ts'

/**
 * The objects in the replica's slots. Also any that is being deleted: the next holder needs its propagation policy,
 * which shows only for a moment.
 */
export const OWN_OBJECTS: ShardRule = {
  id: 'own',
  needs: ({ metadata }, covers) => metadata.deletionTimestamp !== undefined || covers(formatKey(metadata)),
}

/** The same, and the objects of other slots that `isShared` picks. */
export function ownObjectsAnd(id: string, isShared: (object: AnyObject) => boolean): ShardRule {
  return { id, needs: (object, covers) => OWN_OBJECTS.needs(object, covers) || isShared(object) }
}

/** The children of the parents in the replica's slots, whichever of the operator's controllers made them. */
export function ownChildren(marks: Marks): ShardRule {
  return {
    id: 'children',
    needs(child, covers) {
      const parent = onlyParentOf(child, marks)
      return parent === undefined || covers(parent)
    },
  }
}

/**
 * The key of the one parent that can have a claim on a child. There is none for an object that `ensure` found, nor for a
 * child that has moved or is outside its parent's namespace, which a restored parent in any namespace may adopt.
 */
function onlyParentOf(child: AnyObject, marks: Marks): string | undefined {
  const { metadata } = child
  const mark = metadata.annotations?.[marks.parent]
  if (!mark) return undefined
  const parent = parseKey(mark.slice(mark.indexOf('/') + 1))
  const place = placeOf(child, marks)
  const owner = metadata.ownerReferences?.find(({ controller }) => controller)
  const isPlain =
    (!parent.namespace || parent.namespace === metadata.namespace) &&
    (!place || place === formatKey(metadata)) &&
    (!owner || owner.name === parent.name)
  return isPlain ? formatKey(parent) : undefined
}
