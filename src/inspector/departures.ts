/** Remembers when the most recent objects went, so that a page that is open on one can say so. */
import type { Manager } from '../controller/runtime/manager.ts'
import { requirementsOf } from '../resource/selector.ts'
import type { ControllerKey, Departure } from './wire.ts'

const MOST_DEPARTURES = 1000

export function watchDepartures({ loops, cluster }: Manager): (subject: ControllerKey) => Departure | undefined {
  /** Oldest first. */
  const departures = new Map<string, Departure>()
  for (const loop of loops) {
    const { labels, fields } = loop.controller
    const isFiltered = requirementsOf(labels).length > 0 || Boolean(fields || cluster.cache.selection)
    loop.sources.parents.view.onChange(({ key, old, current }) => {
      if (!old || old.metadata.uid === current?.metadata.uid) return
      // A watch reports an object that leaves its selector, or this replica's shard, as it reports a deletion.
      const isDeleted = Boolean(old.metadata.deletionTimestamp || current) || (!isFiltered && loop.owns(key))
      departures.delete(`${loop.name} ${key}`)
      departures.set(`${loop.name} ${key}`, { at: Date.now(), isDeleted })
      const [oldest = ''] = departures.keys()
      if (departures.size > MOST_DEPARTURES) departures.delete(oldest)
    })
  }
  return ({ controller, key }) => departures.get(`${controller} ${key}`)
}
