/**
 * Decides whose a thing outside the cluster is, from the mark that is stored with it. The mark is a stored format.
 *
 * The parent's record cannot prove that: after a crash between recording and creating, anyone may have taken the name,
 * and whoever may edit the parent may edit its record. So the record only says where to look.
 *
 * A mark is `<place>-<first>-<last>-<cluster>`. The place is a hash of the controller and the parent's key, which tells a
 * copy from a restore. Then come the fingerprints of the object that the thing was made for, and of the one that holds
 * it now. With both, the same backup can be restored more than once. Only in the holder's own cluster does a restore
 * prove that the holder is gone: elsewhere it may be a drill, beside an original that is alive.
 */
import { hashJson } from '../../resource/json.ts'
import { formatKey } from '../../resource/object.ts'
import type { Owner } from '../children/ownership.ts'

/** A parent, and the id of its cluster. */
export interface Holder extends Owner {
  readonly cluster: string
}

/** Its value is a cluster's id, so that it allows nothing where a later export carries it. */
const MOVED_TO = 'setpoint.dev/moved-to'

/**
 * - `own` is held by this very object. Nothing else is ever deleted.
 * - `restored` is held by an object that this one was restored from, and is taken back unasked.
 * - `elsewhere` is the same, but was held in another cluster, so a person has to say that it has moved.
 * - `superseded` was this object's until one that was restored from it took it, as in a move to another cluster.
 * - `namesake` was left by an earlier parent of this name. It and an `unmarked` thing may be adopted.
 */
export type Standing = 'own' | 'restored' | 'elsewhere' | 'superseded' | 'namesake' | 'unmarked' | 'foreign'

const MARK = /^([\da-f]{12})-([\da-f]{12})-([\da-f]{12})(?:-([\da-f]{8}))?$/

function placesOf({ object, marks }: Owner): string[] {
  return marks.names.map((name) => hashJson([marks.operator, name, formatKey(object.metadata)]).slice(0, 12))
}

/** @param wasHeld - Whether this very object has seen its own mark on the thing. */
export function standingOf(owner: Holder, mark: string | undefined, wasHeld: boolean = false): Standing {
  const [, place, first = '', last = '', cluster] = MARK.exec(mark ?? '') ?? []
  const { for: own, was = [] } = owner.record
  if (!place) return 'unmarked'
  if (!placesOf(owner).includes(place)) return 'foreign'
  if (last === own) return 'own'
  if (wasHeld || first === own) return 'superseded'
  if (!was.includes(first) && !was.includes(last)) return 'namesake'
  return [cluster, owner.object.metadata.annotations?.[MOVED_TO]].includes(owner.cluster) ? 'restored' : 'elsewhere'
}

/** The mark to store with a thing that this parent may have, and that has the mark `found` now. */
export function markFor(owner: Holder, found?: string): string {
  const standing = standingOf(owner, found)
  if (found && standing === 'own') return found
  const first = standing === 'restored' ? found?.split('-')[1] : owner.record.for
  return `${placesOf(owner)[0]}-${first}-${owner.record.for}-${owner.cluster}`
}

/** Why a parent may not change a thing, and what to do about it. */
export function obstacleTo(standing: Standing, adopt: boolean, cluster: string): string | undefined {
  const handOver = 'To move it here, remove its mark in that system and ask for adoption.'
  if (standing === 'foreign') return `belongs to another object. Choose another name. ${handOver}`
  if (standing === 'superseded')
    return `has passed to another object of this name, such as one that was restored elsewhere. ${handOver}`
  if (standing === 'elsewhere')
    return (
      'is held by the object in another cluster that this one was restored from, and has been left as it is. ' +
      `If that object is gone for good, annotate this one with ${MOVED_TO}=${cluster} to take it over.`
    )
  if (adopt || standing === 'own' || standing === 'restored') return undefined
  const whose = standing === 'namesake' ? 'was left by an earlier object of this name' : 'has no mark of this operator'
  return `exists and ${whose}. Choose another name, or ask for adoption.`
}
