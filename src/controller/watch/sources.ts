/** The caches that one controller reads: its own objects, what it watches, and its children. */
import type { Cache } from '../../cache/cache.ts'
import { matcherOf, type Term, termsOf } from '../../cache/matching.ts'
import type { Indexer } from '../../cache/object-store.ts'
import type { ShardRule } from '../../cache/share.ts'
import type { View } from '../../cache/view.ts'
import { messageOf, TerminalError } from '../../resource/errors.ts'
import type { Kind } from '../../resource/kind.ts'
import { type AnyObject, formatKey } from '../../resource/object.ts'
import { type Labels, requirementsOf } from '../../resource/selector.ts'
import type { Logger } from '../../telemetry/logger.ts'
import { maskerOf } from '../../telemetry/masked-logger.ts'
import { hasChildren } from '../api/declaration.ts'
import type { Controller } from '../api/define-controller.ts'
import { type Marks, namedParent, placeOf } from '../api/marks.ts'
import type { Indexes, Query, Watch } from '../api/uses.ts'
import type { Criteria } from './read-tracker.ts'
import { OWN_OBJECTS, ownChildren } from './shard-rules.ts'

/** A view with the author's indexes. */
export interface Source {
  readonly view: View
  readonly indexers: ReadonlyMap<string, Indexer>
  readonly map?: Watch['map']
  readonly triggerOn?: Watch['triggerOn']
}

/** The cached children of all of a controller's objects. */
export interface Owned {
  /** Those of `owns`. */
  readonly views: readonly View[]
  /** Those of kinds that are known only at run time, while any parent has such a child. */
  readonly opened: ReadonlySet<View>
  open(kind: Kind): View
  close(view: View): void
  /** Gets each view that `open` makes. */
  onOpen?: (view: View) => void
  /** Files children under the key of the parent that they name. */
  readonly byParent: Indexer
  /** Files children that have no owner reference under the fingerprint of the parent that they were made for. */
  readonly byOwner: Indexer
}

export interface Sources {
  readonly parents: Source
  /** The metadata of the parents that hold the controller's finalizer, inside its filter or not. Absent without a filter. */
  readonly held?: View
  readonly watched: readonly Source[]
  readonly owned: Owned
}

function labelled(key: string): Labels {
  return { matchExpressions: [{ key, operator: 'Exists' }] }
}

export function openSources(
  cache: Cache,
  controller: Controller,
  marks: Marks,
  log: Logger,
  shardRule: ShardRule = OWN_OBJECTS,
): Sources {
  const { kind, namespaces, labels, fields, watches, finalize } = controller
  const source = (
    view: View,
    { indexes = {}, map, triggerOn }: Pick<Watch, 'indexes' | 'map' | 'triggerOn'>,
  ): Source => {
    const indexers = new Map(Object.entries(indexes).map(([name, index]) => [name, safeIndexer(name, index, log)]))
    for (const indexer of indexers.values()) view.addIndex(indexer)
    return { view, indexers, map, triggerOn }
  }
  const isFiltered = requirementsOf(labels).length > 0 || fields || (cache.selection && kind.scope === 'Namespaced')
  const mayHoldOutside = isFiltered && (finalize || hasChildren(controller))
  return {
    owned: openOwned(cache, controller, marks),
    parents: source(cache.view(kind, { namespaces, labels, fields, selectedOnly: true, shardRule }), controller),
    held: mayHoldOutside
      ? cache.view(kind, {
          namespaces,
          labels: labelled(marks.held),
          metadataOnly: true,
          ignoresSelector: true,
          shardRule: OWN_OBJECTS,
        })
      : undefined,
    watched: watches.map((watch) => source(cache.view(watch.watched, watch), watch)),
  }
}

function openOwned(cache: Cache, { owns }: Controller, marks: Marks): Owned {
  const byParent: Indexer = (child) => {
    const parent = namedParent(child, marks)
    if (!parent) return []
    const { namespace } = child.metadata
    // A child that was restored into another namespace still names the parent in the old one.
    const hasMoved =
      parent.namespace && parent.namespace !== namespace && placeOf(child, marks) !== formatKey(child.metadata)
    return hasMoved ? [formatKey(parent), formatKey({ namespace, name: parent.name })] : [formatKey(parent)]
  }
  const byOwner: Indexer = ({ metadata }) => {
    const owner = metadata.annotations?.[marks.owner]
    return owner && !metadata.ownerReferences?.some(({ controller }) => controller) ? [owner] : []
  }
  const viewOf = (kind: Kind, onDemand?: boolean): View => {
    const view = cache.view(kind, { labels: labelled(marks.child), onDemand, shardRule: ownChildren(marks) })
    for (const indexer of [byParent, byOwner]) view.addIndex(indexer)
    return view
  }
  const opened = new Set<View>()
  const owned: Owned = {
    views: owns.map((kind) => viewOf(kind)),
    opened,
    byParent,
    byOwner,
    open(kind) {
      const view = viewOf(kind, true)
      opened.add(view)
      owned.onOpen?.(view)
      return view
    },
    close(view) {
      opened.delete(view)
      view.close()
    },
  }
  return owned
}

/** Every source that a handler can read. */
export function readableSources({ parents, watched, owned }: Sources): Source[] {
  return [parents, ...watched, ...owned.views.map((view) => ({ view, indexers: new Map() }))]
}

/** What a query asks for. `index` can be answered only with the indexers of a source. */
export function criteriaOf({ namespace, labels, fields, index = {} }: Query, source?: Source): Criteria {
  const selection = { namespace: source?.view.kind.scope === 'Cluster' ? undefined : namespace, labels, fields }
  const [selected, indexed] = [matcherOf(selection), source ? indexTerms(source, index) : []]
  return {
    terms: [...indexed, ...termsOf(selection)],
    matches: (object) =>
      selected(object) && indexed.every(({ indexer, values }) => indexer(object).some((each) => values.includes(each))),
  }
}

/** The cached objects that match a query. */
export function select(source: Source, query: Query): AnyObject[] {
  const { view } = source
  const namespace = view.kind.scope === 'Cluster' ? undefined : query.namespace
  return view
    .candidates(namespace, query.labels, indexTerms(source, query.index))
    .filter(criteriaOf(query, source).matches)
}

function indexTerms({ view, indexers }: Source, index: Query['index'] = {}): Term[] {
  return Object.entries(index).map(([name, value]) => {
    const indexer = indexers.get(name)
    if (!indexer) throw new TerminalError(`Cannot look up ${view.kind.kind} by "${name}": declare it under "indexes".`)
    return { indexer, values: [value] }
  })
}

/** One bad object must not stop the watch for the others. */
function safeIndexer(name: string, index: Indexes<AnyObject>[string], log: Logger): Indexer {
  let warned = false
  return (object) => {
    try {
      return [index(object) ?? []].flat()
    } catch (error) {
      if (warned) return []
      warned = true
      const cause = maskerOf(log).about(object).mask(messageOf(error))
      log.warn(`Index "${name}" leaves out ${object.kind} ${object.metadata.name}: ${cause}`)
      return []
    }
  }
}
