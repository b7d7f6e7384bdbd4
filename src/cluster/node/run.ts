/**
 * The simulated node: scheduler, kubelet and storage driver in one, with no container.
 *
 * It reads an object's Namespace from the API server after it has seen the object. So a rule whose write has
 * returned holds for everything created later.
 */
import type { Client } from '../../client/api.ts'
import { isApiError } from '../../client/errors.ts'
import { Namespace, PersistentVolume, PersistentVolumeClaim, Pod } from '../../kinds/core.ts'
import { WorkQueue } from '../../queue/work-queue.ts'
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
  const revisit = ({ metadata }: KubeObject): void => [pods, claims].forEach((each) => each.revisit(metadata.name))
  const rulesFollowed = follow(client, Namespace, { signal }, revisit, PROMPTLY)
  await Promise.all([pods.done, claims.done, volumes.done, rulesFollowed])
}

interface Worker {
  readonly done: Promise<void>
  /** Takes another look at every object in a namespace. */
  revisit(namespace: string): void
}

const FIRST_PAUSE = 25
const LONGEST_PAUSE = 1000

/** Takes one step at a time for each object, always from the latest version seen. */
function worker<K extends Kind>(
  client: Client,
  kind: K,
  signal: AbortSignal,
  stepOf: (object: DraftOf<K>) => Promise<Step>,
): Worker {
  const byUid = new Map<string, DraftOf<K>>()
  // An entry's reason is how long it paused before this attempt, which is 0 after a change.
  const queue: WorkQueue<number> = new WorkQueue({
    concurrency: Infinity,
    merge: () => [0],
    async run(uid, [paused = 0]) {
      queue.cancelAfter(uid)
      const object = byUid.get(uid)
      if (!object) return
      // It may have been deleted while the watch was down.
      const live = paused
        ? await client.find(kind, object.metadata, { metadataOnly: true }).catch(() => object)
        : object
      if (live?.metadata.uid !== uid) return void byUid.delete(uid)
      const pause = Math.min(paused * 1.5 || FIRST_PAUSE, LONGEST_PAUSE)
      if (await needsAnotherLook(stepOf(object))) queue.addAfter(uid, pause, pause, 'fresh')
    },
  })
  const onChange = (object: DraftOf<K>, deleted: boolean): void => {
    const { uid } = object.metadata
    if (deleted) return void byUid.delete(uid)
    delete object.metadata.managedFields
    byUid.set(uid, object)
    queue.add(uid, 0, 'fresh')
  }
  queue.start()
  return {
    done: follow(client, kind, { signal }, onChange, PROMPTLY).then(() => queue.stop()),
    revisit(namespace) {
      for (const [uid, { metadata }] of byUid) if (metadata.namespace === namespace) queue.add(uid, 0, 'fresh')
    },
  }
}

/** Takes a step. Resolves with whether it was blocked or failed, and no change to the object will say when to go on. */
async function needsAnotherLook(step: Promise<Step>): Promise<boolean> {
  try {
    const { act, blocked = false } = await step
    await act?.()
    return blocked
  } catch (error) {
    // After a conflict, the watch brings the newer version.
    return !isApiError(error, 409) && !isApiError(error, 404)
  }
}
