/** The first view. Searching, ordering and paging happen here, so the page is as light at 10,000 objects as at 100. */
import type { Informer } from '../cache/informer.ts'
import type { ControllerLoop } from '../controller/runtime/controller-loop.ts'
import type { Manager } from '../controller/runtime/manager.ts'
import { resourceName } from '../resource/kind.ts'
import { type AnyObject, formatKey } from '../resource/object.ts'
import { formatLabels } from '../resource/selector.ts'
import type { Redact } from './diff.ts'
import type { History } from './history.ts'
import { rowOf } from './row.ts'
import { upgradeOf } from './upgrades.ts'
import { type Overview, type PageData, type Row, STATES, type Watch } from './wire.ts'

const PAGE_SIZE = 100

/** One object, as each controller that works on it has it. */
interface SharedObject {
  readonly key: string
  readonly shares: { readonly loop: ControllerLoop; readonly object: AnyObject }[]
}

function objectsOf(loops: readonly ControllerLoop[]): Iterable<SharedObject> {
  const byUid = new Map<string, SharedObject>()
  for (const loop of loops)
    for (const object of loop.sources.parents.view.values()) {
      const { uid } = object.metadata
      const shared = byUid.get(uid) ?? { key: formatKey(object.metadata), shares: [] }
      shared.shares.push({ loop, object })
      byUid.set(uid, shared)
    }
  return byUid.values()
}

/** The row of the controller that most needs attention, with the flags of all. */
function joined(rows: readonly Row[]): Row {
  const worst = rows.reduce((first, each) => (rankOf(each) < rankOf(first) ? each : first))
  if (rows.length === 1) return worst
  const all = [worst, ...rows.filter((row) => row !== worst)]
  const controllers = all.map(({ controller, state }) => ({ controller, state }))
  return { ...worst, flags: all.flatMap(({ flags }) => flags), controllers }
}

function matches(rows: readonly Row[], words: readonly string[]): boolean {
  const text = rows
    .flatMap(({ kind, key, controller, state, message, flags }) => [
      kind,
      key,
      controller,
      state,
      message,
      ...flags.map((flag) => `${flag.name} ${flag.text}`),
    ])
    .join(' ')
    .toLowerCase()
  return words.every((word) => text.includes(word))
}

/** A flagged object comes right after the failing and the stalled, however ready it looks. */
function rankOf({ state, flags }: Row): number {
  const rank = STATES.findIndex((each) => each === state)
  return flags.length > 0 ? Math.min(rank, STATES.indexOf('stalled') + 0.5) : rank
}

function watchOf({ kind, selection, store, problem, synced, served }: Informer): Watch {
  return {
    resource: resourceName(kind),
    scope: [
      selection.namespace,
      formatLabels(selection.labels),
      selection.fields,
      selection.metadataOnly && 'metadata only',
    ]
      .filter(Boolean)
      .join(', '),
    objects: store.size,
    health: problem ? 'down' : !synced ? 'listing' : served ? 'live' : 'not served',
    problem,
  }
}

export function overviewOf(
  manager: Manager,
  history: History,
  query: URLSearchParams,
  answer: PageData,
  redact: Redact,
): Overview {
  const words = query.get('q')?.toLowerCase().match(/\S+/g) ?? []
  const chosen = query.get('state')
  const counts: Record<string, number> = {}
  const found: { key: string; rank: number; masked: () => Row }[] = []
  let total = 0
  for (const { key, shares } of objectsOf(manager.loops)) {
    // Masking 10,000 messages each second would hold up reconciles, so only those that are shown or found are masked.
    const rowsWith = (mask: Redact): Row[] =>
      shares.map(({ loop, object }) => rowOf(history, loop, key, object, answer.now, mask))
    const rows = rowsWith((text) => text)
    total++
    // A search that matched a Secret's value would give it away, one letter at a time.
    if (words.length > 0 && !(matches(rows, words) && matches(rowsWith(redact), words))) continue
    const row = joined(rows)
    const groups: string[] = row.flags.length > 0 ? [row.state, 'flagged'] : [row.state]
    for (const group of groups) counts[group] = (counts[group] ?? 0) + 1
    if (!chosen || groups.includes(chosen))
      found.push({ key, rank: rankOf(row), masked: () => joined(rowsWith(redact)) })
  }
  found.sort((a, b) => a.rank - b.rank || (a.key < b.key ? -1 : Number(a.key > b.key)))
  const page = Math.min(Math.floor(Number(query.get('page'))) || 1, Math.ceil(found.length / PAGE_SIZE))
  const offset = Math.max(0, page - 1) * PAGE_SIZE
  return {
    ...answer,
    rows: found.slice(offset, offset + PAGE_SIZE).map(({ masked }) => masked()),
    offset,
    pageSize: PAGE_SIZE,
    matches: found.length,
    total,
    counts,
    upgrades: manager.loops.flatMap((loop) => upgradeOf(loop) ?? []),
    queues: manager.loops.map((loop) => ({
      name: loop.name,
      depth: loop.depth(),
      running: loop.ages().length,
      workers: loop.concurrency,
    })),
    watches: manager.cluster.cache.informers.map(watchOf),
    leases: manager.elector.leases(),
  }
}
