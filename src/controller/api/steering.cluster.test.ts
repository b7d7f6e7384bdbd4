import { describe, expect, test } from 'vitest'
import { defineOperator, defineWatcher, nextStep, watching } from '../../index.ts'
import { ConfigMap, Secret } from '../../kinds/index.ts'
import { eventually, testOperator } from '../../testing/index.ts'
import { conditionsOf, runWidgets, Widget, writesOf } from '../fixtures/widget.ts'

const annotate = (t, key, value) =>
  t.patch(Widget, 'w', { metadata: { annotations: { [`setpoint.dev/${key}`]: value } } })
const pause = async (t) => (
  await annotate(t, 'paused', 'true'),
  t.waitFor(Widget, 'w', (each) => conditionsOf(each).Paused)
)

const configs = {
  owns: [ConfigMap],
  reconcile: ({ spec }, { apply }) => apply(ConfigMap, 'w', { data: { text: spec.text } }),
}

describe.concurrent('a paused object', () => {
  test('runs no handler, keeps its children as they are and claims no new generation, until it is resumed', async () => {
    await using t = await runWidgets(configs)
    await t.apply(Widget, 'w', { spec: { text: 'one' } })
    await t.ready(Widget, 'w')
    await pause(t)
    await t.patch(Widget, 'w', { spec: { text: 'two' } })
    await t.patch(ConfigMap, 'w', { data: { text: 'by hand' } })
    await t.restart()
    await t.settled()
    expect((await t.get(Widget, 'w')).status.observedGeneration).toBe(1)
    expect((await t.get(ConfigMap, 'w')).data.text).toBe('by hand')
    expect(await t.metric('setpoint_held_objects', { reason: 'paused' })).toBe(1)
    await annotate(t, 'paused', null)
    const widget = await t.ready(Widget, 'w')
    expect([conditionsOf(widget).Paused, widget.metadata.finalizers]).toEqual([undefined, undefined])
    expect((await t.get(ConfigMap, 'w')).data.text).toBe('two')
  })

  test.each([false, true])('outlasts a deletion with its children (finalize: %s)', async (hasFinalize) => {
    const cleaned = []
    await using t = await runWidgets({ ...configs, finalize: hasFinalize ? () => void cleaned.push('w') : undefined })
    await t.apply(Widget, 'w', {})
    await t.ready(Widget, 'w')
    await pause(t)
    await t.delete(Widget, 'w')
    await t.waitFor(Widget, 'w', (each) => conditionsOf(each).Paused.message.includes('deletion waits'))
    await t.settled()
    expect([cleaned, (await t.get(ConfigMap, 'w')).metadata.deletionTimestamp]).toEqual([[], undefined])
    await annotate(t, 'paused', 'false')
    await t.gone(ConfigMap, 'w')
    expect(cleaned).toHaveLength(Number(hasFinalize))
  })

  test("gets a watcher's callbacks only afterwards, and misses none", async () => {
    const calls = []
    const note = (name) => () => void calls.push(name)
    const watcher = defineWatcher(Widget, { add: note('add'), update: note('update'), sync: note('sync') })
    await using t = await testOperator(defineOperator({ name: 'widgets', watchers: [watcher] }))
    await t.apply(Widget, 'w', { metadata: { annotations: { 'setpoint.dev/paused': 'true' } } })
    await t.waitFor(Widget, 'w', (each) => conditionsOf(each).Paused)
    await annotate(t, 'paused', null)
    await t.ready(Widget, 'w')
    await pause(t)
    await t.patch(Widget, 'w', { spec: { text: 'edited' } })
    await t.settled()
    expect(calls).toEqual(['add'])
    await annotate(t, 'paused', null)
    await t.ready(Widget, 'w')
    await annotate(t, 'reconcile-at', 'now')
    await eventually(() => expect(calls).toEqual(['add', 'update', 'sync']))
  })
})

