import { describe, expect, test } from 'vitest'
import { defineController, defineOperator, defineWatcher } from '../../index.ts'
import { ConfigMap } from '../../kinds/index.ts'
import { eventually, testCluster, testOperator } from '../../testing/index.ts'
import { copyOf, gate, Globe, runWidgets, Widget, writesOf } from '../fixtures/widget.ts'

const tier = (value) => ({ metadata: { labels: { tier: value } } })

function install(calls, value, options) {
  const note = (what) => (object) => void calls.push(`${value} ${what} ${object.metadata.name}`)
  const callbacks = { add: note('add'), leave: note('leave'), delete: note('delete') }
  const watcher = defineWatcher(Widget, { labels: value && { tier: value }, ...callbacks })
  return testOperator(defineOperator({ name: 'widgets', watchers: [watcher] }), options)
}

describe.concurrent('an object outside the filter', () => {
  test.each(['running', 'down', 'down throughout'])(
    'keeps its children, and is cleaned up when it is deleted later with the operator %s',
    async (state) => {
      const [other, calls] = [await (await testCluster()).namespace(), []]
      const far = { namespace: other, name: 'w' }
      await using t = await runWidgets(
        {
          labels: { tier: 'a' },
          owns: [ConfigMap],
          reconcile: (_, { apply }) => apply(ConfigMap, far, {}),
          finalize: ({ metadata }) => void calls.push(Boolean(metadata.deletionTimestamp)),
        },
        { watchNamespaces: [other] },
      )
      await t.apply(Widget, 'w', tier('a'))
      await t.ready(Widget, 'w')
      if (state === 'down throughout') await t.stop()
      await t.apply(Widget, 'w', {})
      await t.settled()
      expect([calls, Boolean(await t.find(ConfigMap, far))]).toEqual([[], true])
      if (state === 'down') await t.stop()
      await t.delete(Widget, 'w')
      if (state !== 'running') await t.start()
      await t.gone(Widget, 'w')
      expect([calls, await t.find(ConfigMap, far)]).toEqual([[true], undefined])
    },
  )

  test('is not touched by a second install, until it moves into that one’s filter', async () => {
    const calls = []
    await using a = await install(calls, 'a')
    for (const name of ['stays', 'leaves', 'moves']) await a.apply(Widget, name, tier('a'))
    await a.settled()
    await a.apply(Widget, 'leaves', {})
    await a.settled()
    await a.stop()
    calls.length = 0
    await using b = await install(calls, 'b', { namespace: a.namespace })
    for (const name of ['stays', 'leaves']) await a.delete(Widget, name)
    await b.settled()
    expect([calls, writesOf(b)]).toEqual([[], []])
    await a.start()
    for (const name of ['stays', 'leaves']) await a.gone(Widget, name)
    await a.settled()
    await a.apply(Widget, 'moves', tier('b'))
    await eventually(() => calls.length === 4)
    for (const each of [a, b]) await each.settled()
    await a.delete(Widget, 'moves')
    await a.gone(Widget, 'moves')
    expect(calls.sort((x, y) => x.localeCompare(y))).toEqual([
      'a delete leaves',
      'a delete stays',
      'a leave moves',
      'b add moves',
      'b delete moves',
    ])
  })

  test('is still cleaned up by an install whose filter was narrowed, which knows itself by its Lease', async () => {
    const [calls, startOptions] = [[], { leaderElect: true }]
    await using before = await install(calls, undefined, { startOptions })
    for (const name of ['in', 'out']) await before.apply(Widget, name, tier(name))
    await before.settled()
    await before.stop()
    calls.length = 0
    await using after = await install(calls, 'in', { namespace: before.namespace, startOptions })
    await after.settled()
    await after.delete(Widget, 'out')
    await after.gone(Widget, 'out')
    expect(calls).toEqual(['in leave out', 'in delete out'])
  })

  test('gets its finalizer back when kubectl replace took it out of the filter', async () => {
    const calls = []
    await using t = await install(calls, 'a')
    const { apiVersion, kind } = await t.apply(Widget, 'w', tier('a'))
    await t.settled()
    // First from inside the filter, and then from outside it.
    for (let round = 0; round < 2; round++) {
      const manifest = JSON.stringify({ apiVersion, kind, metadata: { name: 'w' } })
      await t.cluster.kubectl(['replace', '-n', t.namespace, '-f', '-'], manifest)
      await t.waitFor(Widget, 'w', ({ metadata }) => metadata.finalizers)
      await t.settled()
    }
    await t.delete(Widget, 'w')
    await t.gone(Widget, 'w')
    expect(calls).toEqual(['a add w', 'a leave w', 'a delete w'])
  })

  test.each(['inside', 'outside'])(
    'is cleaned up if it is replaced from %s and deleted while the workers are busy',
    async (from) => {
      const [entered, release, finalized] = [gate(), gate(), []]
      await using t = await runWidgets({
        labels: { tier: 'a' },
        concurrency: 1,
        reconcile: ({ metadata }) => (metadata.name === 'slow' ? (entered.open(), release.opened) : undefined),
        finalize: ({ spec }) => void finalized.push(spec.text),
      })
      const { apiVersion, kind } = await t.apply(Widget, 'w', { ...tier('a'), spec: { text: 'known' } })
      await t.settled()
      if (from === 'outside') await t.patch(Widget, 'w', tier('b'))
      await t.settled()
      await t.apply(Widget, 'slow', tier('a'))
      await entered.opened
      await t.cluster.kubectl(
        ['replace', '-n', t.namespace, '-f', '-'],
        JSON.stringify({ apiVersion, kind, metadata: { name: 'w' } }),
      )
      await t.delete(Widget, 'w')
      await t.operator.catchUp()
      release.open()
      await t.settled()
      expect(finalized).toEqual(['known'])
    },
  )

  test('that is restored from a backup is still cleaned up', async () => {
    const calls = []
    await using t = await install(calls, 'a')
    for (const value of 'ab') await t.apply(Widget, 'w', tier(value)).then(() => t.settled())
    await t.stop()
    const backup = copyOf(await t.get(Widget, 'w'))
    await t.patch(Widget, 'w', { metadata: { finalizers: null } })
    await t.delete(Widget, 'w')
    await t.client.create(Widget, backup)
    await t.start()
    await t.settled()
    await t.delete(Widget, 'w')
    await t.gone(Widget, 'w')
    expect(calls).toEqual(['a add w', 'a leave w', 'a delete w'])
  })

  test('that is a copy is released with no callback', async () => {
    const calls = []
    await using t = await install(calls, 'a')
    await t.apply(Widget, 'w', tier('a'))
    const original = await t.ready(Widget, 'w')
    await t.client.create(
      Widget,
      copyOf(original, { name: 'copy', labels: { ...original.metadata.labels, tier: 'x' } }),
    )
    await t.delete(Widget, 'copy')
    await t.gone(Widget, 'copy')
    expect(calls).toEqual(['a add w'])
  })

  test('belongs to its own test, where two tests share a cluster-scoped kind', async () => {
    const finalized = []
    const run = (which) => {
      const finalize = ({ metadata }) => void finalized.push(`${which} ${metadata.name}`)
      const controllers = [defineController(Globe, { reconcile() {}, finalize })]
      return testOperator(defineOperator({ name: 'globes', controllers }))
    }
    await using first = await run('first')
    await first.apply(Globe, first.namespace, {})
    await first.ready(Globe, first.namespace)
    await first.stop()
    await first.delete(Globe, first.namespace)
    await using second = await run('second')
    await second.settled()
    expect(writesOf(second)).toEqual([])
    await first.start()
    await first.gone(Globe, first.namespace)
    expect(finalized).toEqual([`first ${first.namespace}`])
  })
})
