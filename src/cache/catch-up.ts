/**
 * Waits until a store is at least as new as the API server was at the moment of the call.
 *
 * A watch cannot be asked how far behind it is, and its version moves only with its own events. So this reads a
 * consistent list of metadata, and waits for the watch to deliver whatever that list has and the store lacks.
 * A large store first tries a bookmark in place of the list. For a shard that has grown, the list also loads the objects.
 */
import type { Client } from '../client/api.ts'
import { PAGE_SIZE } from '../client/codec/list.ts'
import { isApiError } from '../client/errors.ts'
import { type AnyObject, formatKey } from '../resource/object.ts'
import { compareVersions, isNewer } from '../resource/version.ts'
import { versionToReach } from './bookmark.ts'
import type { Informer } from './informer.ts'
import { forEachYielding } from './yielding.ts'

/** Listing a large store afresh takes long, so its watch is given this many times as long. */
const LARGE_STORE_PATIENCE = 10

/** @param relistAfter - Milliseconds to wait for the watch before listing afresh. Without it, the watch is never disturbed. */
export async function catchUp(
  client: Client,
  informer: Informer,
  signal: AbortSignal,
  relistAfter?: number,
): Promise<void> {
  await informer.until(() => informer.synced, signal)
  if (informer.closed) return
  const { store } = informer
  const began = performance.now()
  const isRelisted = (): boolean => informer.listedAt > began
  const reached = (wanted: string): boolean => !isNewer(wanted, store.version)
  const waitFor = async (condition: () => boolean, patience: number = 1): Promise<void> => {
    const timer = relistAfter === undefined ? undefined : setInterval(() => informer.relist(), relistAfter * patience)
    await informer.until(condition, signal).finally(() => clearInterval(timer))
  }
  const load = informer.beginLoad()
  // One page comes sooner than a bookmark does.
  if (!load && !informer.mayBeStale && store.size > (informer.selection.pageSize ?? PAGE_SIZE)) {
    const wanted = await versionToReach(client, informer, signal)
    if (wanted !== undefined) {
      informer.retryNow()
      return waitFor(() => !informer.mayBeStale && (isRelisted() || reached(wanted)), LARGE_STORE_PATIENCE)
    }
  }

  const held = store.version
  const listed = new Set<string>()
  let newest = '0'
  let ordered = true
  const onRestart = (): void => listed.clear()
  const content = load ? { streaming: true } : { metadataOnly: true }
  const version = await client
    .listEach(informer.kind, { ...informer.selection, ...content, signal, onRestart }, (object) => {
      const { metadata } = object
      load?.add(object)
      if (informer.keeps(object) || store.get(formatKey(metadata))) listed.add(metadata.uid)
      const order = compareVersions(metadata.resourceVersion, newest)
      if (order === undefined) ordered = false
      else if (order > 0) newest = metadata.resourceVersion
    })
    .catch((error: unknown) => {
      if (informer.kind.optional && isApiError(error, 404)) return
      load?.end(false)
      throw error
    })
  load?.end(true)
  // The server has just answered, so a watch that is backing off need wait no longer.
  if (informer.served || version !== undefined) informer.retryNow()
  if (version === undefined) return informer.until(() => !informer.served, signal)
  // A server that is behind the store was restored from a backup, so versions say nothing here either.
  if (!ordered || isNewer(held, version)) {
    // A list that was already under way does not count.
    while (!isRelisted() && !informer.closed) {
      informer.relist()
      await informer.until(() => isRelisted() || !informer.mayBeStale, signal)
    }
    return
  }
  let gone: AnyObject[] = []
  await forEachYielding(store.values(), (object) => {
    const { uid, resourceVersion } = object.metadata
    if (!listed.has(uid) && !isNewer(resourceVersion, version)) gone.push(object)
  })
  const caughtUp = (): boolean => {
    gone = gone.filter(({ metadata }) => store.get(formatKey(metadata))?.metadata.uid === metadata.uid)
    if (informer.mayBeStale) return false
    if (isRelisted() || reached(version)) return true
    if (!reached(newest) || gone.length > 0) return false
    // The store now has all that was listed, so if the counts agree it has nothing else.
    // The watch may still hold the events of an object that has since come and gone. Skipping drops them.
    return relistAfter === undefined || (store.size === listed.size && informer.skipTo(version))
  }
  await waitFor(caughtUp)
}
