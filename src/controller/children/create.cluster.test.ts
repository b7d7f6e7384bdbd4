import { randomUUID } from 'node:crypto'
import { describe, expect, test } from 'vitest'
import { defineController, defineOperator, digest } from '../../index.ts'
import { ClusterRole, ConfigMap, Job, Pod, Secret } from '../../kinds/index.ts'
import { eventually, testCluster, testOperator } from '../../testing/index.ts'
import { conditionsOf, Globe, podTemplate, runWidgets, Widget, writesOf } from '../fixtures/widget.ts'

const secrets = {
  owns: [Secret],
  async reconcile({ metadata }, { ensure, prune, setStatus }) {
    const secret = await ensure(Secret, metadata.name, () => ({ stringData: { KEY: randomUUID() } }))
    await prune()
    await setStatus({ echo: digest(secret) })
  },
}

const replaceWithKubectl = (t, value) =>
  t.cluster.kubectl(
    ['replace', '-n', t.namespace, '-f', '-'],
    JSON.stringify({ apiVersion: 'v1', kind: 'Secret', metadata: { name: 'w' }, stringData: { KEY: value } }),
  )

describe.concurrent('ensure', () => {
  test("keeps a user's edits, survives kubectl replace during downtime, and goes with its parent", async () => {
    await using t = await runWidgets(secrets)
    await t.apply(Widget, 'w', {})
    const first = await t.ready(Widget, 'w')
    await t.stop()
    await replaceWithKubectl(t, 'mine')
    await t.start()
    const second = await t.waitFor(Widget, 'w', ({ status }) => status.echo !== first.status.echo)
    expect(await t.get(Secret, 'w')).toMatchObject({
      data: { KEY: btoa('mine') },
      metadata: { ownerReferences: [{ name: 'w' }] },
    })
    await replaceWithKubectl(t, 'mine too')
    await t.waitFor(Widget, 'w', ({ status }) => status.echo !== second.status.echo)
    await t.delete(Widget, 'w')
    await t.gone(Secret, 'w', { timeout: '90s' })
  })

  test("uses and watches a user's own object without owning it", async () => {
    await using t = await runWidgets(secrets)
    await t.apply(Secret, 'w', { stringData: { KEY: 'theirs' } })
    await t.apply(Widget, 'w', {})
    const first = await t.ready(Widget, 'w')
    await replaceWithKubectl(t, 'changed')
    await t.waitFor(Widget, 'w', ({ status }) => status.echo !== first.status.echo)
    expect((await t.get(Secret, 'w')).metadata.ownerReferences).toBeUndefined()
  })

  test("parents that begin to use one user's object at once do not make each other wait", async () => {
    const reconcile = (_, context) => secrets.reconcile({ metadata: { name: 'shared' } }, context)
    await using t = await runWidgets({ owns: [Secret], reconcile })
    await t.stop()
    await t.apply(Secret, 'shared', { stringData: { KEY: 'theirs' } })
    for (const name of 'abc') await t.apply(Widget, name, {})
    await t.start()
    for (const name of 'abc') await t.ready(Widget, name)
    expect(t.reconciles.filter(({ result }) => result !== 'success')).toEqual([])
  })

  test('keeps a child that used to be applied, although the pass prunes', async () => {
    const reconcile = async ({ spec }, context) =>
      spec.size ? secrets.reconcile({ metadata: { name: 'w' } }, context) : context.apply(Secret, 'w', {})
    await using t = await runWidgets({ owns: [Secret], reconcile })
    await t.apply(Widget, 'w', {})
    await t.ready(Widget, 'w')
    const { uid } = (await t.get(Secret, 'w')).metadata
    await t.apply(Widget, 'w', { spec: { size: 1 } })
    await t.settled()
    expect((await t.get(Secret, 'w')).metadata.uid).toBe(uid)
  })

  test("reports a clash with another parent's child", async () => {
    await using t = await runWidgets({
      owns: [Secret],
      reconcile: (_, { ensure }) => ensure(Secret, 'shared', () => ({})),
    })
    await t.apply(Widget, 'first', {})
    await t.ready(Widget, 'first')
    await t.apply(Widget, 'second', {})
    await t.waitFor(Widget, 'second', (widget) =>
      conditionsOf(widget).Stalled?.message.includes('belongs to Widget "first"'),
    )
    expect((await t.get(Secret, 'shared')).metadata.ownerReferences).toMatchObject([{ name: 'first' }])
  })

  test('recreates a deleted object with a warning', async () => {
    await using t = await runWidgets(secrets)
    await t.apply(Widget, 'w', {})
    await t.ready(Widget, 'w')
    expect(await t.events(Widget, 'w')).toEqual([])
    await t.delete(Secret, 'w')
    await eventually(async () =>
      expect(await t.events(Widget, 'w')).toMatchObject([{ type: 'Warning', reason: 'Recreated' }]),
    )
    await t.get(Secret, 'w')
  })
})

