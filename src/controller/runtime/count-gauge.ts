import { Gauge, type Registry } from 'prom-client'
import type { Cache } from '../../cache/cache.ts'
import { forEachYielding } from '../../cache/yielding.ts'
import { formatKey } from '../../resource/object.ts'
import type { ObjectCount } from '../api/count-objects.ts'
import { OWN_OBJECTS } from '../watch/shard-rules.ts'

const OTHER = '__other__'

/** Reports nothing until the cache has synced, since a count of zero would be a wrong one. */
export function registerCount(
  cache: Cache,
  owns: (key: string) => boolean,
  registry: Registry,
  count: ObjectCount,
): void {
  const { name, help, counted, labels, always = [], maxSeries = 100 } = count
  const view = cache.view(counted, { selectedOnly: true, shardRule: OWN_OBJECTS })
  const readers = Object.entries(labels)
  const labelNames = Object.keys(labels)
  const overflow = JSON.stringify(labelNames.map(() => OTHER))
  registry.registerMetric(
    new Gauge({
      name,
      help,
      labelNames,
      registers: [],
      async collect() {
        if (!view.informers.every(({ synced }) => synced) || cache.selection?.isSynced === false) return this.reset()
        const counts = new Map(
          always.map((series) => [JSON.stringify(labelNames.map((label) => series[label] ?? '')), 0]),
        )
        await forEachYielding(view.values(), (object) => {
          if (!owns(formatKey(object.metadata))) return
          let [series, amount] = [overflow, count.value ? 0 : 1]
          try {
            const own = JSON.stringify(readers.map(([, read]) => String(read(object) ?? '')))
            if (counts.has(own) || counts.size - Number(counts.has(overflow)) < maxSeries) series = own
            amount = count.value?.(object) ?? 1
          } catch {
            // An object that does not fit the schema still counts, and must not fail the scrape.
          }
          counts.set(series, (counts.get(series) ?? 0) + amount)
        })
        this.reset()
        for (const [series, total] of counts) this.labels(...(JSON.parse(series) as string[])).set(total)
      },
    }),
  )
}
