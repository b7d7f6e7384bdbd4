import { setImmediate, setTimeout as sleep } from 'node:timers/promises'
import type { Client } from '../client/api.ts'
import { milliseconds } from '../resource/duration.ts'
import { messageOf } from '../resource/errors.ts'
import type { DraftOf, Kind } from '../resource/kind.ts'
import { formatKey, type ObjectKey } from '../resource/object.ts'
import { isReady } from '../resource/readiness.ts'
import { diagnose } from './diagnosis.ts'
import type { WaitOptions } from './eventually.ts'
import type { TestOperator } from './kit-api.ts'
import type { OperatorUnderTest } from './operator-under-test.ts'
import { pendingWork, type TestScope } from './settle/pending-work.ts'

export interface Waits extends Pick<TestOperator, 'settled' | 'waitFor' | 'ready' | 'gone'> {
  started(): Promise<void>
  idle(): Promise<void>
  caughtUp(): Promise<void>
}

export function keyOf(kind: Kind, name: string | ObjectKey, namespace: string): ObjectKey {
  const key = typeof name === 'string' ? { name, namespace } : name
  return { name: key.name, namespace: kind.scope === 'Cluster' ? undefined : (key.namespace ?? namespace) }
}

export function createWaits(
  client: Client,
  scope: TestScope,
  underTest: OperatorUnderTest,
  defaults: WaitOptions,
): Waits {
  const [namespace = ''] = scope.namespaces

  /** Polls until `obstacle` returns nothing. The time-out also ends a poll that hangs, as one behind a held watch does. */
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
    for (let pause = 5; !expired.aborted && !underTest.failure; pause = Math.min(pause * 1.5, 200)) {
      const found = await Promise.race([obstacle().catch(messageOf), expiry])
      if (found === undefined) return
      last = found || last
      await sleep(pause)
    }
    const headline = `Timed out after ${milliseconds(timeout) / 1000} s waiting for ${what}: ${last}.`
    const evidence = await diagnose(client, scope, underTest, about).catch(messageOf)
    error.message = `${underTest.failure?.message ?? headline}\n\n${evidence}`
    error.stack = error.stack?.replace(/^.*/, () => `Error: ${error.message}`)
    throw error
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
    started: () => wait('the operator to be ready', async () => (await underTest.problems()).join('; ') || undefined),
    idle: () =>
      wait('the operator to settle', async () => {
        await setImmediate()
        return underTest.isIdle ? undefined : 'the operator is still reconciling'
      }),
    caughtUp: () => wait('the operator to settle', () => underTest.activity()),
    settled: (options) =>
      wait('the operator to settle', () => pendingWork(client, scope, () => underTest.activity()), options),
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