describe.concurrent('replace and create', () => {
  test('replaces a Job only when its body changes, and after its pod is gone', async () => {
    const reconcile = ({ spec }, { replace }) =>
      replace(Job, 'w', { spec: { template: podTemplate({ args: [spec.text] }, { restartPolicy: 'Never' }) } })
    await using t = await runWidgets({ owns: [Job], reconcile })
    await t.node.holdJob('w')
    await t.apply(Widget, 'w', { spec: { text: 'a' } })
    await eventually(async () => (await t.list(Pod)).length === 1)
    let beside
    t.proxy.intercept(async ({ verb, resource, dryRun }) => {
      if (verb === 'create' && resource === 'jobs' && !dryRun) beside = await t.list(Pod)
    })
    await t.apply(Widget, 'w', { spec: { text: 'b' } })
    await t.ready(Widget, 'w')
    await t.restart()
    await t.settled()
    expect(beside).toEqual([])
    expect(
      writesOf(t)
        .filter((each) => each.includes('jobs'))
        .map((each) => each.split(' ')[0]),
    ).toEqual(['create', 'delete', 'create'])
  })

  const one = {
    owns: [ConfigMap],
    async reconcile({ spec }, { children, create, setStatus }) {
      if (children(ConfigMap).length === 0) await create(ConfigMap, 'w-', {})
      await setStatus({ echo: spec.text })
    },
  }
  const generated = async (t) => (await t.list(ConfigMap)).filter(({ metadata }) => metadata.generateName)

  test('fault 26: makes exactly one generated child while watches lag', async () => {
    await using t = await runWidgets(one)
    const lag = t.proxy.holdWatches({ resource: 'configmaps' })
    for (const text of ['a', 'b', 'c']) {
      await t.apply(Widget, 'w', { spec: { text } })
      await t.ready(Widget, 'w')
    }
    lag.end()
    await t.settled()
    expect(await generated(t)).toHaveLength(1)
  })

  test("makes exactly one generated child when the create's reply is lost as well", async () => {
    await using t = await runWidgets(one)
    t.proxy.holdWatches({ resource: 'configmaps' })
    const lost = t.proxy.loseResponse({ verb: 'create', resource: 'configmaps' })
    await t.apply(Widget, 'w', {})
    await t.ready(Widget, 'w')
    expect(lost.hits).toBe(1)
    expect(await generated(t)).toHaveLength(1)
  })

  test("fault 27: shows a child as absent when its delete overtakes the create's reply", async () => {
    const seen = []
    await using t = await runWidgets({
      owns: [ConfigMap],
      async reconcile(_, { children, create }) {
        if (seen.length > 0) return
        await create(ConfigMap, 'w-', {})
        seen.push(children(ConfigMap))
      },
    })
    const held = t.proxy.holdResponse({ verb: 'create', resource: 'configmaps' })
    await t.apply(Widget, 'w', {})
    const child = await eventually(async () => (await generated(t))[0] ?? null)
    await t.operator.catchUp()
    await t.delete(ConfigMap, child.metadata.name)
    await t.operator.catchUp()
    held.end()
    await t.ready(Widget, 'w')
    expect(seen).toEqual([[]])
  })
})

describe.concurrent('children beyond the namespace', () => {
  test('a finalizer is stored first, is restored, and removes distant children but no copy of one', async () => {
    const other = await (await testCluster()).namespace()
    const reconcile = async ({ metadata }, { apply }) => {
      await apply(ConfigMap, { namespace: other, name: 'copy' }, { data: { a: 'b' } })
      await apply(ClusterRole, metadata.namespace, {})
    }
    await using t = await runWidgets({ owns: [ConfigMap, ClusterRole], reconcile }, { watchNamespaces: [other] })
    const copy = { namespace: other, name: 'copy' }
    await t.apply(Widget, 'w', {})
    expect((await t.ready(Widget, 'w')).metadata.finalizers).toEqual(['widgets.setpoint.dev/widget'])
    expect(writesOf(t)[0]).toBe('patch widgets w')
    await t.delete(ConfigMap, copy)
    expect((await t.waitFor(ConfigMap, copy)).metadata.ownerReferences).toBeUndefined()
    await t.settled()
    await t.patch(Widget, 'w', { metadata: { finalizers: null } })
    await t.waitFor(Widget, 'w', ({ metadata }) => metadata.finalizers)
    const { labels, annotations } = (await t.get(ConfigMap, copy)).metadata
    const backup = await t.apply(ConfigMap, { namespace: other, name: 'backup' }, { metadata: { labels, annotations } })
    await t.stop()
    await t.delete(Widget, 'w')
    await t.start()
    await t.gone(Widget, 'w')
    expect(await t.get(ConfigMap, backup.metadata)).toEqual(backup)
    expect([await t.find(ConfigMap, copy), await t.find(ClusterRole, t.namespace)]).toEqual([undefined, undefined])
  })

  test('a cluster-scoped parent owns namespaced children', async () => {
    const reconcile = ({ spec }, { apply }) => apply(ConfigMap, { namespace: spec.target, name: 'w' }, {})
    await using t = await testOperator(
      defineOperator({ name: 'globes', controllers: [defineController(Globe, { owns: [ConfigMap], reconcile })] }),
    )
    await t.apply(Globe, t.namespace, { spec: { target: t.namespace } })
    expect((await t.ready(Globe, t.namespace)).metadata.finalizers).toBeUndefined()
    await t.delete(ConfigMap, 'w')
    expect((await t.waitFor(ConfigMap, 'w')).metadata.ownerReferences).toMatchObject([{ kind: 'Globe' }])
  })

  test('names the flag when a child would be outside the watched namespaces', async () => {
    await using t = await runWidgets({
      owns: [ConfigMap],
      reconcile: (_, { apply }) => apply(ConfigMap, { namespace: 'default', name: 'w' }, {}),
    })
    await t.apply(Widget, 'w', {})
    const widget = await t.waitFor(Widget, 'w', (each) => conditionsOf(each).Stalled)
    expect(conditionsOf(widget).Stalled.message).toContain('Add it to --namespace')
  })
})
