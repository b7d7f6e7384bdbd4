/** Every test here runs on kube-controller-manager and on its stand-in, so the two cannot drift apart unnoticed. */
import { mkdtempSync, readFileSync, rmSync, symlinkSync } from 'node:fs'
import { get } from 'node:https'
import { tmpdir } from 'node:os'
import { basename, join } from 'node:path'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { z } from 'zod'
import * as kinds from '../../kinds/index.ts'
import { defineKind } from '../../resource/define-kind.ts'
import { attachCluster } from '../../testing/cluster.ts'
import { eventually } from '../../testing/eventually.ts'
import { claim, job, workload } from '../../testing/fixtures/workloads.ts'
import { simulatedNode } from '../../testing/node.ts'
import { ScriptedKubelet } from '../../testing/scripts.ts'
import { pendingWork } from '../../testing/settle/pending-work.ts'
import { findBinaries } from '../binaries.ts'
import { startCluster } from '../start.ts'

const { ConfigMap, DaemonSet, Deployment, Job, Namespace, Pod, ReplicaSet, Secret, Service, StatefulSet } = kinds
const { PersistentVolume: Volume, PersistentVolumeClaim: Claim } = kinds
const HOLD = 'example.com/hold'
const PATIENTLY = { timeout: '90s' }

const binaries = await findBinaries()
const notes = []
let folder, plane, own, realPlane, real

// Not the run's shared cluster, where the deletion of a namespace queues behind those of all other tests.
beforeAll(async () => {
  if (!binaries.controllerManager) return
  realPlane = await startCluster()
  real = await attachCluster(realPlane.kubeconfig)
})

// As on Windows: no kube-controller-manager to be found, and etcd on ports.
beforeAll(async () => {
  folder = mkdtempSync(join(tmpdir(), 'setpoint-stand-in-'))
  for (const path of [binaries.etcd, binaries.apiServer]) symlinkSync(path, join(folder, basename(path)))
  const env = { PATH: folder, SETPOINT_CACHE_DIR: folder, SETPOINT_OFFLINE: '1' }
  plane = await startCluster({ env, etcdOnPorts: true, onNote: (note) => notes.push(note) })
  own = await attachCluster(plane.kubeconfig)
})
afterAll(async () => {
  await Promise.all([own?.client.close(), real?.client.close()])
  await Promise.all([plane?.stop(), realPlane?.stop()])
  rmSync(folder, { recursive: true })
})

/** `apply` and `rest` return once the kit sees nothing left to do, so these also hold `settled()` to both. */
async function scopeOn(cluster) {
  const { client } = cluster
  const namespace = await cluster.namespace()
  const rest = () =>
    eventually(async () => expect(await pendingWork(client, { namespaces: [namespace] })).toBeUndefined(), PATIENTLY)
  const find = (kind, name) => client.find(kind, { name, namespace })
  const list = (kind) => client.list(kind, { namespace })
  const put = (kind, body) => client.apply(kind, { ...body, metadata: { ...body.metadata, namespace } })
  return {
    client,
    namespace,
    rest,
    find,
    list,
    put,
    node: simulatedNode(client, namespace, new ScriptedKubelet(client)),
    names: async (kind) => (await list(kind)).map(({ metadata }) => metadata.name),
    images: async () => (await list(Pod)).map(({ spec }) => spec.containers[0].image),
    remove: (kind, name, propagation) => client.delete(kind, { name, namespace }, { propagation }),
    release: (kind, name) => client.patch(kind, { name, namespace }, { metadata: { finalizers: null } }),
    gone: (kind, name) => eventually(async () => !(await find(kind, name)), PATIENTLY),
    until: (kind, name, shape) =>
      eventually(async () => expect(await find(kind, name)).toMatchObject(shape), PATIENTLY),
    secret: (name, owners = [], finalizers) =>
      put(Secret, { metadata: { name, finalizers, ownerReferences: owners.map(referenceTo) } }),
    async apply(kind, body) {
      await put(kind, body)
      await rest()
      return find(kind, body.metadata.name)
    },
  }
}

function referenceTo({ apiVersion, kind, metadata: { name, uid } }) {
  return { apiVersion, kind, name, uid, blockOwnerDeletion: true }
}

