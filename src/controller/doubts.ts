import { isApiError } from '../client/errors.ts'
import type { ObjectId } from './report.ts'
import type { Shared } from './setup.ts'

/** A worker and a Lease's permit are held meanwhile. */
const LONGEST_WAIT = 10_000

/**
 * Finds out what became of writes that failed. One whose reply was lost may have happened, and a lagging watch
 * would then have the next pass repeat it.
 */
export async function resolveDoubts(
  { cache, client }: Shared,
  doubts: readonly ObjectId[],
  signal: AbortSignal,
): Promise<void> {
  for (const doubt of doubts) {
    const { kind, name } = doubt
    if (!cache.watches(kind)) continue
    if (!name) {
      await cache.catchUp({ kind, signal: AbortSignal.timeout(LONGEST_WAIT), patience: 1000 })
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