describe.concurrent('a reconcile', () => {
  test('runs at once with its backoff cleared on a new reconcile-at, which the handler does not see', async () => {
    const seen = []
    await using t = await runWidgets({
      retry: { minDelay: '1h', maxDelay: '9h' },
      triggerOn: () => false,
      reconcile({ metadata }) {
        seen.push(metadata.annotations)
        throw new Error('down')
      },
    })
    await t.apply(Widget, 'w', {})
    for (const count of [1, 2]) {
      await eventually(() => t.reconciles.length === count)
      await annotate(t, 'reconcile-at', String(count))
    }
    await eventually(() => expect(t.reconciles.map(({ failures }) => failures)).toEqual([1, 1, 1]))
    expect(seen).toEqual([undefined, undefined, undefined])
  })

  test('goes from step to step, and is ready only after the last', async () => {
    await using t = await runWidgets({
      async reconcile({ status }, { setStatus }) {
        if (status?.echo === 'xxx') return undefined
        await setStatus({ echo: `${status?.echo ?? ''}x` })
        return nextStep()
      },
    })
    await t.apply(Widget, 'w', {})
    await t.ready(Widget, 'w')
    await t.settled()
    expect(t.reconciles.map(({ nextIn }) => nextIn)).toEqual([0, 0, 0, undefined])
    const states = t.writes.map(({ response }) => conditionsOf(response).Ready?.status)
    expect(states.indexOf('True')).toBe(states.length - 1)
  })

  test('whose steps go in a circle backs off and says so', async () => {
    const reconcile = ({ status }, { setStatus }) =>
      setStatus({ echo: status?.echo === 'a' ? 'b' : 'a' }).then(nextStep)
    await using t = await runWidgets({ reconcile })
    await t.apply(Widget, 'w', {})
    await eventually(async () => (await t.events(Widget, 'w')).some(({ reason }) => reason === 'NoProgress'))
    await eventually(() => t.reconciles.at(-1).nextIn > 200)
    expect(t.reconciles.length).toBeLessThan(12)
  })

  test('is not triggered by a change that a predicate turns down', async () => {
    await using t = await runWidgets({
      triggerOn: (old, { metadata }) => old.metadata.labels?.tier !== metadata.labels?.tier,
      watches: [watching(ConfigMap, { triggerOn: (old, { data }) => old.data.used !== data.used })],
      reconcile: (_, { get }) => get(ConfigMap, 'settings'),
    })
    await t.apply(ConfigMap, 'settings', { data: { used: '1' } })
    await t.apply(Widget, 'w', {})
    const runsFor = async (kind, name, patch) => {
      await t.settled()
      t.clear()
      await t.patch(kind, name, patch)
      await t.settled()
      return t.reconciles.length
    }
    expect(await runsFor(ConfigMap, 'settings', { data: { other: '1' } })).toBe(0)
    expect(await runsFor(ConfigMap, 'settings', { data: { used: '2' } })).toBe(1)
    expect(await runsFor(Widget, 'w', { metadata: { labels: { other: '1' } } })).toBe(0)
    expect(await runsFor(Widget, 'w', { metadata: { labels: { tier: '1' } } })).toBe(1)
    expect(await runsFor(Widget, 'w', { spec: { text: 'new' } })).toBe(1)
  })

  test('lists by a field, is told of a wrong one, and records an Event on what it found', async () => {
    await using t = await runWidgets({
      watches: [Secret],
      async reconcile({ spec }, { list, event, setStatus }) {
        const found = await list(Secret, { fields: spec.text })
        for (const secret of found) event('Normal', 'Found', 'In use.', secret)
        await setStatus({ echo: found.map(({ metadata }) => metadata.name).join() })
      },
    })
    await t.apply(Secret, 'plain', {})
    await t.apply(Widget, 'w', { spec: { text: 'type=example.com/key' } })
    await t.ready(Widget, 'w')
    await t.apply(Secret, 'key', { type: 'example.com/key' })
    await t.waitFor(Widget, 'w', ({ status }) => status.echo === 'key')
    await eventually(async () => expect(await t.events(Secret, 'key')).toMatchObject([{ reason: 'Found' }]))
    await t.apply(Widget, 'w', { spec: { text: 'tpye!=x' } })
    await t.waitFor(Widget, 'w', (each) => conditionsOf(each).Ready.message.includes('tpye'))
  })

  test('is followed by gone once the object is deleted, with no finalizer, and not when it leaves the filter', async () => {
    const heard = []
    const gone = ({ spec }) => {
      if (heard.push(spec.text) === 1) throw new Error('once')
    }
    await using t = await runWidgets({ labels: { in: 'yes' }, reconcile() {}, gone })
    for (const text of ['leaves', 'deleted'])
      await t.apply(Widget, text, { metadata: { labels: { in: 'yes' } }, spec: { text } })
    expect((await t.ready(Widget, 'deleted')).metadata.finalizers).toBeUndefined()
    await t.patch(Widget, 'leaves', { metadata: { labels: null } })
    await t.delete(Widget, 'deleted')
    await eventually(() => heard.length === 2)
    await t.settled()
    expect(heard).toEqual(['deleted', 'deleted'])
  })
})

describe.concurrent('a retained child', () => {
  test.each(['apply', 'ensure', 'replace'])(
    'of %s outlives its parent, and the next one takes it back',
    async (call) => {
      await using t = await runWidgets({
        owns: [ConfigMap],
        async reconcile({ spec }, context) {
          const body = { data: { a: 'b' } }
          if (spec.text !== 'dropped')
            await context[call](ConfigMap, 'w', call === 'ensure' ? () => body : body, { retain: spec.text === 'kept' })
          await context.prune()
        },
      })
      const become = async (text) => {
        await t.apply(Widget, 'w', { spec: { text } })
        await t.ready(Widget, 'w')
        await t.settled()
        return (await t.get(ConfigMap, 'w')).metadata
      }
      const { uid } = await become('owned')
      expect((await become('kept')).ownerReferences).toBeUndefined()
      await become('dropped')
      await t.delete(Widget, 'w')
      await t.gone(Widget, 'w')
      await become('kept')
      t.clear()
      await t.restart()
      await t.settled()
      expect(writesOf(t)).toEqual([])
      expect(await become('owned')).toMatchObject({ uid, ownerReferences: [{ name: 'w' }] })
    },
  )
})
