import { setTimeout as sleep } from 'node:timers/promises'
import type { Client, Selection } from '../client/api.ts'
import type { DraftOf, Kind } from '../resource/kind.ts'

/**
 * Reports each object of a kind, then each change, through outages, until the signal fires.
 * It keeps nothing, so it cannot report a deletion that it missed.
 */
export async function follow<K extends Kind>(
  client: Client,
  kind: K,
  options: Selection & { readonly signal: AbortSignal },
  onChange: (object: DraftOf<K>, deleted: boolean) => void,
): Promise<void> {
  const { signal } = options
  while (!signal.aborted) {
    try {
      const resourceVersion = await client.listEach(kind, options, (object) => onChange(object, false))
      for await (const { type, object } of client.watch(kind, { ...options, resourceVersion }))
        if (type !== 'BOOKMARK') onChange(object, type === 'DELETED')
    } catch {
      await sleep(250, undefined, { signal }).catch(() => {})
    }
  }
}
