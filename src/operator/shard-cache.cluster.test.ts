import { describe, expect, test } from 'vitest'
import { copyOf, gate, runWidgets, Widget } from '../controller/fixtures/widget.ts'
import { defineOperator } from '../index.ts'
import { ConfigMap, Deployment } from '../kinds/index.ts'
import { slotOf } from '../lease/format.ts'
import { eventually, testCluster } from '../testing/index.ts'
import { parseSeries, sumOf } from '../testing/metrics-text.ts'
import { recordingLogger } from '../testing/operator-under-test.ts'

const SHARDS = 2

/** Starts the first replica, which holds both slots. `join` starts the second. */
async function sharded(declaration, watchNamespaces = []) {
  const t = await runWidgets(declaration, { watchNamespaces, startOptions: { shards: SHARDS } })
  const metric = async (replica, name, labels) => sumOf(parseSeries(await replica.registry.metrics()), name, labels)
  const others = []
  const close = t.close
  return Object.assign(t, {
    cached: (replica, resource) => metric(replica, 'setpoint_cache_objects', { resource }),
    namesIn: (slot, count, namespace = t.namespace) =>
      Array.from({ length: 200 }, (_, i) => `w${i}`)
        .filter((name) => slotOf(`${namespace}/${name}`, SHARDS) === slot)
        .slice(0, count),
    async join() {
      const replica = await defineOperator({ name: 'widgets', controllers: [t.controller] }).start({
        kubeconfig: t.proxy.kubeconfig,
        namespaces: [t.namespace, ...watchNamespaces],
        operatorNamespace: t.operatorNamespace,
        shards: SHARDS,
        log: recordingLogger([]),
      })
      others.push(replica)
      await eventually(async () => {
        for (const each of [t.operator, replica]) expect(await metric(each, 'setpoint_shard_slots_held')).toBe(1)
        return replica.idle
      })
      return replica
    },
    close: () => Promise.all(others.map((each) => each.stop())).then(close),
  })
}

const WIDGETS = 'widgets.engine.setpoint.test'
const echoes = (t, name, text) => t.waitFor(Widget, name, ({ status }) => status?.echo === text)

const withChild = {
  owns: [ConfigMap],
  async reconcile({ metadata, spec }, { apply, create, children, prune, setStatus }) {
    await apply(ConfigMap, `${metadata.name}-${spec.text}`, {})
    if (!children(ConfigMap).some((each) => each.metadata.generateName)) await create(ConfigMap, 'once-', {})
    await prune()
    await setStatus({ echo: spec.text })
  },
}

