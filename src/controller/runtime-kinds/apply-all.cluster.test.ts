import { randomBytes } from 'node:crypto'
import { describe, expect, test } from 'vitest'
import { z } from 'zod'
import { allowKinds, defineController, defineKind, defineOperator, isReady } from '../../index.ts'
import { ConfigMap, CustomResourceDefinition, Namespace, Service } from '../../kinds/index.ts'
import { eventually, testOperator } from '../../testing/index.ts'
import { conditionsOf, runWidgets, Widget, writesOf } from '../fixtures/widget.ts'

async function reconcile({ spec }, { applyAll, prune, setStatus }) {
  const objects = await applyAll(spec.text)
  await prune()
  await setStatus({}, { ready: objects.every(isReady) })
}

const config = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'c' }, data: { a: 'b' } }
const service = { apiVersion: 'v1', kind: 'Service', metadata: { name: 's' }, spec: { ports: [{ port: 80 }] } }
const textOf = (...objects) => objects.map((each) => JSON.stringify(each)).join('\n---\n')
const runtimeKinds = allowKinds([{ apiGroups: [''], resources: ['configmaps', 'services', 'namespaces'] }])
const watched = async (t) => (await t.metrics()).match(/(?<=setpoint_watch_up\{resource=")(configmaps|services)/g) ?? []

describe.concurrent('applyAll', () => {
  test('repairs drift, prunes across kinds and restarts, and watches a kind only while it has such a child', async () => {
    await using t = await runWidgets({ runtimeKinds, reconcile })
    expect(await watched(t)).toEqual([])
    await t.apply(Widget, 'w', { spec: { text: textOf(config, service) } })
    await t.ready(Widget, 'w')
    await t.patch(ConfigMap, 'c', { data: { a: 'edited' } })
    await t.waitFor(ConfigMap, 'c', ({ data }) => data.a === 'b')
    await t.settled()
    t.clear()
    await t.restart()
    await t.settled()
    expect([writesOf(t), await watched(t)]).toEqual([[], ['configmaps', 'services']])

    await t.stop()
    await t.apply(Widget, 'w', { spec: { text: textOf(config) } })
    await t.start()
    await t.gone(Service, 's')
    await eventually(async () => expect(await watched(t)).toEqual(['configmaps']))
    await t.delete(Widget, 'w')
    await t.gone(ConfigMap, 'c')
    await eventually(async () => expect(await watched(t)).toEqual([]))
  })

  test('keeps a child that a person has marked to be kept, although the list drops it', async () => {
    await using t = await runWidgets({ runtimeKinds, reconcile })
    await t.apply(Widget, 'w', { spec: { text: textOf(config, service) } })
    await t.ready(Widget, 'w')
    await t.stop()
    await t.patch(ConfigMap, 'c', { metadata: { annotations: { 'helm.sh/resource-policy': 'keep' } } })
    await t.apply(Widget, 'w', { spec: { text: textOf(service) } })
    await t.start()
    await t.ready(Widget, 'w')
    expect((await t.get(ConfigMap, 'c')).metadata.ownerReferences).toBeUndefined()
    expect(await t.client.discover('apps/*', 'Deployment')).toMatchObject({ apiVersion: 'apps/v1' })
  })

  test("leaves out Helm's hooks for an uninstall or a test", async () => {
    await using t = await runWidgets({ runtimeKinds, reconcile })
    const hooks = ['pre-delete', 'test', 'pre-install'].map((name) => ({
      ...config,
      metadata: { name, annotations: { 'helm.sh/hook': name } },
    }))
    await t.apply(Widget, 'w', { spec: { text: textOf(...hooks) } })
    await t.ready(Widget, 'w')
    expect(
      t.writes.filter(({ resource, code }) => resource === 'configmaps' && code < 400).map(({ name }) => name),
    ).toEqual(['pre-install'])
  })

  test('refuses a bad list whole, by a condition that names the cause, and prunes nothing', async () => {
    await using t = await runWidgets({ runtimeKinds, reconcile })
    await t.apply(Widget, 'w', { spec: { text: textOf(service) } })
    await t.ready(Widget, 'w')
    for (const [object, reason, named] of [
      [{ ...config, kind: 'Secret' }, 'KindNotAllowed', 'add secrets to'],
      [{ ...config, kind: 'Nothing' }, 'KindNotServed', 'Nothing of v1'],
      [{ ...config, metadata: { name: 'c', namespace: 'kube-system' } }, 'OutsideNamespace', 'kube-system/c'],
      [{ apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'n' } }, 'OutsideNamespace', 'Namespace "n"'],
      [{ ...config, metadata: {} }, 'InvalidManifest', 'Object 2'],
      [config, 'InvalidManifest', 'twice'],
      ['banana', 'InvalidManifest', 'manifests:3'],
    ]) {
      await t.apply(Widget, 'w', { spec: { text: textOf(config, object) } })
      await eventually(async () =>
        expect(conditionsOf(await t.get(Widget, 'w')).Stalled).toMatchObject({
          reason,
          message: expect.stringContaining(named),
        }),
      )
    }
    expect([await t.find(ConfigMap, 'c'), (await t.list(Service)).length]).toEqual([undefined, 1])
  })

  test('makes namespaces and CRDs first, and on deletion takes all but them', async () => {
    const id = randomBytes(4).toString('hex')
    const [group, namespace] = [`${id}.setpoint.test`, `made-${id}`]
    const Pack = defineKind({ group, version: 'v1', kind: 'Pack', spec: z.object({ text: z.string() }) })
    const rules = [
      {
        apiGroups: ['', 'apiextensions.k8s.io', group],
        resources: ['namespaces', 'customresourcedefinitions', 'gizmos'],
      },
    ]
    const controller = defineController(Pack, { runtimeKinds: allowKinds(rules, { anywhere: true }), reconcile })
    await using t = await testOperator(defineOperator({ name: `packs-${id}`, controllers: [controller] }), {
      watchNamespaces: 'all',
    })
    const versions = [{ name: 'v1', served: true, storage: true, schema: { openAPIV3Schema: { type: 'object' } } }]
    const text = textOf(
      { apiVersion: `${group}/v1`, kind: 'Gizmo', metadata: { name: 'g', namespace } },
      {
        apiVersion: CustomResourceDefinition.apiVersion,
        kind: 'CustomResourceDefinition',
        metadata: { name: `gizmos.${group}` },
        spec: { group, scope: 'Namespaced', names: { kind: 'Gizmo', plural: 'gizmos' }, versions },
      },
      { apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace } },
    )
    await t.apply(Pack, 'p', { spec: { text } })
    await t.ready(Pack, 'p')
    expect(t.reconciles.filter(({ result }) => result === 'error')).toEqual([])
    const Gizmo = await t.client.discover(`${group}/v1`, 'Gizmo')
    await t.get(Gizmo, { namespace, name: 'g' })
    await t.stop()
    await t.delete(Pack, 'p')
    await t.start()
    await t.gone(Pack, 'p')
    expect(await t.client.list(Gizmo)).toEqual([])
    expect((await t.get(Namespace, namespace)).status.phase).toBe('Active')
    await Promise.all([t.delete(Namespace, namespace), t.delete(CustomResourceDefinition, `gizmos.${group}`)])
  })

  test('fails for the one object, and leaves the operator ready, when a kind cannot be watched', async () => {
    await using t = await runWidgets({ runtimeKinds, reconcile })
    const denied = t.proxy.answer({ verb: 'list', resource: 'services' }, { code: 403 }, { times: Infinity })
    await t.apply(Widget, 'w', { spec: { text: textOf(service) } })
    await t.waitFor(Widget, 'w', (each) => conditionsOf(each).Ready?.message.includes('Cannot watch services'))
    await eventually(() => t.operator.problems().length === 0)
    denied.end()
    await t.ready(Widget, 'w')
  })
})
