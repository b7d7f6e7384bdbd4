import { isApiError } from '../client/errors.ts'
import { resourceName } from '../resource/kind.ts'
import type { ObjectId } from './report.ts'
import type { Shared } from './setup.ts'

const WARN_EVERY = 10_000

/**
 * Finds out what became of writes that failed. One whose reply was lost may have happened, and a lagging watch
 * would then have the next pass repeat it.
 */
export async function resolveDoubts(
  { cache, client, log }: Shared,
  doubts: readonly ObjectId[],
  signal: AbortSignal,
  permit: AbortSignal,
): Promise<void> {
  for (const doubt of doubts) {
    const { kind, name } = doubt
    if (!cache.watches(kind)) continue
    if (!name) {
      // However long it takes: a list that was given up and begun again would never end.
      const warn = (): void => log.warn(`Still listing ${resourceName(kind)}, to see whether a create has happened.`)
      const timer = setInterval(warn, WARN_EVERY)
      await cache
        .catchUp({ kind, signal: AbortSignal.any([signal, permit]), patience: 1000 })
        .finally(() => clearInterval(timer))
      continue
    }
    const cached = cache.peek(kind, doubt)
    try {
      const live = await client.find(kind, doubt, { signal })
      if (live) cache.record(kind, live)
      else if (cached) cache.forget(kind, doubt, cached.metadata.uid)
    } catch (error) {
      // The pass will meet the same refusal, and report it.
      if (!isApiError(error) || error.code >= 500) throw error
    }
  }
}
