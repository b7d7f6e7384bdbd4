import type { RequestListener } from 'node:http'
import type { Engine } from '../controller/engine.ts'
import type { ReconcileReport } from '../controller/report.ts'
import { isOwnHost } from './host.ts'

export interface Inspector {
  record(report: ReconcileReport): void
  attach(engine: Engine): RequestListener
}

/** @param bound - The host that the server binds. */
export function createInspector(operator: string, bound: string): Inspector {
  let reconciles = 0
  return {
    record() {
      reconciles++
    },
    attach: (engine) => (request, response) => {
      if (!isOwnHost(request.headers.host, bound)) return void response.writeHead(403).end()
      const queues = engine.loops.map((loop) => ({ name: loop.name, depth: loop.depth() }))
      response.writeHead(200, { 'content-type': 'application/json' })
      response.end(JSON.stringify({ operator, reconciles, queues }))
    },
  }
}
