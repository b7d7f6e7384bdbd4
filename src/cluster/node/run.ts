/**
 * The simulated node: scheduler, kubelet and storage driver in one, with no container.
 *
 * It reads an object's Namespace from the API server after it has seen the object. So a rule whose write has
 * returned holds for everything created later.
 */
import { setTimeout as sleep } from 'node:timers/promises'
import type { Client } from '../../client/api.ts'
import { isApiError } from '../../client/errors.ts'
import { Namespace, PersistentVolume, PersistentVolumeClaim, Pod } from '../../kinds/core.ts'
import type { DraftOf, Kind } from '../../resource/kind.ts'
import type { KubeObject } from '../../resource/object.ts'
import { follow } from '../../cache/reflector.ts'
import type { Step } from './objects.ts'
import { podStep } from './pods.ts'
import { claimStep, volumeStep } from './storage.ts'

/** The server is local, and a test that has restarted it should not wait out a backoff. */
const PROMPTLY = { retryDelay: (): number => 250 }

/** Runs until the signal fires. */
export async function runNode(client: Client, signal: AbortSignal): Promise<void> {
  const namespaceOf = ({ metadata: { namespace = '' } }: KubeObject): Promise<KubeObject> =>
    client.get(Namespace, { name: namespace })
  const pods = worker(client, Pod, signal, async (pod) => podStep(client, await namespaceOf(pod), pod))
  const claims = worker(client, PersistentVolumeClaim, signal, async (claim) =>
    claimStep(client, await namespaceOf(claim), claim),
  )
  const volumes = worker(client, PersistentVolume, signal, async (volume) => volumeStep(client, volume))
  const rulesFollowed = follow(
    client,
    Namespace,
    { signal },
    ({ metadata }) => {
      pods.revisit(metadata.name)
      claims.revisit(metadata.name)
    },
    PROMPTLY,
  )
  await Promise.all([pods.done, claims.done, volumes.done, rulesFollowed])
}

interface Worker {
  readonly done: Promise<void>
  /** Takes another look at every object in a namespace. */
  revisit(namespace: string): void
}

/** Takes one step at a time for each object, always from the latest version seen. */
function worker<K extends Kind>(
  client: Client,
  kind: K,
  signal: AbortSignal,
  stepOf: (object: DraftOf<K>) => Promise<Step>,
): Worker {
  type Entry = { object: DraftOf<K>; dirty?: boolean; busy?: boolean; wake?: AbortController }
  const entries = new Map<string, Entry>()

  async function work(entry: Entry): Promise<void> {
    const { uid } = entry.object.metadata
    entry.busy = true
    for (let pause = 25; entry.dirty && entries.has(uid) && !signal.aborted;) {
      entry.dirty = false
      let again: boolean | undefined
      try {
        const { act, blocked } = await stepOf(entry.object)
        await act?.()
        again = blocked
      } catch (error) {
        // After a conflict, the watch brings the newer version.
        again = !isApiError(error, 409) && !isApiError(error, 404)
      }
      if (!again || entry.dirty) continue
      entry.wake = new AbortController()
      await sleep(pause, undefined, { signal: entry.wake.signal, ref: false }).catch(() => {})
      pause = Math.min(pause * 1.5, 1000)
      // It may have been deleted while the watch was down.
      const live = await client.find(kind, entry.object.metadata, { metadataOnly: true }).catch(() => entry.object)
      if (live?.metadata.uid !== uid) entries.delete(uid)
      entry.dirty = true
    }
    entry.busy = false
  }

  function visit(entry: Entry): void {
    entry.dirty = true
    entry.wake?.abort()
    if (!entry.busy) void work(entry)
  }

  return {
    done: follow(
      client,
      kind,
      { signal },
      (object, deleted) => {
        const { uid } = object.metadata
        if (deleted) return void entries.delete(uid)
        delete object.metadata.managedFields
        const entry = Object.assign(entries.get(uid) ?? {}, { object })
        entries.set(uid, entry)
        visit(entry)
      },
      PROMPTLY,
    ),
    revisit(namespace) {
      for (const entry of entries.values()) if (entry.object.metadata.namespace === namespace) visit(entry)
    },
  }
}
