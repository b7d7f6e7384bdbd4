import { Counter, Gauge, type Registry } from 'prom-client'
import { resourceName } from '../resource/kind.ts'
import { formatLabels } from '../resource/selector.ts'
import type { Cache } from './cache.ts'
import type { Informer } from './informer.ts'

const labelNames = ['resource', 'watched_namespace', 'selector']

function labelsOf({ kind, selection: { namespace = '', labels, fields, metadataOnly } }: Informer): string[] {
  return [
    resourceName(kind),
    namespace,
    [formatLabels(labels), fields, metadataOnly && 'metadata only'].filter(Boolean).join(';'),
  ]
}

/** One series for each watch, for as long as it runs. */
export function registerCacheMetrics(cache: Cache, registry: Registry): void {
  const gauge = (name: string, help: string, read: (informer: Informer) => number): Gauge =>
    new Gauge({
      name,
      help,
      labelNames,
      registers: [registry],
      collect() {
        this.reset()
        for (const informer of cache.informers) this.labels(...labelsOf(informer)).set(read(informer))
      },
    })
  gauge(
    'setpoint_watch_last_contact_seconds',
    'Time since the watch last heard from the API server.',
    ({ lastContact }) => (performance.now() - lastContact) / 1000,
  )
  gauge('setpoint_watch_up', 'Whether the watch is synced and connected.', ({ synced, problem }) =>
    Number(synced && !problem),
  )
  gauge('setpoint_cache_objects', 'Objects in the cache.', ({ store }) => store.size)
  registry.registerMetric(
    new Counter({
      name: 'setpoint_watch_lists_total',
      help: 'Full lists. After the first, each means that the watch lost its place.',
      labelNames,
      registers: [],
      collect() {
        this.reset()
        for (const informer of cache.informers)
          this.labels(...labelsOf(informer)).inc(informer.served ? informer.lists : 0)
      },
    }),
  )
}
