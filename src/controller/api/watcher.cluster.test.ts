import { describe, expect, test } from 'vitest'
import { countObjects, defineOperator, defineWatcher } from '../../index.ts'
import { ConfigMap, Deployment } from '../../kinds/index.ts'
import { eventually, testOperator } from '../../testing/index.ts'
import { gate, Widget, workload, writesOf } from '../fixtures/widget.ts'

const FINALIZER = 'widgets.setpoint.dev/widget'

/** Records each callback, and fails it while `failing` holds its name. */
async function watch(options = {}, kind = Widget) {
  const [calls, failing] = [[], new Set()]
  const text = ({ spec, data }) => (spec ?? data).text
  const note = (name, ...objects) => {
    calls.push([name, ...objects.map(text)].join(' '))
    if (failing.has(name)) throw new Error(`${name} fails`)
  }
  const watcher = defineWatcher(kind, {
    add: (object) => note('add', object),
    update: (old, object) => note('update', old, object),
    delete: (object) => note('delete', object),
    leave: (object) => note('leave', object),
    sync: (object) => note('sync', object),
    ...options,
  })
  const t = await testOperator(defineOperator({ name: 'widgets', watchers: [watcher] }))
  const set = async (value, labels) => {
    await t.apply(kind, 'w', { metadata: { labels }, [kind === Widget ? 'spec' : 'data']: { text: value } })
    await t.settled()
  }
  return Object.assign(t, { calls, failing, set })
}

