import { describe, expect, test } from 'vitest'
import { z } from 'zod'
import { childName, defineController, defineKind, defineOperator } from '../../index.ts'
import { ConfigMap, Deployment, NetworkPolicy, Secret, Service, StatefulSet } from '../../kinds/index.ts'
import { eventually, testOperator } from '../../testing/index.ts'
import { conditionsOf, runWidgets, Widget, workload, writesOf } from '../fixtures/widget.ts'

const configs = {
  owns: [ConfigMap],
  async reconcile({ metadata, spec }, { apply, prune }) {
    await apply(ConfigMap, metadata.name, { data: { text: spec.text } })
    if (spec.size > 0) await apply(ConfigMap, `${metadata.name}-extra`, {})
    await prune()
  },
}

const awkward = {
  owns: [Deployment, StatefulSet, Secret, Service, NetworkPolicy],
  async reconcile(_, { apply }) {
    const container = {
      args: ['a', 'b'],
      env: [
        { name: 'EMPTY', value: '' },
        { name: 'B', value: '1' },
      ],
      ports: [{ containerPort: 80 }],
      resources: { limits: { cpu: '1000m', memory: '1024Mi' }, requests: { cpu: 0.5 } },
      securityContext: { allowPrivilegeEscalation: false, capabilities: {} },
      volumeMounts: [],
    }
    const claim = {
      metadata: { name: 'data' },
      spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1024Mi' } } },
    }
    await apply(Deployment, 'w', workload(container))
    await apply(StatefulSet, 'w', workload({}, { volumeClaimTemplates: [claim] }))
    await apply(Secret, 'w', { stringData: { KEY: 'a value', NONE: '' } })
    await apply(Service, 'w', { spec: { selector: { app: 'w' }, ports: [{ port: 80 }] } })
    await apply(NetworkPolicy, 'w', { spec: { podSelector: {}, ingress: [{ from: [{ podSelector: {} }] }] } })
  },
}

