import { setTimeout as sleep } from 'node:timers/promises'
import type { Client } from '../../client/api.ts'
import type { Kind } from '../../resource/kind.ts'
import type { ObjectKey } from '../../resource/object.ts'

/**
 * Calls back whenever one object may have changed, until `signal` fires. It selects by name, as RBAC limited
 * by name demands. Failures are silent: the caller reads the object itself, on a timer too, and reports those.
 * Every watch starts from a fresh list, so a restore of etcd cannot leave it waiting at a lost resourceVersion.
 */
export async function followChanges(
  client: Client,
  kind: Kind,
  { name, namespace }: ObjectKey,
  signal: AbortSignal,
  changed: () => void,
): Promise<void> {
  const selection = { namespace, fields: `metadata.name=${name}`, metadataOnly: true, signal }
  for (let failures = 0; !signal.aborted;) {
    try {
      const resourceVersion = await client.listEach(kind, selection, () => {})
      failures = 0
      changed()
      for await (const { type } of client.watch(kind, { ...selection, resourceVersion }))
        if (type !== 'BOOKMARK') changed()
    } catch {
      failures++
    }
    await sleep(Math.min(1000 * 2 ** failures, 10_000), undefined, { signal }).catch(() => {})
  }
}
