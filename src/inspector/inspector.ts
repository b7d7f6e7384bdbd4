import type { RequestListener } from 'node:http'
import type { Registry } from 'prom-client'
import type { ReconcileReport } from '../controller/api/report.ts'
import type { ControllerLoop } from '../controller/runtime/controller-loop.ts'
import type { Manager } from '../controller/runtime/manager.ts'
import { parseKey } from '../resource/object.ts'
import { Charts } from './charts.ts'
import { watchDepartures } from './departures.ts'
import type { Redact } from './diff.ts'
import { History } from './history.ts'
import { inspectorListener, type Query } from './listener.ts'
import { overviewOf } from './overview.ts'
import { rowOf } from './row.ts'
import { conditionsOf, quoteCondition } from './status.ts'
import { treeOf, usesOf } from './tree.ts'
import type { Detail, PageData } from './wire.ts'

const MOST_CONDITIONS = 32

export interface InspectorOptions {
  readonly operator: string
  readonly manager: Manager
  readonly registry: Registry
  /** Masks the values of the Secrets that the operator's code has seen. */
  readonly redact: Redact
  /** The host that the server binds. */
  readonly bound: string
}

export interface Inspector {
  /** @param redact - Masks the values of the Secrets that the reconcile saw. */
  record(report: ReconcileReport, redact: Redact): void
  readonly listener: RequestListener
  stop(): void
}

export function createInspector(options: InspectorOptions): Inspector {
  const { operator, manager, registry, redact, bound } = options
  const [charts, departureOf] = [new Charts(registry, redact), watchDepartures(manager)]
  const loops = new Map<string | null, ControllerLoop>(manager.loops.map((loop) => [loop.name, loop]))
  const history = new History(
    ({ controller, key }) => loops.get(controller)?.sources.parents.view.get(parseKey(key)) !== undefined,
  )
  for (const { name: controller, sources } of manager.loops)
    sources.parents.view.onChange(({ key, current }) => current ?? history.tidy({ controller, key }))

  function answer(): PageData {
    return {
      operator,
      now: Date.now(),
      problems: [...manager.cluster.cache.problems(), ...manager.elector.problems()],
    }
  }

  function detailOf(query: URLSearchParams): Detail | undefined {
    const [loop, key] = [loops.get(query.get('controller')), query.get('key')]
    if (!loop || !key) return undefined
    const subject = { controller: loop.name, key }
    const object = loop.sources.parents.view.get(parseKey(key))
    const departure = departureOf(subject)
    if (!object && !departure && !history.get(subject)) return undefined
    const common = answer()
    const row = rowOf(history, loop, key, object, common.now, redact)
    const controllers = manager.loops.flatMap((each) => {
      const same = each.sources.parents.view.get(parseKey(key))
      if (!same || same.metadata.uid !== object?.metadata.uid) return []
      return { controller: each.name, state: rowOf(history, each, key, same, common.now, redact).state }
    })
    const [conditions, deletedAt] = [conditionsOf(object), object?.metadata.deletionTimestamp]
    return {
      ...common,
      ...treeOf(manager.loops, history, loop, key, common.now, redact),
      row: controllers.length > 1 ? { ...row, controllers } : row,
      departure,
      deletingSince: deletedAt ? Date.parse(deletedAt) : undefined,
      conditions: conditions.slice(0, MOST_CONDITIONS).map((each) => quoteCondition(each, redact)),
      moreConditions: Math.max(0, conditions.length - MOST_CONDITIONS),
      finalizers: object?.metadata.finalizers ?? [],
      // With no runs, what is kept belongs to a deleted object of the same name.
      timeline: row.runs > 0 ? history.timeline(subject) : [],
    }
  }

  const queries = new Map<string, Query>([
    ['/api/health', answer],
    ['/api/objects', (query) => overviewOf(manager, history, query, answer(), redact)],
    ['/api/object', detailOf],
    ['/api/metrics', async () => ({ ...(await charts.read()), ...answer() })],
  ])
  return {
    listener: inspectorListener(bound, queries),
    stop: () => charts.stop(),
    record(report, redactInRun) {
      const track = history.record(report, redactInRun)
      const loop = loops.get(report.controller)
      const uses = loop && usesOf(loop, report, track.uses)
      track.uses = uses?.length ? uses : undefined
    },
  }
}