const reasons = ({ status }) => Object.fromEntries(status.conditions.map((c) => [c.type, `${c.status} ${c.reason}`]))
const ending = ({ status }) => status.conditions?.find(({ type }) => type === 'Complete' || type === 'Failed')
const revision = ({ metadata }) => metadata.annotations['deployment.kubernetes.io/revision']
const uids = (objects) => objects.map(({ metadata }) => metadata.uid)

const managers = [['the stand-in', async () => own]]
if (binaries.controllerManager) managers.push(['kube-controller-manager', async () => real])

describe.concurrent.each(managers)('%s', (_, cluster) => {
  const scope = async () => scopeOn(await cluster())

  test('furnishes a namespace, and deletes it once its content has let go', async () => {
    const { client, namespace, secret, apply, release, remove, until, gone, names } = await scope()
    await until(ConfigMap, 'kube-root-ca.crt', { data: { 'ca.crt': expect.stringContaining('BEGIN CERTIFICATE') } })
    await remove(kinds.ServiceAccount, 'default')
    await until(kinds.ServiceAccount, 'default', {})
    await apply(StatefulSet, workload('db', { volumeClaimTemplates: [claim('data')] }))
    await secret('held', [], [HOLD])
    await client.delete(Namespace, { name: namespace })
    const held = expect.objectContaining({ status: 'True', message: expect.stringContaining(HOLD) })
    await until(Namespace, namespace, { status: { conditions: expect.arrayContaining([held]) } })
    await release(Secret, 'held')
    await gone(Namespace, namespace)
    for (const kind of [Pod, Claim, StatefulSet, ConfigMap]) expect(await names(kind)).toEqual([])
  })

  test('collects what has lost all its owners, and nothing else', async () => {
    const { secret, remove, gone, until, names, put } = await scope()
    const [a, b] = [await secret('a'), await secret('b')]
    const unknown = { apiVersion: 'absent.example.com/v1', kind: 'Absent', name: 'x', uid: '1' }
    await put(Secret, { metadata: { name: 'of-unknown-kind', ownerReferences: [unknown] } })
    await secret('grandchild', [await secret('child', [a])])
    await secret('shared', [a, b])
    await secret('of-namesake', [{ ...b, metadata: { name: 'b', uid: '2' } }])
    await remove(Secret, 'a')
    for (const name of ['grandchild', 'of-namesake']) await gone(Secret, name)
    await until(Secret, 'shared', { metadata: { ownerReferences: [{ name: 'b' }] } })
    expect(await names(Secret)).toEqual(['b', 'of-unknown-kind', 'shared'])
  })

  test('keeps what has a reference that cannot be followed, although its UID was right', async () => {
    const { client, namespace, secret, remove, gone, find, until } = await scope()
    const [owner, orphaning] = [await secret('owner'), await secret('orphaning')]
    const role = (name, of) =>
      client.create(kinds.ClusterRole, {
        metadata: { name: `${namespace}-${name}`, labels: { namespace }, ownerReferences: [referenceTo(of)] },
      })
    await role('kept', owner)
    await role('orphaned', orphaning)
    await secret('of-unserved-version', [{ ...owner, apiVersion: 'v9' }])
    await secret('half-followed', [owner, { apiVersion: 'v9', kind: 'Secret', metadata: { name: 'x', uid: '1' } }])
    await secret('grandchild', [await secret('child', [owner])])
    await remove(Secret, 'owner')
    await gone(Secret, 'grandchild')
    await remove(Secret, 'orphaning', 'Orphan')
    await gone(Secret, 'orphaning')
    const all = { namespaces: [namespace], kinds: [Secret, kinds.ClusterRole], clusterLabels: { namespace } }
    await eventually(async () => expect(await pendingWork(client, all)).toBeUndefined())
    for (const name of ['of-unserved-version', 'half-followed']) expect(await find(Secret, name)).toBeDefined()
    await until(kinds.ClusterRole, `${namespace}-kept`, { metadata: { ownerReferences: [{ name: 'owner' }] } })
    expect((await find(kinds.ClusterRole, `${namespace}-orphaned`)).metadata.ownerReferences).toBeUndefined()
  })

  test('in the foreground, an owner outlasts its blocking dependents at any depth', async () => {
    const { secret, remove, release, gone, until, names } = await scope()
    await secret('grandchild', [await secret('child', [await secret('owner')])], [HOLD])
    await secret('probe', [await secret('gone')])
    await remove(Secret, 'gone')
    // The collector has now seen all of the above.
    await gone(Secret, 'probe')
    await remove(Secret, 'owner', 'Foreground')
    await until(Secret, 'grandchild', { metadata: { deletionTimestamp: expect.any(String) } })
    expect(await names(Secret)).toEqual(['child', 'grandchild', 'owner'])
    await release(Secret, 'grandchild')
    await gone(Secret, 'owner')
    expect(await names(Secret)).toEqual([])
  })

  test('owners in a circle are deleted in the foreground', async () => {
    const { secret, remove, gone } = await scope()
    await secret('a', [await secret('b', [await secret('a')])])
    await remove(Secret, 'a', 'Foreground')
    for (const name of ['a', 'b']) await gone(Secret, name)
  })

  test('orphans keep running, and a new owner adopts them', async () => {
    const { apply, remove, gone, list } = await scope()
    await apply(Deployment, workload('web'))
    await apply(StatefulSet, workload('db'))
    const before = uids(await list(Pod))
    await remove(Deployment, 'web', 'Orphan')
    await remove(StatefulSet, 'db', 'Orphan')
    await gone(Deployment, 'web')
    await gone(StatefulSet, 'db')
    expect((await list(ReplicaSet))[0].metadata.ownerReferences).toBeUndefined()
    expect((await apply(Deployment, workload('web'))).status.readyReplicas).toBe(1)
    expect((await apply(StatefulSet, workload('db'))).status.readyReplicas).toBe(1)
    expect(uids(await list(Pod))).toEqual(before)
  })

  test('collects the children of a custom resource', async () => {
    const Owner = defineKind({ group: 'stand-in.example.com', version: 'v1', kind: 'Owner', spec: z.object({}) })
    await (await cluster()).installCrds(Owner)
    const { put, secret, remove, gone } = await scope()
    await secret('child', [await put(Owner, { metadata: { name: 'a' }, spec: {} })])
    await remove(Owner, 'a', 'Foreground')
    await gone(Owner, 'a')
    await gone(Secret, 'child')
  })

  test('a Deployment scales, rolls, rolls back and forgets old revisions', async () => {
    const { apply, list, images, remove, rest } = await scope()
    const web = (spec) => apply(Deployment, workload('web', { replicas: 2, revisionHistoryLimit: 1, ...spec }))
    const first = await web({ replicas: 3 })
    expect(first.status).toMatchObject({ observedGeneration: 1, replicas: 3, updatedReplicas: 3, availableReplicas: 3 })
    expect(reasons(first)).toEqual({
      Available: 'True MinimumReplicasAvailable',
      Progressing: 'True NewReplicaSetAvailable',
    })
    expect(revision(await web({ image: 'app:2' }))).toBe('2')
    expect(await images()).toEqual(['app:2', 'app:2'])
    expect(revision(await web())).toBe('3')
    expect(await list(ReplicaSet)).toHaveLength(2)
    await web({ image: 'app:3', paused: true, replicas: 1 })
    expect(await images()).toEqual(['app:1'])
    await web({ image: 'app:3', replicas: 1 })
    await eventually(async () => expect((await list(ReplicaSet)).map(revision).sort()).toEqual(['3', '4']))
    await remove(Pod, (await list(Pod))[0].metadata.name)
    await rest()
    expect(await images()).toEqual(['app:3'])
  })

  test('a rollout that is stuck keeps its limits, and passes its deadline', async () => {
    const { apply, node, images, find } = await scope()
    const strategy = { rollingUpdate: { maxSurge: 1, maxUnavailable: 1 } }
    await node.holdWaiting({ image: 'app:2' })
    await apply(Deployment, workload('web', { replicas: 3, strategy }))
    const stuck = workload('web', { replicas: 3, strategy, image: 'app:2', progressDeadlineSeconds: 1 })
    expect((await apply(Deployment, stuck)).status).toMatchObject({ updatedReplicas: 2, unavailableReplicas: 2 })
    expect((await images()).sort()).toEqual(['app:1', 'app:1', 'app:2', 'app:2'])
    await eventually(async () =>
      expect(reasons(await find(Deployment, 'web'))).toEqual({
        Available: 'True MinimumReplicasAvailable',
        Progressing: 'False ProgressDeadlineExceeded',
      }),
    )
  })

  test('a rollout that is stuck keeps the revision to go back to', async () => {
    const { apply, node, list } = await scope()
    const spec = { strategy: { type: 'Recreate' }, revisionHistoryLimit: 0 }
    const hold = await node.holdWaiting({ image: 'app:2' })
    await apply(Deployment, workload('web', spec))
    await apply(Deployment, workload('web', { ...spec, image: 'app:2' }))
    expect((await list(ReplicaSet)).map(revision).sort()).toEqual(['1', '2'])
    await hold.release()
    await eventually(async () => expect((await list(ReplicaSet)).map(revision)).toEqual(['2']), PATIENTLY)
  })

  test('Recreate waits for the old pods, and minReadySeconds for the new', async () => {
    const { apply, node, images, rest, find } = await scope()
    const spec = { strategy: { type: 'Recreate' }, minReadySeconds: 1 }
    await apply(Deployment, workload('web', spec))
    const hold = await node.holdTerminating('web')
    await apply(Deployment, workload('web', { ...spec, image: 'app:2' }))
    expect(await images()).toEqual(['app:1'])
    await hold.release()
    await rest()
    expect(await images()).toEqual(['app:2'])
    expect((await find(Deployment, 'web')).status.availableReplicas).toBe(1)
  })

  test('a quota refuses pods, the Deployment says so, and it recovers', async () => {
    const { put, apply, until, list } = await scope()
    const quota = (pods) =>
      put(kinds.ResourceQuota, { metadata: { name: 'q' }, spec: { hard: { pods, memory: '1Gi' } } })
    await quota('1')
    await until(kinds.ResourceQuota, 'q', { status: { used: { pods: '0' } } })
    const container = { resources: { requests: { memory: '64Mi' } } }
    const refused = await apply(Deployment, workload('web', { replicas: 2, container }))
    expect(reasons(refused).ReplicaFailure).toBe('True FailedCreate')
    await eventually(async () =>
      expect((await list(kinds.Event)).find(({ reason }) => reason === 'FailedCreate').message).toContain(
        'exceeded quota',
      ),
    )
    await quota('2')
    await until(Deployment, 'web', { status: { availableReplicas: 2, conditions: { length: 2 } } })
    await apply(Deployment, workload('web', { replicas: 1, container }))
    await until(kinds.ResourceQuota, 'q', { status: { used: { pods: '1', memory: '64Mi' } } })
  })

  test('a StatefulSet starts in order, updates down to its partition, and keeps its claims', async () => {
    const { apply, node, names, images, rest, find, remove } = await scope()
    const db = (spec) =>
      apply(
        StatefulSet,
        workload('db', { replicas: 2, serviceName: 'peers', volumeClaimTemplates: [claim('data')], ...spec }),
      )
    const hold = await node.holdUnready('db-0')
    await db()
    expect(await names(Pod)).toEqual(['db-0'])
    await hold.release()
    await rest()
    expect((await find(Pod, 'db-1')).spec).toMatchObject({ hostname: 'db-1', subdomain: 'peers' })
    const { status } = await db({ image: 'app:2', updateStrategy: { rollingUpdate: { partition: 1 } } })
    expect(status).toMatchObject({ readyReplicas: 2, currentReplicas: 1, updatedReplicas: 1 })
    await remove(Pod, 'db-0')
    await rest()
    expect(await images()).toEqual(['app:1', 'app:2'])
    const done = await db({ image: 'app:2', replicas: 1, updateStrategy: { rollingUpdate: { partition: 0 } } })
    expect(done.status).toMatchObject({ replicas: 1, currentRevision: status.updateRevision })
    expect(await images()).toEqual(['app:2'])
    expect(await names(Claim)).toEqual(['data-db-0', 'data-db-1'])
  })

  test('a StatefulSet deletes claims as its retention policy says', async () => {
    const { apply, gone, names, remove } = await scope()
    const spec = {
      podManagementPolicy: 'Parallel',
      volumeClaimTemplates: [claim('data')],
      persistentVolumeClaimRetentionPolicy: { whenScaled: 'Delete', whenDeleted: 'Delete' },
    }
    await apply(StatefulSet, workload('db', { ...spec, replicas: 2 }))
    await apply(StatefulSet, workload('db', { ...spec, replicas: 1 }))
    await gone(Claim, 'data-db-1')
    expect(await names(Claim)).toEqual(['data-db-0'])
    await remove(StatefulSet, 'db')
    await gone(Claim, 'data-db-0')
  })

  test('a DaemonSet runs on the nodes that it selects, and rolls', async () => {
    const { apply, images } = await scope()
    await apply(DaemonSet, workload('agent'))
    const { status } = await apply(DaemonSet, workload('agent', { image: 'app:2' }))
    expect(status).toMatchObject({ desiredNumberScheduled: 1, updatedNumberScheduled: 1, numberAvailable: 1 })
    expect(await images()).toEqual(['app:2'])
    await apply(DaemonSet, workload('agent', { pod: { nodeSelector: { gpu: 'yes' } } }))
    expect(await images()).toEqual([])
  })

  test('a Job runs to its completions, by index too, and goes after its time to live', async () => {
    const { apply, put, list, gone } = await scope()
    const [plain, indexed] = await Promise.all([
      apply(Job, job('plain', { completions: 3, parallelism: 2 })),
      apply(Job, job('indexed', { completions: 3, parallelism: 3, completionMode: 'Indexed' })),
    ])
    expect(plain.status).toMatchObject({ succeeded: 3, completionTime: expect.any(String) })
    expect(ending(plain).type).toBe('Complete')
    expect(indexed.status).toMatchObject({ succeeded: 3, completedIndexes: '0-2' })
    await put(Job, job('brief', { ttlSecondsAfterFinished: 0 }))
    await gone(Job, 'brief')
    expect((await list(Pod)).map(({ metadata }) => metadata.finalizers)).toEqual(Array(6).fill(undefined))
  })

  test('a Job fails by its backoff limit, its failure policy or its deadline', async () => {
    const { put, node, find } = await scope()
    await node.failJob({ image: 'app:1' }, { exitCode: 3 })
    await node.holdJob('slow')
    const podFailurePolicy = { rules: [{ action: 'FailJob', onExitCodes: { operator: 'In', values: [3] } }] }
    await put(Job, job('retried', { backoffLimit: 1 }))
    await put(Job, job('fatal', { podFailurePolicy }))
    await put(Job, job('slow', { image: 'app:2', activeDeadlineSeconds: 1 }))
    const endOf = (name) => eventually(async () => ending(await find(Job, name)) ?? null, PATIENTLY)
    expect(await Promise.all(['retried', 'fatal', 'slow'].map(endOf))).toMatchObject(
      ['BackoffLimitExceeded', 'PodFailurePolicy', 'DeadlineExceeded'].map((reason) => ({ type: 'Failed', reason })),
    )
    expect((await find(Job, 'retried')).status.failed).toBe(2)
  })

  test('a suspended Job has no pods, and a deleted one lets go of its own', async () => {
    const { apply, node, names, remove } = await scope()
    await node.holdJob('work')
    expect(reasons(await apply(Job, job('work', { suspend: true })))).toEqual({ Suspended: 'True JobSuspended' })
    expect(await names(Pod)).toEqual([])
    expect((await apply(Job, job('work', { suspend: false }))).status).toMatchObject({ active: 1, ready: 1 })
    await remove(Job, 'work')
    await eventually(async () => expect(await names(Pod)).toEqual([]))
  })

  test('a CronJob makes the Job that is due, and replaces none that was started by hand', async () => {
    const { client, namespace, put, apply, node, until, list } = await scope()
    const spec = { schedule: '0 0 1 1 *', timeZone: 'Etc/UTC', jobTemplate: { spec: job('yearly').spec } }
    const cronJob = await put(kinds.CronJob, {
      metadata: { name: 'yearly' },
      spec: { ...spec, concurrencyPolicy: 'Replace' },
    })
    await node.holdJob('manual')
    const ownerReferences = [{ ...referenceTo(cronJob), controller: true }]
    await apply(Job, { ...job('manual'), metadata: { name: 'manual', ownerReferences } })
    const year = new Date().getUTCFullYear()
    const status = { lastScheduleTime: `${year - 2}-01-01T00:00:00Z` }
    await client.patch(kinds.CronJob, { name: 'yearly', namespace }, { status }, { subresource: 'status' })
    await until(kinds.CronJob, 'yearly', {
      status: { lastScheduleTime: `${year}-01-01T00:00:00Z`, lastSuccessfulTime: expect.any(String) },
    })
    expect(await list(Job)).toMatchObject([
      { metadata: { name: 'manual' } },
      { metadata: { name: `yearly-${Date.UTC(year) / 60_000}` } },
    ])
  })

  test('a claim is bound, stays while a pod uses it, and takes its volume along', async () => {
    const { apply, remove, gone, find, rest } = await scope()
    const { spec, status } = await apply(Claim, claim('data'))
    expect(status).toMatchObject({ phase: 'Bound', capacity: { storage: '1Gi' } })
    const volumes = [
      { name: 'data', persistentVolumeClaim: { claimName: 'data' } },
      { name: 'scratch', ephemeral: { volumeClaimTemplate: { spec: claim('scratch').spec } } },
    ]
    await apply(Pod, { metadata: { name: 'user' }, spec: { containers: [{ name: 'app', image: 'app:1' }], volumes } })
    await eventually(async () => (await find(Pod, 'user')).status.phase === 'Running')
    await remove(Claim, 'data')
    await rest()
    expect(await find(Claim, 'data')).toBeDefined()
    await remove(Pod, 'user')
    await gone(Volume, spec.volumeName)
    await gone(Claim, 'user-scratch')
  })

  test('a volume made by hand is bound to a claim that fits, and retained', async () => {
    const { client, namespace, put, until, remove, find, gone } = await scope()
    const spec = { storageClassName: namespace, accessModes: ['ReadWriteOnce'], capacity: { storage: '2Gi' } }
    await client.create(Volume, { metadata: { name: namespace }, spec: { ...spec, hostPath: { path: '/data' } } })
    await until(Volume, namespace, { status: { phase: 'Available' } })
    await put(Claim, claim('large', '3Gi', { storageClassName: namespace }))
    await put(Claim, claim('small', '1Gi', { storageClassName: namespace }))
    await until(Claim, 'small', { spec: { volumeName: namespace }, status: { capacity: { storage: '2Gi' } } })
    await remove(Claim, 'small')
    await until(Volume, namespace, { status: { phase: 'Released' } })
    expect((await find(Claim, 'large')).status.phase).toBe('Pending')
    await client.delete(Volume, { name: namespace })
    await gone(Volume, namespace)
  })

  test('a Service lists its pods, and a disruption budget counts them', async () => {
    const { put, apply, node, list, until, remove, gone } = await scope()
    const selector = { app: 'db' }
    await node.holdUnready('db-1')
    await put(Service, { metadata: { name: 'db' }, spec: { selector, ports: [{ port: 80, targetPort: 'http' }] } })
    const budget = { metadata: { name: 'db' }, spec: { selector: { matchLabels: selector }, maxUnavailable: 1 } }
    await put(kinds.PodDisruptionBudget, budget)
    await apply(
      StatefulSet,
      workload('db', { replicas: 2, container: { ports: [{ name: 'http', containerPort: 8080 }] } }),
    )
    const [ready, unready] = ['db-0', 'db-1'].map((name) => [{ targetRef: { name } }])
    await until(kinds.Endpoints, 'db', {
      subsets: [{ addresses: ready, notReadyAddresses: unready, ports: [{ port: 8080 }] }],
    })
    await eventually(async () => {
      const endpoints = (await list(kinds.EndpointSlice)).flatMap((slice) => slice.endpoints ?? [])
      expect(endpoints.map((each) => `${each.targetRef.name} ${each.conditions.ready}`).sort()).toEqual([
        'db-0 true',
        'db-1 false',
      ])
    })
    await until(kinds.PodDisruptionBudget, 'db', {
      status: { expectedPods: 2, currentHealthy: 1, disruptionsAllowed: 0 },
    })
    await node.releaseAll()
    await until(kinds.PodDisruptionBudget, 'db', { status: { currentHealthy: 2, disruptionsAllowed: 1 } })
    await remove(Service, 'db')
    await gone(kinds.Endpoints, 'db')
  })

  test('aggregates ClusterRoles, and fills in the Secret of a token', async () => {
    const { put, until, namespace } = await scope()
    const pods = expect.objectContaining({
      resources: expect.arrayContaining(['pods']),
      verbs: ['get', 'list', 'watch'],
    })
    await until(kinds.ClusterRole, 'admin', { rules: expect.arrayContaining([pods]) })
    const metadata = { name: 'token', annotations: { 'kubernetes.io/service-account.name': 'default' } }
    await put(Secret, { metadata, type: 'kubernetes.io/service-account-token' })
    await until(Secret, 'token', { data: { token: expect.any(String), namespace: btoa(namespace) } })
  })
})

