import { describe, expect, test } from 'vitest'
import { ConfigMap } from '../../kinds/index.ts'
import { eventually } from '../../testing/index.ts'
import { conditionsOf, gate, runWidgets, Widget, writesOf } from '../fixtures/widget.ts'

const range = (length) => Array.from({ length }, (_, i) => i)
const collected = { timeout: '90s' }

/** The operator's requests about Widgets and ConfigMaps, counted by `verb resource`. */
function requestsOf(t) {
  const counts = {}
  for (const { verb, resource, subresource } of t.proxy.requests)
    if (/^(widgets|configmaps)$/.test(resource) && !subresource && !/list|watch/.test(verb))
      counts[`${verb} ${resource}`] = (counts[`${verb} ${resource}`] ?? 0) + 1
  return counts
}

describe.concurrent('requests', () => {
  test.each([
    ['one by one', (items, work) => items.reduce((done, item) => done.then(() => work(item)), Promise.resolve())],
    ['all at once', (items, work) => Promise.all(items.map(work))],
  ])('children that are applied %s cost one each, and one read of the parent', async (_, each) => {
    await using t = await runWidgets({
      owns: [ConfigMap],
      async reconcile({ spec }, { apply, prune }) {
        await each(range(spec.size), (i) => apply(ConfigMap, `w-${i}`, { data: { text: spec.text } }))
        await prune()
      },
    })
    const costOf = async (spec) => {
      t.clear()
      await t.apply(Widget, 'w', { spec })
      await t.ready(Widget, 'w')
      await t.settled()
      return requestsOf(t)
    }
    expect(await costOf({ size: 20, text: 'a' })).toEqual({ 'get widgets': 1, 'apply configmaps': 20 })
    expect(await costOf({ size: 20, text: 'b' })).toEqual({ 'get widgets': 1, 'apply configmaps': 20 })
    expect(await costOf({ size: 0, text: 'b' })).toEqual({ 'get widgets': 1, 'delete configmaps': 20 })
  })

  test.each(['apply', 'replace'])(
    '%s leaves an object that has the name as it is, and then only looks',
    async (verb) => {
      await using t = await runWidgets({
        owns: [ConfigMap],
        reconcile: (_, context) => context[verb](ConfigMap, 'w', {}),
      })
      const theirs = await t.apply(ConfigMap, 'w', { data: { a: 'b' } })
      await t.apply(Widget, 'w', {})
      await t.waitFor(Widget, 'w', (each) => conditionsOf(each).Stalled?.reason === 'NameTaken')
      await eventually(() => t.reconciles.length >= 3)
      expect(await t.get(ConfigMap, 'w')).toEqual(theirs)
      expect(t.writes.filter(({ resource }) => resource === 'configmaps')).toMatchObject([{ code: 409 }])
      expect(t.reconciles.flatMap(({ writes }) => writes).filter(({ error }) => error)).toEqual([])
    },
  )

  test('ensure records children whose names would not fit an annotation, and still knows each of them', async () => {
    const nameOf = (i) => `w-${i}-`.padEnd(250, 'x')
    await using t = await runWidgets({
      owns: [ConfigMap],
      reconcile: (_, { ensure }) => Promise.all(range(40).map((i) => ensure(ConfigMap, nameOf(i), () => ({})))),
    })
    await t.apply(Widget, 'w', { metadata: { annotations: { filler: 'x'.repeat(238 * 1024) } } })
    await t.ready(Widget, 'w')
    await t.stop()
    await t.patch(ConfigMap, nameOf(39), { metadata: { labels: null, annotations: null, ownerReferences: null } })
    t.clear()
    await t.start()
    await t.waitFor(ConfigMap, nameOf(39), ({ metadata }) => metadata.ownerReferences)
    await t.settled()
    expect(writesOf(t)).toEqual([`patch configmaps ${nameOf(39)}`])
    expect(await t.events(Widget, 'w')).toEqual([])
  })

  test('ensure goes on when the record is full, and says so once', async () => {
    await using t = await runWidgets({
      owns: [ConfigMap],
      reconcile: (_, { ensure }) =>
        Promise.all(range(40).map((i) => ensure(ConfigMap, `w-${i}-`.padEnd(250, 'x'), () => ({})))),
    })
    await t.apply(Widget, 'w', { metadata: { annotations: { filler: 'x'.repeat(239.5 * 1024) } } })
    await t.ready(Widget, 'w')
    await t.settled()
    t.clear()
    await t.restart()
    await t.settled()
    expect(writesOf(t)).toEqual([])
    expect(await t.events(Widget, 'w')).toMatchObject([{ type: 'Warning', reason: 'RecordFull', count: 1 }])
  })
})

