/**
 * Finds out how far a watch has to come to be current, in a time that does not depend on the number of objects.
 *
 * A streaming list of one name gives etcd's revision, and brings the server's watch cache up to it. A short second
 * watch then replays what the store may lack, up to the bookmark that the server sends 2 s before a watch times out.
 */
import type { Client } from '../client/api.ts'
import { endsInitialEvents } from '../client/codec/stream-list.ts'
import { compareVersions, isNewer } from '../resource/version.ts'
import type { Informer } from './informer.ts'

/** The shortest watch that gets a bookmark. */
const TIMEOUT_SECONDS = 3
/** Any name will do, whether or not an object has it. */
const ONE_NAME = 'metadata.name=setpoint-catch-up'

/** The version at which the store will have seen every change made before the call. `undefined` if only a list can tell. */
export async function versionToReach(
  client: Client,
  informer: Informer,
  signal: AbortSignal,
): Promise<string | undefined> {
  const { kind, selection, store } = informer
  const watch = { ...selection, metadataOnly: true, timeoutSeconds: TIMEOUT_SECONDS, signal }
  const held = store.version
  try {
    let now: string | undefined
    for await (const event of client.watch(kind, {
      ...watch,
      fields: ONE_NAME,
      resourceVersion: '',
      sendInitialEvents: true,
    }))
      if (endsInitialEvents(event)) {
        now = event.object.metadata.resourceVersion
        break
      }
    // A server that is behind the store was restored from a backup.
    if (now === undefined || (compareVersions(now, held) ?? -1) < 0) return undefined
    let last = store.version
    if (!isNewer(now, last)) return now
    for await (const { type, object } of client.watch(kind, { ...watch, resourceVersion: last })) {
      const { resourceVersion } = object.metadata
      if (type !== 'BOOKMARK') last = resourceVersion
      if (!isNewer(now, resourceVersion)) return last
    }
  } catch {
    // The server has no streaming lists. If it is something worse, the list will report it.
    signal.throwIfAborted()
  }
  return undefined
}
