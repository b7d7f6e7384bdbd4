import type { RequestListener } from 'node:http'
import type { ReconcileReport } from '../controller/api/report.ts'
import type { ControllerLoop } from '../controller/runtime/controller-loop.ts'
import type { Manager } from '../controller/runtime/manager.ts'
import { parseKey } from '../resource/object.ts'
import type { Redact } from './diff.ts'
import { History } from './history.ts'
import { inspectorListener } from './listener.ts'
import { overviewOf } from './overview.ts'
import { conditionsOf, rowOf } from './row.ts'
import { treeOf, usesOf } from './tree.ts'
import type { Detail, PageData } from './wire.ts'

export interface Inspector {
  /** @param redact - Masks the values of the Secrets that the reconcile saw. */
  record(report: ReconcileReport, redact: Redact): void
  readonly listener: RequestListener
}

/** @param bound - The host that the server binds. */
export function createInspector(operator: string, manager: Manager, bound: string): Inspector {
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
    if (!object && !history.get(subject)) return undefined
    const common = answer()
    const row = rowOf(history, loop, key, object, common.now)
    return {
      ...common,
      ...treeOf(manager.loops, history, loop, key, common.now),
      row,
      conditions: conditionsOf(object),
      finalizers: object?.metadata.finalizers ?? [],
      // With no runs, what is kept belongs to a deleted object of the same name.
      timeline: row.runs > 0 ? history.timeline(subject) : [],
    }
  }

  const queries = new Map<string, (query: URLSearchParams) => object | undefined>([
    ['/api/objects', (query) => overviewOf(manager, history, query, answer())],
    ['/api/object', detailOf],
  ])
  return {
    listener: inspectorListener(bound, queries),
    record(report, redact) {
      const track = history.record(report, redact)
      const loop = loops.get(report.controller)
      const uses = loop && usesOf(loop, report, track.uses)
      track.uses = uses?.length ? uses : undefined
    },
  }
}
