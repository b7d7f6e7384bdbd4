import pLimit from 'p-limit'
import { describe, expect, test } from 'vitest'
import { z } from 'zod'
import { conditionsOf, runWidgets, Widget } from '../controller/fixtures/widget.ts'
import { defineKind, externalKind, optional } from '../index.ts'
import { ConfigMap, CustomResourceDefinition, Secret } from '../kinds/index.ts'
import { eventually } from '../testing/index.ts'

const echo = {
  owns: [ConfigMap],
  async reconcile({ spec }, { apply, setStatus }) {
    await apply(ConfigMap, 'w', { data: { text: spec.text } })
    await setStatus({ echo: spec.text }, { ready: true })
  },
}
const probed = { startOptions: { healthProbeBindAddress: '127.0.0.1:0' } }

async function edit(t, text) {
  await t.apply(Widget, 'w', { spec: { text } })
  await t.waitFor(Widget, 'w', ({ status }) => status.echo === text, { timeout: '60s' })
}

async function probe(t, path) {
  const response = await fetch(t.operator.urls.health + path)
  return `${response.status} ${await response.text()}`
}

const inBatches = (count, work) => pLimit(16).map(Array(count).keys(), work)

const lists = (t) => t.metric('setpoint_watch_lists_total', { resource: 'widgets.engine.setpoint.test' })
const widgetWatch = { verb: 'watch', resource: 'widgets' }

