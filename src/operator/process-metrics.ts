import { Counter, Gauge, type Registry } from 'prom-client'
import type { RequestObserver } from '../client/http/request.ts'
import type { Tracing } from '../telemetry/tracing.ts'

/** Not prom-client's defaults, whose timer and observer can never be stopped. */
export function registerProcessMetrics(registry: Registry): void {
  const gauge = (name: string, help: string, read: () => number): Gauge =>
    new Gauge({
      name,
      help,
      registers: [registry],
      collect() {
        this.set(read())
      },
    })
  gauge('process_start_time_seconds', 'When the process started, in seconds since 1970.', () =>
    Math.round(performance.timeOrigin / 1000),
  )
  gauge('process_resident_memory_bytes', 'Resident memory.', () => process.memoryUsage.rss())
  gauge('nodejs_heap_size_used_bytes', 'Heap in use.', () => process.memoryUsage().heapUsed)
  gauge(
    'nodejs_active_resources_total',
    'Sockets, timers and requests that keep the process alive.',
    () => process.getActiveResourcesInfo().length,
  )
  registry.registerMetric(
    new Counter({
      name: 'process_cpu_seconds_total',
      help: 'User and system CPU time.',
      registers: [],
      collect() {
        const { user, system } = process.cpuUsage()
        this.reset()
        this.inc((user + system) / 1e6)
      },
    }),
  )
}

/** Counts each request as client-go does, and gives it a span. */
export function observeRequests(registry: Registry, tracing: Tracing): RequestObserver {
  const requests = new Counter({
    name: 'rest_client_requests_total',
    help: 'Requests to the API server.',
    labelNames: ['code', 'method', 'host'],
    registers: [registry],
  })
  return ({ method, host, path, verb, resource }) => {
    const end = tracing.request(`${verb} ${resource}`, {
      'http.request.method': method,
      'server.address': host,
      'url.path': path,
    })
    return ({ code }) => {
      requests.inc({ code: code ?? '<error>', method, host })
      end?.(code)
    }
  }
}
