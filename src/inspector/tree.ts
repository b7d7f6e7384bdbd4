/** An object's children, and theirs, from the caches alone: looking at the page sends nothing to the API server. */
import type { View } from '../cache/view.ts'
import { externalsIn, ownRecord } from '../controller/api/record.ts'
import type { ObjectId, ReconcileReport } from '../controller/api/report.ts'
import { isRetained } from '../controller/children/ownership.ts'
import type { ControllerLoop } from '../controller/runtime/controller-loop.ts'
import type { Owned } from '../controller/watch/sources.ts'
import { fieldOf } from '../resource/json.ts'
import { sameKind } from '../resource/kind.ts'
import { type AnyObject, formatKey, parseKey } from '../resource/object.ts'
import type { Redact } from './diff.ts'
import type { History } from './history.ts'
import { labelOf } from './hot-loop.ts'
import { rowOf } from './row.ts'
import { progressOf, stateOf } from './status.ts'
import { nameOf } from './story.ts'
import type { Branch, Child } from './wire.ts'

const MOST_CHILDREN = 100
const MOST_NODES = 500

interface Member extends Pick<Child, 'origin'> {
  readonly object: AnyObject
}

function cached({ views }: Owned, id: ObjectId): AnyObject | undefined {
  return views.find(({ kind }) => sameKind(kind, id.kind))?.get(id)
}

/** What `ensure` found and does not own. Such an object does not name the parent, so only a reconcile can tell. */
export function usesOf(
  { sources: { owned }, marks }: ControllerLoop,
  report: ReconcileReport,
  earlier: readonly ObjectId[] = [],
): ObjectId[] {
  const key = formatKey(report.object)
  const marked = (object?: AnyObject): unknown => fieldOf(object?.metadata.labels, marks.child)
  const labelled = report.writes.filter(({ before, after }) => !marked(before) && marked(after))
  // A reconcile that ended early may not have come to them all.
  const unseen = report.result === 'success' || report.result === 'requeue' ? [] : earlier
  const used = [...unseen, ...report.skipped, ...labelled].filter((id) => {
    const object = cached(owned, id)
    return object && !owned.byParent(object).includes(key)
  })
  const distinct = new Map(
    used.map(({ kind, name, namespace }) => [labelOf({ kind, name, namespace }), { kind, name, namespace }]),
  )
  return [...distinct.values()].slice(0, MOST_CHILDREN)
}

/** What a parent's record lists outside the cluster. Such a thing is known to be ready only from a reconcile that succeeded. */
function externalsOf({ name: controller, sources, marks }: ControllerLoop, history: History, key: string): Child[] {
  const parent = sources.parents.view.get(parseKey(key))
  const result = history.get({ controller, key })?.last?.result
  const isSeen = result === 'success' || result === 'requeue'
  return externalsIn(parent && ownRecord(parent, marks)).map(({ type, name, keep, held }) => ({
    kind: type,
    name,
    origin: keep ? `external, ${keep === 'retain' ? 'retained' : 'observed'}` : 'external',
    state:
      parent?.metadata.deletionTimestamp && !keep
        ? 'deleting'
        : isSeen && (held || keep === 'observe')
          ? 'ready'
          : 'pending',
    children: [],
    more: 0,
  }))
}

export function treeOf(
  loops: readonly ControllerLoop[],
  history: History,
  root: ControllerLoop,
  rootKey: string,
  now: number,
  redact: Redact,
): Branch {
  const expanded = new Set<string>()
  let room = MOST_NODES

  function membersOf({ name: controller, sources: { owned }, marks }: ControllerLoop, key: string): Member[] {
    const childrenIn = (views: Iterable<View>, note?: string): Member[] =>
      [...views]
        .flatMap((view) => view.lookUp(owned.byParent, key))
        .map((object) => {
          const call = object.metadata.labels?.[marks.child]
          const notes = [note, call !== 'applied' && call, isRetained(object, marks) && 'retained']
          return { object, origin: notes.filter(Boolean).join(', ') || undefined }
        })
    const used = (history.get({ controller, key })?.uses ?? []).flatMap((id) => cached(owned, id) ?? [])
    return [
      ...childrenIn(owned.views),
      ...childrenIn(owned.opened, 'run-time kind'),
      ...used.map((object) => ({ object, origin: 'used' })),
    ]
  }

  function branch(owners: readonly ControllerLoop[], key: string): Branch {
    // Objects may use each other in a circle.
    const fresh = owners.filter(({ name }) => !expanded.has(`${name} ${key}`))
    for (const { name } of fresh) expanded.add(`${name} ${key}`)
    const members = fresh
      .flatMap((loop) => membersOf(loop, key))
      .map(({ object, origin }) => ({
        object,
        origin,
        state: stateOf(object),
        order: `${object.kind} ${formatKey(object.metadata)}`,
      }))
      .sort((a, b) => Number(a.state === 'ready') - Number(b.state === 'ready') || (a.order < b.order ? -1 : 1))
    const shown = members.slice(0, Math.min(MOST_CHILDREN, room))
    room -= shown.length
    const children = shown.map(({ object, origin, state }): Child => {
      const { metadata } = object
      const childKey = formatKey(metadata)
      const runners = loops.filter(({ sources }) => sources.parents.view.get(metadata)?.metadata.uid === metadata.uid)
      const row = runners[0] && rowOf(history, runners[0], childKey, object, now, redact)
      return {
        ...nameOf(object.kind, metadata, parseKey(key)),
        ...branch(runners, childKey),
        origin,
        state: !row || row.state === 'gone' || row.state === 'elsewhere' ? state : row.state,
        detail: row?.message ?? progressOf(object, redact),
        subject: row && { controller: row.controller, key: childKey },
      }
    })
    const outside = fresh.flatMap((loop) => externalsOf(loop, history, key))
    const listed = outside.slice(0, Math.min(MOST_CHILDREN, room))
    room -= listed.length
    return { children: [...children, ...listed], more: members.length - shown.length + outside.length - listed.length }
  }

  return branch([root], rootKey)
}