describe.concurrent('the cache', () => {
  test('fault 1: notices connections that went silent, and reconciles an edit made meanwhile', async () => {
    await using t = await runWidgets(echo)
    await edit(t, 'before')
    t.proxy.blackhole()
    await edit(t, 'after')
    expect(await lists(t)).toBe(1)
  })

  test('is unready with the reason during an outage, stays live, logs little, and recovers', async () => {
    await using t = await runWidgets(echo, probed)
    await edit(t, 'before')
    const outage = t.proxy.refuse()
    await eventually(async () => expect(await probe(t, '/readyz')).toMatch(/^503 Cannot (watch|list) /))
    await eventually(() => outage.hits > 6)
    expect(await probe(t, '/healthz')).toBe('200 ok')
    expect(await t.metric('setpoint_watch_up')).toBe(0)
    expect(await t.metric('setpoint_watch_last_contact_seconds')).toBeGreaterThan(0)
    outage.end()
    await edit(t, 'after')
    await eventually(async () => (await probe(t, '/readyz')) === '200 ok')
    expect(t.logs.filter(({ level }) => level === 'warn' || level === 'error').length).toBeLessThanOrEqual(2)
  })

  test('retries what failed in an outage as soon as it ends, however far it had backed off', async () => {
    await using t = await runWidgets({
      ...echo,
      reads: [Secret],
      retry: { minDelay: '5m' },
      reconcile: (_, { get }) => get(Secret, 's'),
    })
    const { metadata } = await t.apply(Widget, 'w', {})
    await t.settled()
    const outage = t.proxy.refuse()
    await eventually(() => t.operator.problems().length > 0)
    t.operator.trigger(t.controller, metadata)
    await eventually(() => t.reconciles.at(-1).result === 'error')
    outage.end()
    await eventually(() => t.reconciles.at(-1).result === 'success')
    expect(t.reconciles.at(-1).triggers).toEqual([{ cause: 'retry' }])
  })

  test('fault 3: lists afresh after a 410 as a status, inside the stream, and on a later page', async () => {
    await using t = await runWidgets(
      { reconcile: ({ spec }, { setStatus }) => setStatus({ echo: spec.text }) },
      { startOptions: { pageSize: 1 } },
    )
    await t.apply(Widget, 'other', {})
    await edit(t, 'start')
    t.proxy.answer(widgetWatch, { code: 410 })
    t.proxy.closeWatches()
    await eventually(async () => (await lists(t)) === 2)
    await edit(t, 'status')
    await t.settled()
    const laterPage = t.proxy.answer(({ path }) => path.includes('continue='), { code: 410 })
    t.proxy.expireWatches()
    await eventually(async () => (await lists(t)) === 3)
    await edit(t, 'stream and page')
    expect(laterPage.hits).toBe(1)
    expect(await t.metric('setpoint_cache_objects')).toBe(2)
  })

  test('fault 4: backs off when every watch closes at once, then relists, and says that it is not well', async () => {
    await using t = await runWidgets(echo)
    await edit(t, 'before')
    const times = []
    const closing = t.proxy.intercept(({ verb, resource }) =>
      verb === 'watch' && resource === 'widgets' ? (times.push(performance.now()), { code: 200 }) : undefined,
    )
    t.proxy.closeWatches()
    await edit(t, 'by a relist')
    await eventually(() => times.length >= 5)
    expect(times[4] - times[0]).toBeGreaterThan(100 + 200 + 400)
    expect(t.operator.problems()).toEqual([expect.stringContaining('keeps closing the watch of widgets')])
    closing.end()
    await t.operator.ready()
  })

  test('fault 5: recreates a child deleted while the watch was down', async () => {
    await using t = await runWidgets(echo)
    await edit(t, 'a')
    await t.settled()
    t.proxy.holdWatches()
    await t.delete(ConfigMap, 'w')
    t.proxy.expireWatches()
    expect((await t.waitFor(ConfigMap, 'w')).data).toEqual({ text: 'a' })
  })

  test('fault 6: has all 1,201 objects, from pages of 50, before the first reconcile', async () => {
    const counts = []
    const reconcile = async (_, { list }) =>
      void counts.push((await list(ConfigMap, { labels: { bulk: 'yes' } })).length)
    await using t = await runWidgets({ watches: [ConfigMap], reconcile }, { start: false })
    await inBatches(1201, (i) => t.client.create(ConfigMap, { metadata: { name: `c${i}`, labels: { bulk: 'yes' } } }))
    await t.apply(Widget, 'w', {})
    await t.start({ pageSize: 50 })
    await t.ready(Widget, 'w')
    expect(counts[0]).toBe(1201)
    expect(t.proxy.requests.filter(({ path }) => /configmaps.*limit=50(&|$)/.test(path))).toHaveLength(25)
  })

  test('fault 7: loses nothing to 429s on lists, watches and writes', async () => {
    await using t = await runWidgets(echo, { start: false })
    const reply = { code: 429, headers: { 'retry-after': '1' } }
    const faults = [
      ['list', 3],
      ['watch', 3],
      ['patch', 4],
    ].map(([verb, times]) => t.proxy.answer({ verb, resource: 'widgets' }, reply, { times }))
    await t.start()
    await edit(t, 'a')
    expect(faults.map(({ hits }) => hits)).toEqual([3, 3, 4])
    expect(t.reconciles.filter(({ result }) => result === 'error')).toEqual([])
  })

  test('fault 11: follows an optional kind as its CRD comes and goes', async () => {
    const names = { group: `optional-${Date.now()}.setpoint.test`, version: 'v1', kind: 'Extra' }
    const Extra = optional(externalKind({ ...names, plural: 'extras', scope: 'Namespaced' }))
    await using t = await runWidgets({
      owns: [Extra],
      async reconcile(_, { served, apply, prune, setStatus }) {
        if (served(Extra)) await apply(Extra, 'w', { spec: {} })
        await prune()
        await setStatus({ echo: String(served(Extra)) })
      },
    })
    const says = (text) =>
      t.waitFor(Widget, 'w', (widget) => widget.status.echo === text && conditionsOf(widget).Ready?.status === 'True')
    await t.apply(Widget, 'w', {})
    await says('false')
    const discovery = ({ path }) => path === `/apis/${names.group}/v1`
    await eventually(() => t.proxy.requests.filter(discovery).length >= 2)
    expect(t.proxy.requests.filter(({ resource }) => resource === 'extras')).toHaveLength(1)
    await t.cluster.installCrds(defineKind({ ...names, spec: z.object({}) }))
    await says('true')
    await t.get(Extra, 'w')
    await t.delete(CustomResourceDefinition, `extras.${names.group}`)
    await says('false')
    await t.operator.ready()
  })

  test('fault 12: unrelated Secrets never reach the operator', async () => {
    await using t = await runWidgets({ owns: [Secret], reconcile: (_, { ensure }) => ensure(Secret, 'w', () => ({})) })
    await t.apply(Widget, 'w', {})
    await t.settled()
    t.clear()
    await inBatches(5000, (i) => t.client.create(Secret, { metadata: { name: `s${i}` } }))
    await t.operator.catchUp()
    expect(t.reconciles).toEqual([])
    await t.restart()
    expect(await t.metric('setpoint_cache_objects', { resource: 'secrets' })).toBe(1)
    const reads = t.proxy.requests.filter(({ resource, verb }) => resource === 'secrets' && verb !== 'get')
    expect(reads.filter(({ path }) => !path.includes('labelSelector='))).toEqual([])
  }, 300_000)

  test('converges under resets, expiries, lost replies and lag together', async () => {
    await using t = await runWidgets(echo)
    await edit(t, 'start')
    t.proxy.delayWatches(200)
    const faults = [
      () => t.proxy.reset(),
      () => t.proxy.expireWatches(),
      () => t.proxy.goAway(),
      () => t.proxy.closeWatches(),
    ]
    for (const [i, fault] of [...faults, ...faults].entries()) {
      t.proxy.loseResponse({ verb: i % 2 ? 'apply' : 'patch' })
      await t.delete(ConfigMap, 'w')
      fault()
      await edit(t, `edit ${i}`)
    }
    await t.waitFor(ConfigMap, 'w', ({ data }) => data.text === 'edit 7')
    expect(await t.events(Widget, 'w')).toEqual([])
  })
})
