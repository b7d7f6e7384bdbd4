/**
 * Keeps a failing reconcile from waking itself. Each of its writes comes back as a watch event, and so does whatever
 * other controllers do about that write. Running for those would bypass the backoff.
 */
import type { AnyObject } from '../resource/object.ts'
import { childId } from './family.ts'
import type { Trigger } from './report.ts'

/** Set after a reconcile that wrote something and failed. Times are those of `performance.now()`. */
export interface Hold {
  /** The ids of the objects that it wrote. */
  readonly written: ReadonlySet<string>
  /** Present if it wrote to its own object: the generation that it left. */
  readonly wroteParent?: { readonly generation?: number }
  /** When the backoff ends. */
  until: number
  /** From when a change to any other object may end it early. */
  readonly othersFrom: number
}

/** A change to something that the reconcile only read may be a person's fix, and so waits no longer than this. */
export const LONGEST_HOLD_FOR_OTHERS: number = 10_000

/** When these triggers may run the object. A person's edit or an outside trigger runs it at once. */
export function heldUntil(hold: Hold, object: AnyObject, triggers: readonly Trigger[]): number {
  const { generation, deletionTimestamp } = object.metadata
  const timeOf = ({ cause, object: other }: Trigger): number => {
    if (other) return hold.written.has(childId(other.kind, other)) ? hold.until : hold.othersFrom
    const mayBeEcho = cause === 'changed' && hold.wroteParent && hold.wroteParent.generation === generation
    return mayBeEcho && !deletionTimestamp ? hold.othersFrom : 0
  }
  return Math.min(hold.until, ...triggers.map(timeOf))
}
