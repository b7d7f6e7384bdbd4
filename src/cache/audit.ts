/**
 * Checks that a store's history is still the server's, before a broken watch is resumed.
 *
 * After etcd is restored from a backup, the API server accepts a watch from a resourceVersion of the lost history. It
 * sends nothing until its own revision passes that number, and never what came before. Comparing revisions is not
 * enough, since a busy server soon overtakes ours. So each object is compared with a consistent list of metadata.
 */
import type { Client, ListOptions } from '../client/api.ts'
import type { Kind } from '../resource/kind.ts'
import { type AnyObject, formatKey } from '../resource/object.ts'
import { isNewer } from '../resource/version.ts'
import type { ObjectStore } from './object-store.ts'
import { forEachYielding } from './yielding.ts'

export interface Audit {
  /** The server's revision. */
  readonly version: string
  /** Whether there is a difference that no watch from the store's version will deliver. */
  readonly diverged: boolean
  /** Keys that the server lacks. If they were deleted the watch will say so, and if a restore lost them it will not. */
  readonly missing: Set<string>
}

/**
 * Call while no watch feeds the store.
 *
 * @param isExpected - Whether the store must have an object of the server's. A shard's has only some.
 */
export async function audit(
  client: Pick<Client, 'listEach'>,
  kind: Kind,
  selection: ListOptions,
  store: ObjectStore,
  isExpected: (object: AnyObject) => boolean = () => true,
): Promise<Audit> {
  const objects = store.values()
  const unlisted = new Map<string, AnyObject>()
  const expect = (object: AnyObject): void => void unlisted.set(formatKey(object.metadata), object)
  await forEachYielding(objects, expect)
  let diverged = false
  const onRestart = (): void => objects.forEach(expect)
  const version = await client.listEach(kind, { ...selection, metadataOnly: true, onRestart }, (object) => {
    const { metadata } = object
    const { uid, resourceVersion, generation } = metadata
    const key = formatKey(metadata)
    const held = unlisted.get(key)?.metadata
    unlisted.delete(key)
    if (!held && !store.hides(uid) && !isExpected(object)) return
    if (held?.uid === uid && held.resourceVersion === resourceVersion && held.generation === generation) return
    const isNews = isNewer(resourceVersion, store.version) && isNewer(resourceVersion, held?.resourceVersion ?? '0')
    if (!isNews || store.hides(uid)) diverged = true
  })
  // An own write leaves the overlay without any event once the watch passes its version, so it cannot be waited for.
  const lostWrite = [...unlisted.values()].some(({ metadata }) => isNewer(metadata.resourceVersion, store.version))
  return {
    version,
    diverged: diverged || lostWrite || isNewer(store.version, version),
    missing: new Set(unlisted.keys()),
  }
}
