/**
 * Makes garbage collection prompt for kinds that were installed a moment ago.
 *
 * kube-controller-manager looks for new kinds every 30 seconds, and no flag changes that. Until then the children
 * of a deleted object stay. A restart makes it look at once but costs a second, so it happens only when an object
 * of such a kind is deleted.
 */
import type { Client } from '../client/api.ts'
import { Namespace } from '../kinds/core.ts'
import { CustomResourceDefinition } from '../kinds/extension.ts'
import { servedKind } from '../kinds/served-kind.ts'
import { follow } from '../cache/reflector.ts'

const DISCOVERY_PERIOD = 32_000

export async function collectNewKinds(
  client: Client,
  restart: () => Promise<void>,
  signal: AbortSignal,
): Promise<void> {
  const seen = new Set<string>()
  const unknown = new Map<string, AbortController>()
  const forgetAll = (): void => {
    for (const watch of unknown.values()) watch.abort()
    unknown.clear()
  }
  const collect = async (watching: AbortSignal, name?: string): Promise<void> => {
    // A namespace that is being deleted takes the children with it.
    if (name && (await client.get(Namespace, { name }, { signal: watching })).metadata.deletionTimestamp) return
    if (watching.aborted) return
    forgetAll()
    await restart()
  }
  await follow(client, CustomResourceDefinition, { signal }, (crd, deleted) => {
    const { uid, deletionTimestamp } = crd.metadata
    if (deleted) seen.delete(uid)
    if (deleted || deletionTimestamp) return unknown.get(uid)?.abort()
    const kind = servedKind(crd)
    if (!kind || seen.has(uid)) return
    seen.add(uid)
    const watch = new AbortController()
    unknown.set(uid, watch)
    setTimeout(() => watch.abort(), DISCOVERY_PERIOD).unref()
    void follow(client, kind, { signal: watch.signal, metadataOnly: true }, ({ metadata }, gone) => {
      if (gone || metadata.deletionTimestamp) void collect(watch.signal, metadata.namespace).catch(() => {})
    }).finally(() => unknown.delete(uid))
  })
  forgetAll()
}
