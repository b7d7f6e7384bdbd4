import { describe, expect, test } from 'vitest'
import * as kinds from '../kinds/index.ts'
import { testCluster } from './cluster.ts'
import { eventually } from './eventually.ts'
import { claim, job, workload } from './fixtures/workloads.ts'
import { simulatedNode } from './node.ts'
import { ScriptedKubelet } from './scripts.ts'
import { pendingWork } from './settle/pending-work.ts'

const { DaemonSet, Deployment, EndpointSlice, Job, PersistentVolume, Pod, Secret, Service, StatefulSet } = kinds
const Claim = kinds.PersistentVolumeClaim

/** Each step waits for rest and then asserts at once, so these also show that rest is never declared early. */
async function scope() {
  const { client, ...cluster } = await testCluster()
  const namespace = await cluster.namespace()
  const rest = () =>
    eventually(async () => expect(await pendingWork(client, { namespaces: [namespace] })).toBeUndefined(), {
      timeout: '90s',
    })
  const pods = () => client.list(Pod, { namespace })
  return {
    client,
    namespace,
    node: simulatedNode(client, namespace, new ScriptedKubelet(client)),
    rest,
    pods,
    get: (kind, name) => client.get(kind, { name, namespace }),
    async apply(kind, body) {
      await client.apply(kind, { ...body, metadata: { ...body.metadata, namespace } })
      await rest()
      return client.get(kind, { ...body.metadata, namespace })
    },
    async release(hold) {
      await hold.release()
      await rest()
    },
    states: async () =>
      (await pods()).map(({ status }) => status.containerStatuses?.[0].state.waiting?.reason ?? status.phase),
  }
}

const trueConditions = ({ status }) => status.conditions.filter((c) => c.status === 'True').map(({ type }) => type)

