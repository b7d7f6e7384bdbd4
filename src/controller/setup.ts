import type { Cache } from '../cache/cache.ts'
import type { Indexer } from '../cache/object-store.ts'
import type { View } from '../cache/view.ts'
import type { Client } from '../client/api.ts'
import type { Authority } from '../lease/authority.ts'
import { messageOf } from '../resource/errors.ts'
import { type Kind, sameKind } from '../resource/kind.ts'
import { type AnyObject, formatKey } from '../resource/object.ts'
import { type Labels, requirementsOf } from '../resource/selector.ts'
import type { Logger } from '../telemetry/logger.ts'
import type { Tracing } from '../telemetry/tracing.ts'
import type { Controller } from './define-controller.ts'
import type { Watcher } from './define-watcher.ts'
import { Dependencies } from './dependencies.ts'
import type { EventRecorder } from './events.ts'
import { type Marks, marksOf } from './marks.ts'
import { namedParent, placeOf } from './ownership.ts'
import type { OwnWrites } from './own-writes.ts'
import type { Install } from './record.ts'
import type { ReconcileReport } from './report.ts'
import type { Indexes, Watch } from './uses.ts'

/** What all the loops of one operator share. */
export interface Shared {
  readonly operator: string
  /** Absent for all. */
  readonly namespaces?: readonly string[]
  readonly client: Client
  readonly cache: Cache
  readonly log: Logger
  readonly tracing: Tracing
  readonly events: EventRecorder
  readonly ownWrites: OwnWrites
  readonly authority: Pick<Authority, 'owns' | 'enter'>
  readonly dryRun: boolean
  /** The key of the Lease that its replicas share, if they elect a leader. */
  readonly lease?: string
  /** The finalizers that any of its controllers and watchers answers for. */
  readonly knownFinalizers: ReadonlySet<string>
  /** Without it, no pass collects the details of a report. `redact` masks the Secret values that the pass saw. */
  readonly onReconcile?: (report: ReconcileReport, redact: (text: string) => string) => void
}

/** A view with the author's indexes. */
export interface Source {
  readonly view: View
  readonly indexers: ReadonlyMap<string, Indexer>
  readonly map?: Watch['map']
}

/** A declaration bound to an operator's caches. */
export interface Setup extends Shared {
  readonly declaration: Controller | Watcher
  readonly marks: Marks
  /** Whether this loop keeps the standard conditions. */
  readonly conditions: boolean
  readonly install: Install
  readonly parents: Source
  /** The metadata of the parents that it holds, inside its filter or not. Absent without a filter. */
  readonly held?: View
  readonly watched: readonly Source[]
  readonly owned: readonly View[]
  /** Files children under their `parent` annotation. */
  readonly byParent: Indexer
  /** Files children that have no owner reference under their `owner` annotation. */
  readonly byOwner: Indexer
  readonly dependencies: Dependencies
}

export function setUp(shared: Shared, declaration: Controller | Watcher, conditions: boolean): Setup {
  const { cache, operator } = shared
  const log = shared.log.child({ controller: declaration.name })
  const marks = marksOf(operator, declaration)
  const source = (view: View, { indexes = {}, map }: { indexes?: Indexes<AnyObject>; map?: Watch['map'] }): Source => {
    const indexers = new Map(Object.entries(indexes).map(([name, index]) => [name, safeIndexer(name, index, log)]))
    for (const indexer of indexers.values()) view.addIndex(indexer)
    return { view, indexers, map }
  }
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
  const labelled = (key: string): Labels => ({ matchExpressions: [{ key, operator: 'Exists' }] })
  const owned = declaration.owns.map((kind) => cache.view(kind, { labels: labelled(marks.child) }))
  for (const view of owned) for (const indexer of [byParent, byOwner]) view.addIndex(indexer)
  const { kind, namespaces, labels, fields } = declaration
  const requirements = requirementsOf(labels)
  const filter = requirements.length > 0 || fields ? { labels: { matchExpressions: requirements }, fields } : undefined
  const finalizes =
    declaration.type === 'watcher' ? (declaration.add ?? declaration.delete ?? declaration.leave) : declaration.finalize
  const follows = filter && (finalizes !== undefined || owned.length > 0)
  return {
    ...shared,
    log,
    declaration,
    marks,
    conditions,
    install: { filter, lease: shared.lease },
    held: follows ? cache.view(kind, { namespaces, labels: labelled(marks.held), metadataOnly: true }) : undefined,
    parents: source(cache.view(declaration.kind, declaration), declaration),
    watched: declaration.watches.map((watch) => source(cache.view(watch.watched, watch), watch)),
    owned,
    byParent,
    byOwner,
    dependencies: new Dependencies(),
  }
}

/** Every view of a kind that this loop has. */
export function sourcesOf({ parents, watched, owned }: Setup, kind: Kind): Source[] {
  return [parents, ...watched, ...owned.map((view) => ({ view, indexers: new Map() }))].filter(({ view }) =>
    sameKind(view.kind, kind),
  )
}

/** One bad object must not stop the watch for the others. */
function safeIndexer(name: string, index: Indexes<AnyObject>[string], log: Logger): Indexer {
  let warned = false
  return (object) => {
    try {
      return [index(object) ?? []].flat()
    } catch (error) {
      if (!warned) log.warn(`Index "${name}" leaves out ${object.kind} ${object.metadata.name}: ${messageOf(error)}`)
      warned = true
      return []
    }
  }
}
