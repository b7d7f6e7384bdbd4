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
import type { Kind, ObjectOf } from '../resource/kind.ts'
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

/** The kind of an established CRD, at its stored version if that is served, which needs no conversion. */
export function servedKind({ spec, status }: ObjectOf<typeof CustomResourceDefinition>): Kind | undefined {
  const served = spec.versions.filter((version) => version.served)
  const version = served.find(({ storage }) => storage) ?? served[0]
  const established = status?.conditions?.some(({ type, status }) => type === 'Established' && status === 'True')
  if (!version || !established) return undefined
  return {
    group: spec.group,
    version: version.name,
    apiVersion: `${spec.group}/${version.name}`,
    kind: spec.names.kind,
    plural: spec.names.plural,
    scope: spec.scope === 'Cluster' ? 'Cluster' : 'Namespaced',
    hasStatus: version.subresources?.status !== undefined,
  }
}