describe.concurrent('a sharded replica', () => {
  test('keeps only the parents and children of its slots, and moving a slot writes nothing', async () => {
    await using t = await sharded(withChild)
    const names = [...t.namesIn(0, 4), ...t.namesIn(1, 4)]
    for (const name of names) await t.apply(Widget, name, { spec: { text: 'a' } })
    await t.settled()
    const holds = (replica, parents) =>
      eventually(async () =>
        expect([await t.cached(replica, WIDGETS), await t.cached(replica, 'configmaps')]).toEqual([
          parents,
          parents * 2,
        ]),
      )
    await holds(t.operator, 8)
    t.clear()

    const second = await t.join()
    for (const replica of [t.operator, second]) await holds(replica, 4)
    expect(t.writes).toEqual([])
    for (const name of names) await t.apply(Widget, name, { spec: { text: 'b' } })
    for (const name of names) await echoes(t, name, 'b')
    for (const replica of [t.operator, second]) await holds(replica, 4)

    await second.catchUp()
    await eventually(() => second.idle && t.operator.idle)
    t.clear()
    t.proxy.reset()
    await second.stop()
    await holds(t.operator, 8)
    await t.settled()
    expect(t.writes).toEqual([])
    expect(t.logs.filter(({ message }) => message.includes('restore'))).toEqual([])
    expect(await t.metric('setpoint_watch_lists_total', { resource: WIDGETS })).toBe(1)
  })

  test('keeps working while it loads a slot, and does not load what was deleted meanwhile', async () => {
    await using t = await sharded(withChild)
    const names = [...t.namesIn(0, 1), ...t.namesIn(1, 1)]
    for (const name of names) await t.apply(Widget, name, { spec: { text: 'a' } })
    await t.settled()
    const second = await t.join()
    t.clear()
    for (const name of names) await t.apply(Widget, name, { spec: { text: 'b' } })
    for (const name of names) await echoes(t, name, 'b')
    await t.settled()
    const own = t.reconciles[0].object.name
    const gained = names.find((name) => name !== own)

    const loading = t.proxy.holdResponse({ verb: 'list', resource: 'configmaps' })
    await second.stop()
    await loading.reached
    await t.delete(ConfigMap, `${gained}-b`)
    // The watch delivers this child after that deletion.
    await t.apply(Widget, own, { spec: { text: 'c' } })
    await echoes(t, own, 'c')
    await t.delete(ConfigMap, `${own}-c`)
    await t.waitFor(ConfigMap, `${own}-c`)
    expect(t.reconciles.filter(({ object }) => object.name === gained)).toEqual([])
    loading.end()
    await t.waitFor(ConfigMap, `${gained}-b`)
    await t.settled()
    expect((await t.list(ConfigMap)).filter(({ metadata }) => metadata.generateName)).toHaveLength(2)
  })

  test("gets another slot's parents and children, and hears of their changes, also those that its watch missed", async () => {
    await using t = await sharded({
      owns: [ConfigMap],
      async reconcile({ metadata, spec }, { get, apply, setStatus }) {
        if (!spec.target) return apply(ConfigMap, metadata.name, { data: { text: spec.text } })
        const [parent, child] = [await get(Widget, spec.target), await get(ConfigMap, spec.target)]
        await setStatus({ echo: `${parent?.spec.text} ${child?.data.text}` })
      },
    })
    const second = await t.join()
    const [[reader], [target]] = [t.namesIn(0, 1), t.namesIn(1, 1)]
    await t.apply(Widget, reader, { spec: { target } })
    await echoes(t, reader, 'undefined undefined')
    for (const text of ['a', 'b']) {
      await t.apply(Widget, target, { spec: { text } })
      await echoes(t, reader, `${text} ${text}`)
    }
    for (const replica of [t.operator, second]) expect(await t.cached(replica, WIDGETS)).toBe(1)

    const held = t.proxy.holdWatches(({ resource }) => resource !== 'leases')
    await t.delete(Widget, target)
    await t.delete(ConfigMap, target)
    t.proxy.expireWatches()
    held.end()
    await echoes(t, reader, 'undefined undefined')
  })

  test('lists the objects of every slot, and hears when one leaves the query', async () => {
    const labels = { listed: 'yes' }
    await using t = await sharded({
      async reconcile({ metadata, spec }, { list, setStatus }) {
        if (spec.target)
          await setStatus({ echo: `${(await list(Widget, { namespace: metadata.namespace, labels })).length}` })
      },
    })
    const second = await t.join()
    const [[reader, near], far] = [t.namesIn(0, 2), t.namesIn(1, 2)]
    for (const name of [near, ...far]) await t.apply(Widget, name, { metadata: { labels } })
    await Promise.all([t.operator.catchUp(), second.catchUp()])
    await t.apply(Widget, reader, { spec: { target: 'all' } })
    expect((await t.waitFor(Widget, reader, ({ status }) => status?.echo)).status.echo).toBe('3')
    await t.patch(Widget, far[0], { metadata: { labels: null } })
    await echoes(t, reader, '2')
    expect([await t.cached(t.operator, WIDGETS), await t.cached(second, WIDGETS)].sort((a, b) => a - b)).toEqual([2, 4])
  })

  test("keeps a slot's children until its last handler has returned", async () => {
    const [blocked, seen] = [gate(), []]
    let waiting = 0
    await using t = await sharded({
      owns: [ConfigMap],
      async reconcile({ metadata, spec }, { apply, children, signal }) {
        await apply(ConfigMap, metadata.name, {})
        if (spec.text !== 'wait' || waiting++ >= SHARDS) return
        // The signal fires for the slot that is being handed over, a second after it has closed.
        signal.addEventListener('abort', blocked.open)
        await blocked.opened
        seen.push(children(ConfigMap).length)
      },
    })
    for (const slot of [0, 1]) await t.apply(Widget, t.namesIn(slot, 1)[0], { spec: { text: 'wait' } })
    await eventually(() => waiting === SHARDS)
    await t.join()
    expect(seen).toEqual([1, 1])
  })

  test('adopts the far children of a parent that is restored into another slot', async () => {
    const cluster = await testCluster()
    const [far, second] = [await cluster.namespace(), await cluster.namespace()]
    await using t = await sharded(
      { owns: [ConfigMap], reconcile: (_, { apply }) => apply(ConfigMap, { namespace: far, name: 'far' }, {}) },
      [far, second],
    )
    const name = t.namesIn(0, 200).find((each) => t.namesIn(1, 200, second).includes(each))
    await t.apply(Widget, name, {})
    await t.ready(Widget, name)
    await t.settled()
    const [parent, child] = [await t.get(Widget, name), await t.get(ConfigMap, { namespace: far, name: 'far' })]
    await t.stop()
    await t.patch(Widget, name, { metadata: { finalizers: null } })
    await t.delete(Widget, name)
    await t.client.delete(ConfigMap, child.metadata)
    await t.client.create(ConfigMap, copyOf(child))
    await t.start()
    await t.join()
    await t.client.create(Widget, copyOf(parent, { namespace: second }))
    await t.ready(Widget, { namespace: second, name })
    const { annotations } = (await t.get(ConfigMap, child.metadata)).metadata
    expect(annotations['widgets.setpoint.dev/parent']).toContain(`${second}/${name}`)
  })

  test("counts the turns of other slots' paced upgrades", async () => {
    const images = {}
    await using t = await sharded({
      owns: [Deployment],
      upgrades: { concurrency: 1 },
      reconcile({ metadata: { name } }, { apply }) {
        const spec = { containers: [{ name: 'main', image: images[name] ?? 'app:1' }] }
        const template = { metadata: { labels: { app: name } }, spec }
        return apply(Deployment, name, { spec: { selector: { matchLabels: { app: name } }, template } })
      },
    })
    const names = [...t.namesIn(0, 1), ...t.namesIn(1, 1)]
    for (const name of names) await t.apply(Widget, name, {})
    await t.settled()
    const replicas = [t.operator, await t.join()]
    await t.node.holdUnready({ image: 'app:2' })
    const stageOf = ({ status }) => status.conditions.find(({ type }) => type === 'Upgrading')?.reason
    for (const [i, stage] of ['Rolling', 'WaitingForTurn'].entries()) {
      images[names[i]] = 'app:2'
      for (const replica of replicas) await replica.catchUp()
      for (const replica of replicas) replica.trigger(t.controller, { namespace: t.namespace, name: names[i] })
      expect(stageOf(await t.waitFor(Widget, names[i], stageOf))).toBe(stage)
    }
    await t.node.releaseAll()
    await t.waitFor(Deployment, names[1], ({ spec }) => spec.template.spec.containers[0].image === 'app:2')
  })
})
