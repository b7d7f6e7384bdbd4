import { describe, expect, test } from 'vitest'
import { defineController, defineOperator, requeueAfter, TerminalError } from '../../index.ts'
import { ClusterRoleBinding, ConfigMap, Namespace } from '../../kinds/index.ts'
import { eventually, testCluster, testOperator } from '../../testing/index.ts'
import { conditionsOf, gate, runWidgets, Widget, writesOf } from '../fixtures/widget.ts'

const configs = {
  owns: [ConfigMap],
  reconcile: ({ spec }, { apply }) => apply(ConfigMap, 'w', { data: { text: spec.text } }),
}
const collected = { timeout: '90s' }

describe.concurrent('deletion', () => {
  test("fault 30: two controllers finalize at once, and nobody's entry is lost or restored", async () => {
    const [both, arrived] = [gate(), new Set()]
    const controllers = ['one', 'two'].map((name) =>
      defineController(Widget, {
        name,
        reconcile() {},
        async finalize() {
          if (arrived.add(name).size === 2)
            await t.patch(Widget, 'w', [{ op: 'remove', path: '/metadata/finalizers/0' }]).then(both.open)
          await both.opened
        },
      }),
    )
    await using t = await testOperator(defineOperator({ name: 'widgets', controllers }))
    await t.apply(Widget, 'w', { metadata: { finalizers: ['example.com/leaves', 'example.com/stays'] } })
    await t.waitFor(Widget, 'w', ({ metadata }) => metadata.finalizers.length === 4)
    await t.delete(Widget, 'w')
    await t.waitFor(Widget, 'w', ({ metadata }) => metadata.finalizers.length === 1)
    await t.settled()
    expect((await t.get(Widget, 'w')).metadata.finalizers).toEqual(['example.com/stays'])
  })

  test('fault 31: cleans up after a pass that made something outside and then threw', async () => {
    const outside = new Set()
    await using t = await runWidgets({
      reconcile({ metadata }) {
        outside.add(metadata.name)
        throw new Error('half done')
      },
      finalize: ({ metadata }) => void outside.delete(metadata.name),
    })
    await t.apply(Widget, 'w', {})
    await eventually(() => outside.has('w'))
    await t.delete(Widget, 'w')
    await t.gone(Widget, 'w')
    expect(outside.size).toBe(0)
  })

  test('keeps the finalizer while cleanup fails or asks for more time', async () => {
    const steps = [() => Promise.reject(new TerminalError('not yet')), () => requeueAfter(10), () => undefined]
    await using t = await runWidgets({ reconcile() {}, finalize: () => steps.shift()() })
    await t.apply(Widget, 'w', {})
    await t.ready(Widget, 'w')
    await t.delete(Widget, 'w')
    await t.gone(Widget, 'w')
    expect(steps).toEqual([])
  })

  test('fault 33: deleting the namespace finishes, or a condition names the blocker, with no retry storm', async () => {
    let blocked = true
    // Not the test's own namespace, which holds the operator's ServiceAccount.
    const w = { namespace: await (await testCluster()).namespace(), name: 'w' }
    const finalize = (_, { apply }) => (blocked ? apply(ConfigMap, 'farewell', {}) : undefined)
    await using t = await runWidgets({ ...configs, finalize }, { watchNamespaces: [w.namespace] })
    // The kit's Role goes with the namespace. A cluster-wide install's does not.
    await t.apply(ClusterRoleBinding, t.namespace, {
      roleRef: { apiGroup: ClusterRoleBinding.group, kind: 'ClusterRole', name: 'cluster-admin' },
      subjects: [{ kind: 'ServiceAccount', name: 'widgets-controller-manager', namespace: t.operatorNamespace }],
    })
    await t.apply(Widget, w, {})
    await t.ready(Widget, w)
    await t.delete(Namespace, w.namespace)
    const widget = await t.waitFor(Widget, w, (each) => conditionsOf(each).Ready.reason === 'CleanupFailed', collected)
    expect(conditionsOf(widget).Ready.message).toMatch(/"farewell" .* being terminated/)
    await eventually(() => t.reconciles.at(-1).failures >= 5)
    expect(t.reconciles.length).toBeLessThan(15)
    blocked = false
    await t.patch(Widget, w, { metadata: { labels: { poke: 'now' } } })
    await t.gone(Namespace, w.namespace, collected)
  }, 240_000)

  test("fault 34: a stale view of a deleted object leaves its namesake's children alone", async () => {
    await using t = await runWidgets(configs)
    await t.apply(Widget, 'w', { spec: { text: 'old' } })
    await t.ready(Widget, 'w')
    const lag = t.proxy.holdWatches({ resource: 'widgets' })
    await t.delete(Widget, 'w')
    await t.delete(ConfigMap, 'w')
    const { apiVersion, kind, metadata } = await t.apply(Widget, 'w', { spec: { text: 'new' } })
    t.clear()
    const ownerReferences = [{ apiVersion, kind, name: 'w', uid: metadata.uid, controller: true }]
    const child = await t.apply(ConfigMap, 'w', {
      metadata: { ownerReferences, labels: { 'widgets.setpoint.dev/child': 'applied' } },
    })
    await eventually(() => t.reconciles.some(({ result }) => result === 'waiting'))
    expect(await t.get(ConfigMap, 'w')).toEqual(child)
    expect((await t.get(Widget, 'w')).status?.conditions).toBeUndefined()
    lag.end()
    await t.ready(Widget, 'w')
    expect(await t.get(ConfigMap, 'w')).toMatchObject({ metadata: { uid: child.metadata.uid }, data: { text: 'new' } })
  })

  test('an orphaned child is kept for a namesake, although the cache still shows its old owner', async () => {
    await using t = await runWidgets(configs)
    await t.apply(Widget, 'w', {})
    await t.ready(Widget, 'w')
    const { uid } = (await t.get(ConfigMap, 'w')).metadata
    t.proxy.holdWatches({ resource: 'configmaps' })
    await t.client.delete(Widget, { name: 'w' }, { propagation: 'Orphan' })
    await t.gone(Widget, 'w', collected)
    const { metadata } = await t.apply(Widget, 'w', {})
    await t.ready(Widget, 'w')
    expect((await t.get(ConfigMap, 'w')).metadata).toMatchObject({ uid, ownerReferences: [{ uid: metadata.uid }] })
  })

  test('prune spares a child that was given away while the cache lagged', async () => {
    const reconcile = async ({ spec }, { apply, prune }) => (spec.size ? apply(ConfigMap, 'w', {}) : prune())
    await using t = await runWidgets({ owns: [ConfigMap], reconcile })
    await t.apply(Widget, 'w', { spec: { size: 1 } })
    await t.ready(Widget, 'w')
    t.proxy.holdWatches({ resource: 'configmaps' })
    const given = await t.patch(ConfigMap, 'w', { metadata: { ownerReferences: null, annotations: null } })
    await t.apply(Widget, 'w', { spec: { size: 0 } })
    await t.ready(Widget, 'w')
    expect(await t.get(ConfigMap, 'w')).toEqual(given)
  })

  test.each(['Background', 'Foreground', 'Orphan'])(
    'fault 41: children follow a %s delete, and none comes back meanwhile',
    async (propagation) => {
      await using t = await runWidgets(configs)
      await t.apply(Widget, 'w', {})
      await t.ready(Widget, 'w')
      await t.settled()
      t.clear()
      const lag = t.proxy.holdWatches({ resource: 'widgets' })
      await t.client.delete(Widget, { name: 'w' }, { propagation })
      await t.gone(Widget, 'w', collected)
      await eventually(() => t.reconciles.some(({ result }) => result === 'waiting'), collected)
      lag.end()
      await t.settled()
      expect(writesOf(t)).toEqual([])
      const child = await t.find(ConfigMap, 'w')
      expect(child && (child.metadata.ownerReferences ?? 'no owner')).toBe(
        propagation === 'Orphan' ? 'no owner' : undefined,
      )
    },
  )
})