test.skipIf(!binaries.controllerManager)('a real kube-controller-manager wins', () => {
  expect(realPlane.usesStandIn).toBe(false)
})

describe('a cluster without kube-controller-manager', () => {
  test('says that the stand-in is in use', () => {
    expect(plane.usesStandIn).toBe(true)
    expect(notes.join('\n')).toMatch(/no kube-controller-manager, so Setpoint's stand-in/)
  })

  test('lets only the API server into an etcd that listens on a port', async () => {
    const read = (name) => readFileSync(join(plane.folder, name))
    const { client } = plane.etcd
    const ask = (identity) =>
      new Promise((resolve, reject) =>
        get(`${client}/version`, { ca: read('etcd-ca.crt'), agent: false, ...identity }, (reply) =>
          resolve(reply.resume().statusCode),
        ).on('error', reject),
      )
    expect(await ask({ cert: read('etcd-client.crt'), key: read('etcd-client.key') })).toBe(200)
    await expect(ask({})).rejects.toThrow(/certificate|reset|hang up/i)
  })

  // The real one takes up to 30 seconds to notice each of these changes to a CRD.
  test.concurrent.for([
    ['is deleted', false],
    ['serves no version', true],
    ['loses its finalizer', true],
  ])('when a CRD %s, the children of its objects are kept: %s', async ([change, isKept]) => {
    const { client, namespace, put, secret, remove, gone, find, until } = await scopeOn(own)
    const { CustomResourceDefinition: Crd } = kinds
    const Owner = defineKind({ group: `${namespace}.example.com`, version: 'v1', kind: 'Owner', spec: z.object({}) })
    const name = `owners.${Owner.group}`
    await own.installCrds(Owner)
    const finalizers = isKept ? [HOLD] : []
    const other = await scopeOn(own)
    await other.put(Owner, { metadata: { name: 'a', finalizers }, spec: {} })
    // The stand-in has seen the owner once it has collected what a later one owned.
    await secret('child', [await put(Owner, { metadata: { name: 'a', finalizers }, spec: {} })])
    await secret('probe', [await put(Owner, { metadata: { name: 'b' }, spec: {} })])
    await remove(Owner, 'b', 'Foreground')
    await gone(Owner, 'b')
    if (change === 'serves no version') {
      const [version] = (await find(Crd, name)).spec.versions
      await client.patch(Crd, { name }, { spec: { versions: [{ ...version, served: false }] } })
    } else {
      await client.delete(Crd, { name })
      if (isKept) {
        await until(Owner, 'a', { metadata: { deletionTimestamp: expect.any(String) } })
        await client.patch(Crd, { name }, { metadata: { finalizers: null } })
      }
      await gone(Crd, name)
    }
    if (!isKept) return gone(Secret, 'child')
    // Its deletion also shows that the stand-in has noticed the change.
    await client.delete(Namespace, { name: other.namespace })
    await gone(Namespace, other.namespace)
    expect(await find(Secret, 'child')).toBeDefined()
  })

  test('goes on after a restart of the API server', async () => {
    const { apply, remove, names, client } = await scopeOn(own)
    await apply(Deployment, workload('before'))
    await plane.stopApiServer()
    await plane.startApiServer()
    await eventually(() => client.list(Namespace))
    await remove(Deployment, 'before')
    expect((await apply(Deployment, workload('after'))).status.availableReplicas).toBe(1)
    await eventually(async () => expect(await names(Pod)).toEqual([expect.stringMatching(/^after-/)]))
  })
})