describe.concurrent('after the one read of the parent', () => {
  /** Stops a reconcile for an edit between its writes of the children `first` and `second`. */
  async function halfway(text = 'new') {
    const [entered, release] = [gate(), gate()]
    const t = await runWidgets({
      owns: [ConfigMap],
      async reconcile({ spec }, { apply }) {
        await apply(ConfigMap, 'first', { data: { text: spec.text } })
        if (spec.text === 'new') await (entered.open(), release.opened)
        await apply(ConfigMap, 'second', { data: { text: spec.text === 'new' ? text : spec.text } })
      },
    })
    await t.apply(Widget, 'w', { spec: { text: 'old' } })
    await t.ready(Widget, 'w')
    await t.settled()
    await t.apply(Widget, 'w', { spec: { text: 'new' } })
    await entered.opened
    t.clear()
    const finish = () => (release.open(), eventually(() => t.reconciles.at(0) ?? null))
    return Object.assign(t, { finish })
  }

  const lags = [[[]], [['widgets']], [['configmaps']], [['widgets', 'configmaps']]]
  test.each(['Background', 'Orphan'].flatMap((propagation) => lags.map(([lagging]) => [propagation, lagging])))(
    'fault 41: a %s delete is not undone, with the watches of %j lagging',
    async (propagation, lagging) => {
      await using t = await halfway()
      for (const resource of lagging) t.proxy.holdWatches({ resource })
      await t.client.delete(Widget, { name: 'w' }, { propagation })
      await t.gone(Widget, 'w', collected)
      if (propagation === 'Background') await t.gone(ConfigMap, 'second', collected)
      const left = await t.find(ConfigMap, 'second')
      expect(await t.finish()).toMatchObject({ result: 'waiting' })
      expect(writesOf(t)).toEqual([])
      expect(await t.find(ConfigMap, 'second')).toEqual(left)
    },
  )

  test.each(lags)('a pause protects an edit by hand, with the watches of %j lagging', async (lagging) => {
    await using t = await halfway('old')
    for (const resource of lagging) t.proxy.holdWatches({ resource })
    await t.patch(Widget, 'w', { metadata: { annotations: { 'setpoint.dev/paused': 'true' } } })
    const edited = await t.patch(ConfigMap, 'second', { data: { text: 'mine' } })
    await t.finish()
    expect(await t.get(ConfigMap, 'second')).toEqual(edited)
  })

  test('a pause that the watch shows ends the writes', async () => {
    await using t = await halfway()
    await t.patch(Widget, 'w', { metadata: { annotations: { 'setpoint.dev/paused': 'true' } } })
    await t.operator.catchUp()
    await t.finish()
    expect((await t.get(ConfigMap, 'second')).data).toEqual({ text: 'old' })
  })

  test("someone else's unseen change to a child fails nothing", async () => {
    await using t = await halfway()
    t.proxy.holdWatches({ resource: 'configmaps' })
    await t.patch(ConfigMap, 'second', { data: { more: 'theirs' } })
    const { result, writes } = await t.finish()
    expect([result, writes.filter(({ error }) => error)]).toEqual(['success', []])
    expect((await t.get(ConfigMap, 'second')).data).toEqual({ text: 'new', more: 'theirs' })
  })
})

test('prune stops for an edit between two batches, although the watch lags', async () => {
  await using t = await runWidgets({
    owns: [ConfigMap],
    async reconcile({ spec }, { apply, prune }) {
      await Promise.all(range(spec.size).map((i) => apply(ConfigMap, `w-${i}`, {})))
      await prune()
    },
  })
  await t.apply(Widget, 'w', { spec: { size: 55 } })
  await t.ready(Widget, 'w')
  await t.settled()
  t.clear()
  const held = t.proxy.holdResponse({ verb: 'delete', resource: 'configmaps' })
  await t.apply(Widget, 'w', { spec: { size: 0 } })
  await held.reached
  t.proxy.holdWatches({ resource: 'widgets' })
  await t.apply(Widget, 'w', { spec: { size: 55 } })
  held.end()
  await eventually(() => t.reconciles.some(({ result }) => result === 'waiting'))
  expect(requestsOf(t)['delete configmaps']).toBe(50)
})
