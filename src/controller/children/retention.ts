/**
 * Keeps a child that the parent's last edit retains, even if the parent is deleted before any reconcile has seen it.
 *
 * The garbage collector would take the child by its owner reference. So a handler that passes the option `retain` with
 * a false value, and may therefore pass a true one later, makes the parent hold a finalizer.
 */
import { type Kind, resourceName } from '../../resource/kind.ts'
import type { AnyObject } from '../../resource/object.ts'
import type { RetainOptions } from '../api/context.ts'
import type { Origin } from '../api/marks.ts'
import { heldFinalizer, type ParentRecord } from '../api/record.ts'
import { childId, describe } from '../api/report.ts'
import { inputHash, type Parent } from '../reconcile/parent.ts'
import type { ChildClient } from './child-client.ts'
import { isRetained } from './ownership.ts'

interface Child {
  readonly kind: Kind
  readonly object: AnyObject
  readonly origin: Origin
}

/** @param name - A kind's resource, or an external's name. */
export function isRetainable({ retainable }: ParentRecord, name: string): boolean {
  return Array.isArray(retainable) && retainable.includes(name)
}

/** Records that the handler has passed a false `retain`. @returns Whether that is news. */
export function noteRetainable(record: ParentRecord, name: string, options?: RetainOptions): boolean {
  if (!options || !('retain' in options) || options.retain || isRetainable(record, name)) return false
  const known: readonly string[] = Array.isArray(record.retainable) ? record.retainable : []
  record.retainable = [...known, name].sort()
  return true
}

/** Call before a child is written. It gives a promise only if the finalizer has yet to be stored. */
export function holdIfRetainable(parent: Parent, kind: Kind, options?: RetainOptions): Promise<void> | undefined {
  const { record, marks } = parent
  if (!options || parent.isDeleting || !noteRetainable(record, resourceName(kind), options)) return undefined
  return parent.saveMarks(heldFinalizer(parent.latest, marks) ? undefined : marks.finalizer)
}

/** The children that would go with the parent, and that an edit could retain. A child of `create` is never asked for again. */
export function atStake(children: ChildClient): Child[] {
  const { record, marks } = children.parent
  return children.views
    .filter(({ kind }) => isRetainable(record, resourceName(kind)))
    .flatMap(({ kind }) =>
      children.list(kind).map((object) => ({ kind, object, origin: object.metadata.labels?.[marks.child] as Origin })),
    )
    .filter(({ object, origin }) => origin !== 'created' && !object.metadata.deletionTimestamp)
    .filter(({ object }) => !isRetained(object, marks))
}

/**
 * Call when a handler has returned, to record that this version of the parent has been seen. One that has skipped a
 * child, or returned before it, has not said what becomes of that child.
 *
 * @param wasAskedFor - Whether it asked for the child with this id.
 */
export function noteRetention(children: ChildClient, wasAskedFor: (id: string) => boolean): void {
  const { record, object, isDeleting } = children.parent
  if (!record.retainable || isDeleting) return
  if (atStake(children).every((child) => wasAskedFor(childId(child.kind, child.object.metadata))))
    record.retainableFor = inputHash(object)
}

/** Whether the parent has an edit that no reconcile has seen to its end, and that may retain a child. */
export function mayRetainMore(children: ChildClient): boolean {
  const { record, object } = children.parent
  return record.retainable !== undefined && record.retainableFor !== inputHash(object) && atStake(children).length > 0
}

/**
 * Takes the owner reference off the children that are wanted, and off those of which that is not known.
 *
 * @param wishes - By id, whether the last spec retains each child that the handler asked for, removed or pruned.
 * @param doubt - Why the others may be wanted too.
 */
export async function retainAsWished(
  children: ChildClient,
  wishes: ReadonlyMap<string, boolean>,
  doubt: string,
): Promise<void> {
  for (const { kind, object, origin } of atStake(children)) {
    const wish = wishes.get(childId(kind, object.metadata))
    if (wish === false) continue
    await children.mark(kind, object, origin, { retain: true })
    if (!wish) children.warn('ChildLeft', `${describe(kind, object.metadata)} was not deleted: ${doubt}.`)
  }
}