describe.concurrent('apply', () => {
  test('makes an owned, labelled child, follows the spec, and prunes what is no longer wanted', async () => {
    await using t = await runWidgets(configs)
    const { metadata } = await t.apply(Widget, 'w', { spec: { text: 'one', size: 1 } })
    await t.ready(Widget, 'w')
    expect((await t.get(ConfigMap, 'w')).metadata).toMatchObject({
      labels: { 'widgets.setpoint.dev/child': 'applied', 'app.kubernetes.io/managed-by': 'widgets' },
      annotations: { 'widgets.setpoint.dev/parent': `widget/${t.namespace}/w` },
      ownerReferences: [{ kind: 'Widget', uid: metadata.uid, controller: true }],
    })
    await t.get(ConfigMap, 'w-extra')
    await t.apply(Widget, 'w', { spec: { text: 'two' } })
    await t.ready(Widget, 'w')
    expect((await t.get(ConfigMap, 'w')).data).toEqual({ text: 'two' })
    expect(await t.find(ConfigMap, 'w-extra')).toBeUndefined()
  })

  test('fault 29: writes nothing once settled, even after a restart, whatever the server respells', async () => {
    await using t = await runWidgets(awkward)
    await t.apply(Widget, 'w', {})
    await t.ready(Widget, 'w')
    await t.settled()
    expect(writesOf(t).filter((each) => !each.includes('widgets'))).toHaveLength(5)
    t.clear()
    await t.restart()
    await t.settled()
    expect(t.reconciles[0].skipped).toHaveLength(5)
    expect(writesOf(t)).toEqual([])
  })

  const main = '/spec/template/spec/containers/0'
  const drifts = [
    [Deployment, { op: 'replace', path: `${main}/image`, value: 'other' }],
    [Deployment, { op: 'add', path: `${main}/env/0/value`, value: 'set' }],
    [Deployment, { op: 'remove', path: `${main}/env/0` }],
    [Deployment, { op: 'move', from: `${main}/env/0`, path: `${main}/env/1` }],
    [Deployment, { op: 'add', path: `${main}/args/-`, value: 'c' }],
    [Deployment, { op: 'remove', path: `${main}/securityContext/allowPrivilegeEscalation` }],
    [Deployment, { op: 'replace', path: `${main}/resources/limits/cpu`, value: '2' }],
    [Service, { op: 'add', path: '/spec/selector/extra', value: 'x' }],
    [Service, { op: 'remove', path: '/metadata/labels' }],
    [Secret, { op: 'replace', path: '/data/KEY', value: 'eA==' }],
    [Secret, { op: 'remove', path: '/metadata/ownerReferences' }],
    [NetworkPolicy, { op: 'add', path: '/spec/podSelector/matchLabels', value: { a: 'b' } }],
    [NetworkPolicy, { op: 'add', path: '/spec/ingress/0/from/0/namespaceSelector', value: {} }],
  ]
  const content = ({ spec, data, metadata }) => ({
    spec,
    data,
    labels: metadata.labels,
    owners: metadata.ownerReferences?.map(({ uid }) => uid),
  })

  test.each(['running', 'down'])('repairs each kind of drift made while it is %s', async (state) => {
    await using t = await runWidgets(awkward)
    await t.apply(Widget, 'w', {})
    await t.ready(Widget, 'w')
    for (const [kind, operation] of drifts) {
      const before = content(await t.get(kind, 'w'))
      if (state === 'down') await t.stop()
      expect(content(await t.patch(kind, 'w', [operation]))).not.toEqual(before)
      if (state === 'down') await t.start()
      await eventually(async () => expect(content(await t.get(kind, 'w')), operation.path).toEqual(before))
    }
    expect(t.reconciles.flatMap(({ writes }) => writes.map(({ reverted }) => reverted))).toContain('setpoint-test')
  })

  test("leaves others' additions alone, with no write", async () => {
    await using t = await runWidgets(awkward)
    await t.apply(Widget, 'w', {})
    await t.ready(Widget, 'w')
    t.clear()
    await t.patch(Deployment, 'w', [
      { op: 'add', path: '/spec/template/spec/containers/0', value: { name: 'sidecar', image: 'x' } },
    ])
    await t.settled()
    expect(t.reconciles.length).toBeGreaterThan(0)
    expect(writesOf(t)).toEqual([])
  })

  test("reports a clash with someone else's object, leaves it untouched, and goes on once it is gone", async () => {
    await using t = await runWidgets(configs)
    const theirs = await t.apply(ConfigMap, 'w', { data: { text: 'theirs' } })
    await t.apply(Widget, 'w', {})
    const { Stalled } = conditionsOf(await t.waitFor(Widget, 'w', (widget) => conditionsOf(widget).Stalled))
    expect(Stalled).toMatchObject({
      reason: 'NameTaken',
      message: expect.stringContaining(`ConfigMap "${t.namespace}/w" already exists`),
    })
    expect(await t.get(ConfigMap, 'w')).toEqual(theirs)
    await t.delete(ConfigMap, 'w')
    await t.ready(Widget, 'w')
  })

  test('goes on past a failed attempt, prunes nothing, and then reports it', async () => {
    await using t = await runWidgets({
      owns: [ConfigMap],
      async reconcile({ spec }, { attempt, apply, prune, setStatus }) {
        for (const name of spec.text) await attempt(() => apply(ConfigMap, name, {}))
        await prune()
        await setStatus({ echo: spec.text }, { ready: true })
      },
    })
    const names = async () =>
      (await t.list(ConfigMap)).map(({ metadata }) => metadata.name).filter((name) => name.length === 1)
    await t.apply(ConfigMap, 'b', {})
    await t.apply(Widget, 'w', { spec: { text: 'a' } })
    await t.ready(Widget, 'w')
    await t.apply(Widget, 'w', { spec: { text: 'bc' } })
    const widget = await t.waitFor(Widget, 'w', (each) => conditionsOf(each).Stalled?.reason === 'NameTaken')
    expect([widget.status.echo, await names()]).toEqual(['bc', ['a', 'b', 'c']])
    await t.delete(ConfigMap, 'b')
    await t.ready(Widget, 'w')
    expect(await names()).toEqual(['b', 'c'])
  })

  test('of two parents that make one child at the same instant, one gets a clash', async () => {
    await using t = await runWidgets({ owns: [ConfigMap], reconcile: (_, { apply }) => apply(ConfigMap, 'shared', {}) })
    // Each has found the child missing by the time that it reads its parent.
    const checks = t.proxy.holdResponse({ verb: 'get', resource: 'widgets' }, { times: 2 })
    for (const name of 'ab') await t.apply(Widget, name, {})
    await eventually(() => checks.hits === 2)
    checks.end()
    await eventually(() => t.reconciles.some(({ result }) => result === 'stalled'))
    const [{ name }] = (await t.get(ConfigMap, 'shared')).metadata.ownerReferences
    await t.ready(Widget, name)
    expect(t.reconciles.filter(({ result, object }) => result === 'success' && object.name !== name)).toEqual([])
  })

  test("adopts an unowned object when asked, and never another parent's", async () => {
    await using t = await runWidgets({
      owns: [ConfigMap],
      reconcile: (_, { apply }) => apply(ConfigMap, 'shared', {}, { adopt: true }),
    })
    const { metadata } = await t.apply(ConfigMap, 'shared', {})
    await t.apply(Widget, 'first', {})
    await t.ready(Widget, 'first')
    await t.apply(Widget, 'second', {})
    await t.waitFor(Widget, 'second', (widget) =>
      conditionsOf(widget).Stalled?.message.includes('belongs to Widget "first"'),
    )
    expect((await t.get(ConfigMap, 'shared')).metadata).toMatchObject({
      uid: metadata.uid,
      ownerReferences: [{ name: 'first' }],
    })
  })

  test("takes over a former manager's fields, so a renamed container is not doubled", async () => {
    const reconcile = (_, { apply }) => apply(Deployment, 'w', workload(), { adopt: true })
    await using t = await runWidgets({ owns: [Deployment], formerManagers: ['manager'], reconcile })
    await t.client.create(
      Deployment,
      { metadata: { name: 'w' }, ...workload({ name: 'old' }) },
      { fieldManager: 'manager' },
    )
    await t.apply(Widget, 'w', {})
    await t.ready(Widget, 'w')
    expect((await t.get(Deployment, 'w')).spec.template.spec.containers.map(({ name }) => name)).toEqual(['main'])
  })

  test('recreates a child whose immutable field changed, but not for a body that is invalid anyway', async () => {
    const reconcile = ({ spec }, { apply }) =>
      apply(StatefulSet, 'w', workload({}, { serviceName: spec.text, replicas: spec.size }), { recreate: 'orphan' })
    await using t = await runWidgets({ owns: [StatefulSet], reconcile })
    await t.apply(Widget, 'w', { spec: { text: 'a' } })
    await t.ready(Widget, 'w')
    const { uid } = (await t.get(StatefulSet, 'w')).metadata
    await t.apply(Widget, 'w', { spec: { text: 'b', size: -1 } })
    await t.waitFor(Widget, 'w', (widget) => conditionsOf(widget).Ready.message.includes('spec.replicas'))
    expect((await t.get(StatefulSet, 'w')).metadata.uid).toBe(uid)
    await t.apply(Widget, 'w', { spec: { text: 'b' } })
    await t.ready(Widget, 'w')
    expect((await t.get(StatefulSet, 'w')).spec.serviceName).toBe('b')
  })

  test("makes children at once when their owner's CRD is new, and blocks its deletion once the server allows", async () => {
    const Fresh = defineKind({
      group: `fresh-${Date.now()}.setpoint.test`,
      version: 'v1',
      kind: 'Fresh',
      spec: z.object({ text: z.string() }),
    })
    await using t = await testOperator(
      defineOperator({ name: 'fresh', controllers: [defineController(Fresh, configs)] }),
    )
    let edits = 0
    await eventually(
      async () => {
        await t.apply(Fresh, 'w', { spec: { text: String(edits++) } })
        await t.ready(Fresh, 'w')
        return (await t.get(ConfigMap, 'w')).metadata.ownerReferences[0].blockOwnerDeletion === true
      },
      { timeout: '90s' },
    )
    expect(t.reconciles.filter(({ result }) => result === 'error')).toEqual([])
  })

  test('fault 35: gives long, dotted and digit-first parents valid, distinct children', async () => {
    const reconcile = ({ metadata }, { apply }) =>
      apply(Service, childName(metadata.name, 'web'), { spec: { ports: [{ port: 80 }] } })
    await using t = await runWidgets({ owns: [Service], reconcile })
    const names = ['a.b', 'a-b', '1st', `${'x'.repeat(252)}a`, `${'x'.repeat(252)}b`]
    for (const name of names) await t.apply(Widget, name, {})
    for (const name of names) await t.ready(Widget, name)
    expect((await t.list(Service)).map(({ metadata }) => metadata.ownerReferences[0].name).sort()).toEqual(names.sort())
  })
})
