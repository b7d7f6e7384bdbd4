/** Recognises a write to a child as one more round of a fight, and makes it only when the fight's pause is over. */
import { displacedManager, ownershipOf } from '../../cache/transform.ts'
import { type Kind, sameKind } from '../../resource/kind.ts'
import type { AnyObject } from '../../resource/object.ts'
import { ParentChangedError, WaitingError } from '../api/errors.ts'
import { namedParent } from '../api/marks.ts'
import type { ObjectId } from '../api/report.ts'
import { type Body, standIn } from './body.ts'
import type { ChildClient } from './child-client.ts'
import { rewrittenFields } from './drift.ts'
import { formatPath, type Path, setAt } from './field-set.ts'
import type { Round } from './fights.ts'
import { relationOf } from './ownership.ts'

/** A write that is about to be made. */
export interface Write {
  readonly kind: Kind
  readonly body: Body
  readonly hash: string
  readonly live: AnyObject | undefined
  /** The applied fields that others have taken. */
  readonly lost?: readonly Path[]
}

/** @returns The child, and whether this was a round. During a pause the child is given as it is, and the reconcile fails at its end. */
export async function damped(
  children: ChildClient,
  write: Write,
  send: () => Promise<AnyObject>,
): Promise<[AnyObject, isRound: boolean]> {
  const { fights, deferred } = children
  const { kind, body, live } = write
  const [round, rival] = roundOf(children, write)
  if (!round) return [await send(), false]
  const pause = fights.pauseBefore(kind, body.metadata, round)
  if (pause) return (deferred.push(pause), [live ?? standIn(body), true])
  try {
    const child = await send()
    const isRecreated = live && live.metadata.uid !== child.metadata.uid
    fights.count(kind, body.metadata, round, rival ?? (live && displacedManager(live, child)), isRecreated)
    return [child, true]
  } catch (error) {
    // Recreating ends the reconcile while the old child is being deleted.
    if (error instanceof WaitingError && !(error instanceof ParentChangedError))
      fights.count(kind, body.metadata, round, rival, true)
    throw error
  }
}

/** Says how a write repeats earlier ones, if it does, and who the other side is if that is known beforehand. */
function roundOf(children: ChildClient, { kind, body, hash, live, lost = [] }: Write): [round?: Round, rival?: string] {
  const { fights, parent, views } = children
  const { marks } = parent
  if (!live) return fights.wasDeleted(kind, body.metadata, hash) ? [{ cause: 'deleted', fields: [], hash }] : []
  if (lost.length > 0) {
    const takenBy = new Map<string, string>()
    for (const [manager, text] of ownershipOf(live)?.others.toReversed() ?? []) {
      const set: unknown = JSON.parse(text)
      for (const path of lost) if (path[0] && setAt(set, ...path)) takenBy.set(formatPath(path), manager)
    }
    return [{ cause: 'changed', fields: lost.map(formatPath), takenBy, hash }]
  }
  // An object that is absent from the children's cache may be another of that kind, which the handler watches.
  const isGone = (id: ObjectId): boolean => !children.options.cache.peek(id.kind, id)
  const isChild = (id: ObjectId): boolean => {
    const view = views.find((each) => sameKind(each.kind, id.kind))
    const object = view?.get(id)
    return object ? relationOf(parent, object) === 'child' : view !== undefined && isGone(id)
  }
  const { [marks.hash]: liveHash, [marks.parent]: mark } = live.metadata.annotations ?? {}
  const isOthers = mark && !namedParent(live, marks)
  if (liveHash && !isOthers && !fights.isWokenOnlyBy(isChild)) return []
  const differing = rewrittenFields(body, live).map(formatPath)
  const fields = differing.filter((field) => !field.includes(marks.prefix))
  const controller = `${marks.operator}/${isOthers ? mark.split('/')[0] : marks.names[0]}`
  if (liveHash && !isOthers) return [{ cause: 'unstable', fields, hash }, controller]
  return mark
    ? [{ cause: 'changed', fields: fields.length > 0 ? fields : differing, hash }, isOthers ? controller : undefined]
    : []
}
