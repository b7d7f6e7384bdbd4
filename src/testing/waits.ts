import { setTimeout as sleep } from 'node:timers/promises'
import type { Client } from '../client/api.ts'
import { isReady } from '../resource/readiness.ts'
import { milliseconds } from '../resource/duration.ts'
import { messageOf } from '../resource/errors.ts'
import type { DraftOf, Kind } from '../resource/kind.ts'
import { formatKey, type KubeObject, type ObjectKey } from '../resource/object.ts'
import { describeEvidence, eventsAbout } from './diagnosis.ts'
import type { WaitOptions } from './eventually.ts'
import type { TestOperator } from './kit-api.ts'
import { objectsIn, type Scene } from './settle/progress.ts'
import { unrest } from './settle/settle.ts'
import type { Subject } from './subject.ts'

export interface Waits extends Pick<TestOperator, 'settled' | 'waitFor' | 'ready' | 'gone'> {
  started(): Promise<void>
}

export function keyOf(kind: Kind, name: string | ObjectKey, namespace: string): ObjectKey {
  const key = typeof name === 'string' ? { name, namespace } : name
  return { name: key.name, namespace: kind.scope === 'Cluster' ? undefined : (key.namespace ?? namespace) }
}

export function createWaits(client: Client, scene: Scene, subject: Subject, defaults: WaitOptions): Waits {
  const [namespace = ''] = scene.namespaces

  /** Asks until `obstacle` names none. A check that hangs, as behind a held watch, cannot outlast the time-out. */
  async function wait(
    what: string,
    obstacle: () => Promise<string | undefined>,
    { timeout = defaults.timeout ?? '30s' }: WaitOptions = {},
    about?: { kind: Kind; key: ObjectKey },
  ): Promise<void> {
    // Made before the first await, so that its stack points at the test.
    const error = new Error()
    const expired = AbortSignal.timeout(Math.ceil(milliseconds(timeout)))
    const expiry = new Promise<false>((resolve) => expired.addEventListener('abort', () => resolve(false)))
    let last = 'its watches have not caught up'
    for (let pause = 5; !expired.aborted && !subject.failure; pause = Math.min(pause * 1.5, 200)) {
      const found = await Promise.race([obstacle().catch(messageOf), expiry])
      if (found === undefined) return
      last = found || last
      await sleep(pause)
    }
    const headline = `Timed out after ${milliseconds(timeout) / 1000} s waiting for ${what}: ${last}.`
    const evidence = await evidenceOn(about?.kind, about?.key).catch(messageOf)
    error.message = `${subject.failure?.message ?? headline}\n\n${evidence}`
    error.stack = error.stack?.replace(/^.*/, () => `Error: ${error.message}`)
    throw error
  }

  async function evidenceOn(kind?: Kind, key?: ObjectKey): Promise<string> {
    const { reconciles, logs } = subject
    const isParent = ({ metadata }: KubeObject): boolean => reconciles.some(({ uid }) => uid === metadata.uid)
    const objects = kind && key ? [await client.find(kind, key)] : (await objectsIn(client, scene)).filter(isParent)
    // A warning about a child, such as a pod that was refused, often explains the parent.
    const events = new Map(
      [
        ...(await eventsAbout(client, namespace)).filter(({ type }) => type === 'Warning'),
        ...(await eventsAbout(client, namespace, kind, key)).filter(({ type }) => kind ?? type === 'Warning'),
      ].map((event) => [event.metadata.uid, event]),
    )
    const own = reconciles.filter(({ object }) => object.kind.kind === kind?.kind && object.name === key?.name)
    return describeEvidence({
      objects: objects.filter((object) => object !== undefined),
      events: [...events.values()],
      reconciles: own.length > 0 ? own : reconciles,
      logs,
    })
  }

  async function waitOn<K extends Kind>(
    kind: K,
    name: string | ObjectKey,
    aim: string,
    obstacle: (object: DraftOf<K> | undefined) => Promise<string | undefined> | string | undefined,
    options?: WaitOptions,
  ): Promise<DraftOf<K>> {
    const key = keyOf(kind, name, namespace)
    let object: DraftOf<K> | undefined
    const check = async (): Promise<string | undefined> => obstacle((object = await client.find(kind, key)))
    await wait(`${kind.kind} ${formatKey(key)} ${aim}`, check, options, { kind, key })
    return object!
  }

  const ABSENT = 'it does not exist'
  return {
    started: () => wait('the operator to be ready', async () => subject.running.problems().join('; ') || undefined),
    settled: (options) =>
      wait('the operator to settle', () => unrest(client, scene, () => subject.activity()), options),
    waitFor: (kind, name, predicate, options) =>
      waitOn(
        kind,
        name,
        predicate ? `to satisfy ${String(predicate)}` : 'to exist',
        async (object) => (!object ? ABSENT : !predicate || (await predicate(object)) ? undefined : 'it does not'),
        options,
      ),
    ready: (kind, name, options) =>
      waitOn(
        kind,
        name,
        'to be ready',
        (object) => (!object ? ABSENT : isReady(object) ? undefined : 'it is not'),
        options,
      ),
    async gone(kind, name, options) {
      await waitOn(kind, name, 'to be gone', (object) => object && 'it still exists', options)
    },
  }
}