describe.concurrent('the simulated node', () => {
  test("runs a Deployment's pods behind their Service, rolls them, and ends them", async () => {
    const { client, namespace, apply, pods, rest } = await scope()
    await apply(Service, { metadata: { name: 'web' }, spec: { selector: { app: 'web' }, ports: [{ port: 80 }] } })
    expect((await apply(Deployment, workload('web', { replicas: 2 }))).status.availableReplicas).toBe(2)
    await eventually(async () => {
      const [{ endpoints }] = await client.list(EndpointSlice, { namespace })
      expect(endpoints.map(({ conditions }) => conditions.ready)).toEqual([true, true])
    })
    await apply(Deployment, workload('web', { replicas: 2, image: 'app:2' }))
    expect((await pods()).map(({ status }) => status.containerStatuses[0].image)).toEqual(['app:2', 'app:2'])
    await client.delete(Deployment, { name: 'web', namespace }, { propagation: 'Foreground' })
    await rest()
    expect(await pods()).toEqual([])
  })

  test('holds only the named workload unready, from its first moment', async () => {
    const { node, apply, get, release, client, namespace } = await scope()
    const resourceVersion = await client.listEach(Pod, { namespace }, () => {})
    const hold = await node.holdUnready('web')
    expect((await apply(Deployment, workload('web'))).status.readyReplicas).toBeUndefined()
    for await (const { object } of client.watch(Pod, { namespace, resourceVersion })) {
      expect(object.status?.containerStatuses?.[0].ready).not.toBe(true)
      if (object.status?.phase === 'Running') break
    }
    expect((await apply(Deployment, workload('web-api'))).status.readyReplicas).toBe(1)
    await release(hold)
    expect((await get(Deployment, 'web')).status.readyReplicas).toBe(1)
  })

  test('crashes running pods, and counts the restart', async () => {
    const { node, apply, pods, rest, states } = await scope()
    expect((await apply(DaemonSet, workload('agent'))).status.numberReady).toBe(1)
    await node.crash({ labels: { app: 'agent' } }, { exitCode: 137 })
    await rest()
    expect(await states()).toEqual(['CrashLoopBackOff'])
    await node.releaseAll()
    await rest()
    expect((await pods())[0].status.containerStatuses).toMatchObject([
      { ready: true, restartCount: 1, lastState: { terminated: { exitCode: 137 } } },
    ])
  })

  test('an image that cannot be pulled stalls a rollout and keeps the old pod', async () => {
    const { node, apply, states, release } = await scope()
    await apply(Deployment, workload('web'))
    const hold = await node.holdWaiting({ image: 'app:2' })
    await apply(Deployment, workload('web', { image: 'app:2' }))
    expect(new Set(await states())).toEqual(new Set(['ImagePullBackOff', 'Running']))
    await release(hold)
    expect(await states()).toEqual(['Running'])
  })

  test('a pod that is slow to end holds back a Recreate rollout', async () => {
    const { node, apply, pods, release } = await scope()
    const strategy = { type: 'Recreate' }
    await apply(Deployment, workload('web', { strategy }))
    const hold = await node.holdTerminating('web')
    await apply(Deployment, workload('web', { strategy, image: 'app:2' }))
    expect(await pods()).toMatchObject([{ metadata: { deletionTimestamp: expect.any(String) } }])
    await release(hold)
    expect(await pods()).toMatchObject([{ status: { containerStatuses: [{ image: 'app:2', ready: true }] } }])
  })

  test('finishes a Job, or keeps it running until released', async () => {
    const { node, apply, get, release } = await scope()
    const hold = await node.holdJob('slow')
    expect(trueConditions(await apply(Job, job('quick')))).toContain('Complete')
    expect((await apply(Job, job('slow'))).status).toMatchObject({ active: 1 })
    await release(hold)
    expect(trueConditions(await get(Job, 'slow'))).toContain('Complete')
  })

  test('fails a Job through all its retries', async () => {
    const { node, apply, pods } = await scope()
    await node.failJob('migrate', { exitCode: 3, message: 'no index' })
    expect(trueConditions(await apply(Job, job('migrate', { backoffLimit: 2 })))).toContain('Failed')
    const endings = (await pods()).map(({ status }) => status.containerStatuses[0].state.terminated)
    expect(endings).toMatchObject(Array.from({ length: 3 }, () => ({ exitCode: 3, message: 'no index' })))
  })

  test("a pending claim holds back a StatefulSet's pod; a bound one grows, and its volume goes with it", async () => {
    const { client, namespace, node, apply, get, states, release, rest } = await scope()
    const hold = await node.holdClaim()
    await apply(StatefulSet, workload('db', { replicas: 2, volumeClaimTemplates: [claim('data')] }))
    expect(await states()).toEqual(['Pending'])
    await release(hold)
    expect((await get(StatefulSet, 'db')).status.readyReplicas).toBe(2)

    const key = { name: 'data-db-0', namespace }
    const { spec } = await client.patch(Claim, key, { spec: { resources: { requests: { storage: '2048Mi' } } } })
    await rest()
    expect((await get(Claim, key.name)).status.capacity).toEqual({ storage: '2Gi' })
    await client.delete(StatefulSet, { name: 'db', namespace })
    await client.delete(Claim, key)
    await eventually(async () => !(await client.find(PersistentVolume, { name: spec.volumeName })))
  })

  test('a StatefulSet pod that never became ready keeps its template until it is deleted', async () => {
    const { client, namespace, node, apply, rest, states } = await scope()
    await node.holdWaiting({ image: 'app:1' }, 'ErrImagePull')
    await apply(StatefulSet, workload('db'))
    await apply(StatefulSet, workload('db', { image: 'app:2' }))
    expect(await states()).toEqual(['ErrImagePull'])
    await client.delete(Pod, { name: 'db-0', namespace })
    await rest()
    expect(await states()).toEqual(['Running'])
  })

  test('a pod waits for the Secret key that it needs', async () => {
    const { apply, pods, states } = await scope()
    const env = [{ name: 'TOKEN', valueFrom: { secretKeyRef: { name: 'api', key: 'token' } } }]
    await apply(Deployment, workload('web', { container: { env } }))
    expect(await states()).toEqual(['CreateContainerConfigError'])
    await apply(Secret, { metadata: { name: 'api' }, stringData: { other: 'x' } })
    expect((await pods())[0].status.containerStatuses[0].state.waiting.message).toBe('secret "api" has no key "token"')
    await apply(Secret, { metadata: { name: 'api' }, stringData: { token: '' } })
    expect(await states()).toEqual(['Running'])
  })

  test('leaves pending what no real node would run', async () => {
    const { node, apply, pods } = await scope()
    await node.holdUnschedulable('held', 'Insufficient cpu')
    await apply(Deployment, workload('gpu', { pod: { nodeSelector: { gpu: 'yes' } } }))
    await apply(Deployment, workload('held'))
    await apply(Deployment, workload('linux', { pod: { nodeSelector: { 'kubernetes.io/os': 'linux' } } }))
    expect((await pods()).map(({ status }) => status)).toMatchObject([
      { conditions: [{ reason: 'Unschedulable' }] },
      { conditions: [{ message: 'Insufficient cpu' }] },
      { phase: 'Running' },
    ])
    expect((await apply(Claim, claim('data', '1Gi', { storageClassName: 'absent' }))).status.phase).toBe('Pending')
  })

  test('passes over an annotation that is no rule', async () => {
    const { client, namespace, apply } = await scope()
    const texts = ['{', 'null', '{"effect":"explode"}', '{"effect":"crash","labels":null}']
    const annotations = Object.fromEntries(texts.map((text, index) => [`node.setpoint.dev/${index}`, text]))
    await client.patch(kinds.Namespace, { name: namespace }, { metadata: { annotations } })
    expect((await apply(Deployment, workload('web'))).status.readyReplicas).toBe(1)
  })
})
