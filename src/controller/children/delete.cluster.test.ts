import { describe, expect, test } from 'vitest'
import { ConfigMap, Namespace, PersistentVolumeClaim, Pod, ResourceQuota, Secret, Service } from '../../kinds/index.ts'
import { eventually, testCluster } from '../../testing/index.ts'
import { conditionsOf, gate, podTemplate, runWidgets, Widget } from '../fixtures/widget.ts'

async function limit(t, hard, name = 'q') {
  await t.apply(ResourceQuota, name, { spec: { hard } })
  await t.waitFor(ResourceQuota, name, ({ status }) => status.used)
}

describe.concurrent('a child is deleted only on proof', () => {
  test.each([
    ['prune', ({ prune }) => prune()],
    ['remove', ({ remove }) => remove(ConfigMap, 'w')],
  ])('%s does nothing for a spec that has been edited since', async (_, drop) => {
    const [entered, release] = [gate(), gate()]
    await using t = await runWidgets({
      owns: [ConfigMap],
      async reconcile({ spec }, context) {
        if (spec.size) return context.apply(ConfigMap, 'w', {})
        entered.open()
        await release.opened
        await context.attempt(() => drop(context))
      },
    })
    await t.apply(Widget, 'w', { spec: { size: 1 } })
    const { uid } = (await t.waitFor(ConfigMap, 'w')).metadata
    await t.apply(Widget, 'w', { spec: { size: 0 } })
    await entered.opened
    await t.apply(Widget, 'w', { spec: { size: 1 } })
    release.open()
    await t.ready(Widget, 'w')
    expect((await t.get(ConfigMap, 'w')).metadata.uid).toBe(uid)
    expect(await t.events(Widget, 'w')).toEqual([])
  })

  test('recreate keeps a claim whose replacement a quota refuses', async () => {
    const reconcile = ({ spec: { text } }, { apply }) => {
      const spec = {
        storageClassName: text,
        accessModes: ['ReadWriteOnce'],
        resources: { requests: { storage: '1Gi' } },
      }
      return apply(PersistentVolumeClaim, 'w', { spec }, { recreate: 'cascade' })
    }
    await using t = await runWidgets({ owns: [PersistentVolumeClaim], reconcile })
    await limit(t, { 'gold.storageclass.storage.k8s.io/persistentvolumeclaims': '0' })
    await t.apply(Widget, 'w', { spec: { text: 'plain' } })
    const { uid } = (await t.waitFor(PersistentVolumeClaim, 'w')).metadata
    await t.apply(Widget, 'w', { spec: { text: 'gold' } })
    await t.waitFor(Widget, 'w', (each) => conditionsOf(each).Ready.message.includes('exceeded quota'))
    const { metadata } = await t.get(PersistentVolumeClaim, 'w')
    expect([metadata.uid, metadata.deletionTimestamp]).toEqual([uid, undefined])
  })

  test('replace goes ahead if the old child is all that fills the quota, and not if the new one needs more', async () => {
    const reconcile = ({ spec }, { replace }) =>
      replace(Service, 'w', { spec: { type: spec.text, ports: [{ port: spec.size }] } })
    await using t = await runWidgets({ owns: [Service], reconcile })
    await limit(t, { services: '1', 'services.loadbalancers': '0' })
    for (const size of [80, 81]) {
      await t.apply(Widget, 'w', { spec: { text: 'ClusterIP', size } })
      await t.ready(Widget, 'w', { timeout: '90s' })
    }
    const service = await t.get(Service, 'w')
    await t.apply(Widget, 'w', { spec: { text: 'LoadBalancer', size: 81 } })
    await t.waitFor(Widget, 'w', (each) => conditionsOf(each).Ready.message.includes('exceeded quota'))
    expect([service.spec.ports[0].port, await t.get(Service, 'w')]).toEqual([81, service])
  })

  test('replace keeps a pod that fills one quota, if a second would refuse its replacement', async () => {
    const reconcile = ({ spec }, { replace }) =>
      replace(Pod, 'w', podTemplate({ resources: { requests: { cpu: spec.size } } }))
    await using t = await runWidgets({ owns: [Pod], reconcile })
    await limit(t, { pods: '1' }, 'a')
    await limit(t, { 'requests.cpu': '2' }, 'b')
    await t.apply(Widget, 'w', { spec: { size: 1 } })
    const { uid } = (await t.waitFor(Pod, 'w')).metadata
    await t.apply(Widget, 'w', { spec: { size: 4 } })
    await t.waitFor(Widget, 'w', (each) => conditionsOf(each).Ready.message.includes('exceeded quota'))
    expect((await t.get(Pod, 'w')).metadata.uid).toBe(uid)
  })

  test.each(['apply', 'ensure', 'replace', 'create'])(
    'a terminating namespace that refuses %s blocks no pruning, and costs its part no other child',
    async (verb) => {
      const cluster = await testCluster()
      const [stuck, former] = [await cluster.namespace(), await cluster.namespace()]
      await using t = await runWidgets(
        {
          owns: [Secret, ConfigMap],
          async reconcile({ spec }, context) {
            const token = { namespace: stuck, name: 'token' }
            await context.attempt(async () => {
              if (verb !== 'create' || !context.children(Secret).some(({ metadata }) => metadata.namespace === stuck))
                await context[verb](Secret, token, verb === 'ensure' ? () => ({}) : {})
              await context.apply(ConfigMap, 'about-stuck', {})
            })
            if (spec.size) await context.apply(Secret, { namespace: former, name: 'token' }, {})
            await context.prune()
            await context.setStatus({}, { ready: true })
          },
        },
        // A Role would go with its namespace.
        { watchNamespaces: 'all', start: false },
      )
      await t.start({ namespaces: [t.namespace, stuck, former] })
      const blocker = { namespace: stuck, name: 'blocker' }
      await t.apply(ConfigMap, blocker, { metadata: { finalizers: ['example.com/stuck'] } })
      await t.apply(Widget, 'w', { spec: { size: 1 } })
      await t.ready(Widget, 'w')
      const { uid } = (await t.get(ConfigMap, 'about-stuck')).metadata
      await t.delete(Namespace, stuck)
      for (const { metadata } of await t.client.list(Secret, { namespace: stuck })) await t.delete(Secret, metadata)
      await t.waitFor(Widget, 'w', (each) => conditionsOf(each).Ready.reason === 'NamespaceTerminating')
      await t.apply(Widget, 'w', { spec: { size: 0 } })
      await t.gone(Secret, { namespace: former, name: 'token' })
      await eventually(() => t.reconciles.at(-1).result === 'waiting')
      expect((await t.get(ConfigMap, 'about-stuck')).metadata.uid).toBe(uid)
      await t.patch(ConfigMap, blocker, { metadata: { finalizers: null } })
    },
  )
})