describe.concurrent('a watcher', () => {
  test('adds, updates, syncs after a restart, and misses no delete during downtime', async () => {
    await using t = await watch()
    await t.set('a')
    expect((await t.ready(Widget, 'w')).metadata.finalizers).toEqual([FINALIZER])
    await t.set('a', { only: 'a-label' })
    await t.set('b')
    await t.restart()
    await t.settled()
    await t.stop()
    await t.delete(Widget, 'w')
    await t.start()
    await t.gone(Widget, 'w')
    expect(t.calls).toEqual(['add a', 'update a b', 'sync b', 'delete b'])
  })

  test('retries add across a restart, and runs delete although add never succeeded', async () => {
    await using t = await watch()
    t.failing.add('add')
    await t.apply(Widget, 'w', { spec: { text: 'a' } })
    await eventually(() => t.calls.length > 0)
    await t.stop()
    expect((await t.get(Widget, 'w')).metadata.finalizers).toEqual([`${FINALIZER}-pending`])
    t.calls.length = 0
    await t.start()
    await eventually(() => t.calls.length > 0)
    await t.delete(Widget, 'w')
    await t.gone(Widget, 'w')
    expect([...new Set(t.calls)]).toEqual(['add a', 'delete a'])
  })

  test('fault 32: retries a failed update from the last state handled to the newest, and then runs delete', async () => {
    await using t = await watch()
    await t.set('a')
    t.failing.add('update')
    await t.apply(Widget, 'w', { spec: { text: 'b' } })
    await t.apply(Widget, 'w', { spec: { text: 'c' } })
    await eventually(() => t.calls.includes('update a c'))
    t.failing.clear()
    await t.ready(Widget, 'w')
    await t.delete(Widget, 'w')
    await t.gone(Widget, 'w')
    expect(t.calls.slice(-3)).toEqual(['update a c', 'update a c', 'delete c'])
  })

  test('with no sync, gets an edit made during downtime as an update, and nothing for a plain restart', async () => {
    await using t = await watch({ sync: undefined })
    await t.set('a')
    await t.restart()
    await t.settled()
    await t.stop()
    await t.apply(Widget, 'w', { spec: { text: 'b' } })
    await t.start()
    await t.ready(Widget, 'w')
    expect(t.calls).toEqual(['add a', 'update b b'])
  })

  test('misses no edit made while add runs', async () => {
    const [entered, release] = [gate(), gate()]
    await using t = await watch({ add: () => (entered.open(), release.opened) })
    await t.apply(Widget, 'w', { spec: { text: 'a' } })
    await entered.opened
    await t.apply(Widget, 'w', { spec: { text: 'b' } })
    release.open()
    await t.ready(Widget, 'w')
    expect(t.calls).toEqual(['update a b'])
  })

  test.each([
    ['generation', 0],
    ['labels', 1],
    ['any', 3],
  ])('with updateOn %s, updates for %i of a label, an annotation and a status edit', async (updateOn, updates) => {
    await using t = await watch({ updateOn })
    await t.set('a')
    await t.set('a', { a: 'b' })
    await t.patch(Widget, 'w', { metadata: { annotations: { a: 'b' } } })
    await t.settled()
    await t.client.patch(Widget, { name: 'w' }, { status: { note: 'x' } }, { subresource: 'status' })
    await t.settled()
    expect(t.calls).toEqual(['add a', ...Array(updates).fill('update a a')])
  })

  test.each([
    ['generation', []],
    ['labels', ['update a a']],
  ])('with updateOn %s and no sync, a label edit made while it was down gives %j', async (updateOn, calls) => {
    await using t = await watch({ updateOn, sync: undefined })
    await t.set('a')
    await t.stop()
    await t.patch(Widget, 'w', { metadata: { labels: { a: 'b' } } })
    await t.start()
    await t.settled()
    expect(t.calls).toEqual(['add a', ...calls])
  })

  test('sees data edits of a kind that has no generation', async () => {
    await using t = await watch({ labels: { watched: 'yes' } }, ConfigMap)
    await t.set('a', { watched: 'yes' })
    await t.set('b', { watched: 'yes' })
    expect(t.calls).toEqual(['add a', 'update a b'])
  })

  test.each(['running', 'down'])(
    'calls leave, and not delete, for an object that leaves its filter while it is %s',
    async (state) => {
      await using t = await watch({ labels: { watched: 'yes' } })
      await t.set('a', { watched: 'yes' })
      if (state === 'down') await t.stop()
      await t.apply(Widget, 'w', { spec: { text: 'a' } })
      if (state === 'down') await t.start()
      await t.settled()
      await t.set('a', { watched: 'yes' })
      expect(t.calls).toEqual(['add a', 'leave a', 'add a'])
    },
  )

  test('shares a kind with another, each recording its evaluation, and stays quiet over a restart', async () => {
    const watchers = [
      defineWatcher(Widget, { name: 'good', operatorState: true, add() {} }),
      defineWatcher(Widget, {
        name: 'bad',
        operatorState: 'audit',
        retry: { attempts: 1 },
        add: () => Promise.reject(new Error('no')),
      }),
    ]
    await using t = await testOperator(defineOperator({ name: 'widgets', watchers }))
    await t.apply(Widget, 'w', {})
    await t.settled()
    expect((await t.get(Widget, 'w')).status.operatorStates).toEqual({
      'widgets/good': { state: 'success', lastEvaluation: expect.stringMatching(/^\d+$/) },
      audit: { state: 'failed', lastEvaluation: expect.any(String), descriptiveState: 'Gave up after 1 tries: no' },
    })
    t.clear()
    await t.restart()
    await t.settled()
    expect(writesOf(t)).toEqual([])
  })

  test('gets no update for the bookkeeping of another, which moves the generation of a Deployment', async () => {
    const updated = []
    const watchers = ['one', 'two'].map((name) =>
      defineWatcher(Deployment, { name, add() {}, update: () => void updated.push(name) }),
    )
    await using t = await testOperator(defineOperator({ name: 'widgets', watchers }))
    await t.stop()
    await t.apply(Deployment, 'w', workload())
    await t.settled()
    await t.start()
    await t.settled()
    await t.patch(Deployment, 'w', { metadata: { labels: { a: 'b' } } })
    await t.settled()
    expect(updated).toEqual([])
  })

  test('counts objects at scrape time, with a cap on series', async () => {
    const count = countObjects(Widget, {
      name: 'widgets',
      help: 'x',
      labels: { text: ({ spec }) => spec.text },
      always: [{ text: 'none' }],
      maxSeries: 2,
    })
    await using t = await testOperator(defineOperator({ name: 'widgets', kinds: [Widget], metrics: [count] }))
    for (const [name, text] of Object.entries({ a: 'x', b: 'x', c: 'y', d: 'z' }))
      await t.apply(Widget, name, { spec: { text } })
    await t.settled()
    expect((await t.metrics()).match(/^widgets\{.*/gm)).toEqual([
      'widgets{text="none"} 0',
      'widgets{text="x"} 2',
      'widgets{text="__other__"} 2',
    ])
  })
})
