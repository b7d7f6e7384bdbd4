import { randomUUID } from 'node:crypto'
import { describe, expect, test } from 'vitest'
import { z } from 'zod'
import { defineController, defineKind, defineOperator } from '../../index.ts'
import {
  ConfigMap,
  Deployment,
  NetworkPolicy,
  PersistentVolumeClaim,
  PriorityClass,
  ResourceQuota,
  Secret,
  Service,
  ValidatingAdmissionPolicy,
  ValidatingAdmissionPolicyBinding,
} from '../../kinds/index.ts'
import { eventually, testOperator } from '../../testing/index.ts'
import { conditionsOf, podTemplate, runWidgets, Widget, workload, writesOf } from '../fixtures/widget.ts'

/** Runs an operator whose one child has the body that was last given to `t.want`. */
async function keeping(kind, options?, name = 'w') {
  const reconcile = ({ spec }, { apply }) => apply(kind, name, JSON.parse(spec.text), options)
  const t = await runWidgets({ owns: [kind], reconcile })
  const ask = (body) => t.apply(Widget, 'w', { spec: { text: JSON.stringify(body) } })
  const want = async (body) => (await ask(body), await t.ready(Widget, 'w'), t.get(kind, name))
  const stall = async (body) => {
    const { generation } = (await ask(body)).metadata
    const isStalled = (widget) => conditionsOf(widget).Stalled?.observedGeneration === generation
    return conditionsOf(await t.waitFor(Widget, 'w', isStalled)).Stalled
  }
  return Object.assign(t, { want, stall })
}

async function expectQuiet(t) {
  await t.settled()
  t.clear()
  await t.restart()
  await t.settled()
  expect(writesOf(t)).toEqual([])
}

const withPod = (spec, container = {}) => workload({}, { template: podTemplate(container, spec) })
const podOf = ({ spec }) => spec.template.spec
const pod = '/spec/template/spec'
const sidecar = { name: 'sidecar', image: 'x' }

describe.concurrent('a merge that the server refuses', () => {
  test('is cleared of what a hand edit put in its way, and of nothing else, with one rollout', async () => {
    const env = [{ name: 'TOKEN', valueFrom: { secretKeyRef: { name: 'login', key: 'token' } } }]
    await using t = await keeping(Deployment)
    await t.want(workload({ env, livenessProbe: { tcpSocket: { port: 80 } } }))
    await t.stop()
    await t.patch(Deployment, 'w', [
      { op: 'replace', path: `${pod}/containers/0/env/0`, value: { name: 'TOKEN', value: 'debugging' } },
      { op: 'add', path: `${pod}/containers/0/env/-`, value: { name: 'EXTRA', value: 'theirs' } },
      {
        op: 'replace',
        path: `${pod}/containers/0/livenessProbe`,
        value: { exec: { command: ['true'] }, timeoutSeconds: 9 },
      },
      { op: 'add', path: `${pod}/containers/-`, value: sidecar },
    ])
    t.clear()
    await t.start()
    await t.settled()
    const { containers } = podOf(await t.get(Deployment, 'w'))
    expect(containers).toMatchObject([{ livenessProbe: { tcpSocket: { port: 80 }, timeoutSeconds: 9 } }, sidecar])
    expect(containers[0].env).toEqual([...env, { name: 'EXTRA', value: 'theirs' }])
    const stored = t.reconciles
      .flatMap(({ writes }) => writes)
      .filter(({ kind, after }) => kind === Deployment && after)
    expect(new Set(stored.map(({ after }) => JSON.stringify(after.spec))).size).toBe(1)
    expect((await t.events(Widget, 'w')).map(({ message }) => message).join()).toContain('env[name=TOKEN].value')
    await expectQuiet(t)
    // The repair has left the operator as the one owner of its fields, so it can still drop them.
    expect(podOf(await t.want(workload())).containers[0].env).toEqual([{ name: 'EXTRA', value: 'theirs' }])
  })

  test("takes a sidecar's mount of a dropped volume, and leaves the sidecar", async () => {
    await using t = await keeping(Deployment)
    await t.want(withPod({ volumes: [{ name: 'data', emptyDir: {} }] }))
    const volumeMounts = [{ name: 'data', mountPath: '/data' }]
    await t.patch(Deployment, 'w', [{ op: 'add', path: `${pod}/containers/-`, value: { ...sidecar, volumeMounts } }])
    const { containers, volumes } = podOf(await t.want(workload()))
    expect([containers[1].name, containers[1].volumeMounts, volumes]).toEqual(['sidecar', undefined, undefined])
  })

  test('gives a renumbered port its number back, and keeps its node port', async () => {
    await using t = await keeping(Service)
    const { spec } = await t.want({ spec: { type: 'NodePort', ports: [{ name: 'http', port: 80 }] } })
    await t.patch(Service, 'w', [{ op: 'replace', path: '/spec/ports/0/port', value: 81 }])
    await eventually(async () => expect((await t.get(Service, 'w')).spec).toEqual(spec))
  })

  test('loses the defaults of the old strategy, even if the operator dies between its writes', async () => {
    await using t = await keeping(Deployment)
    await t.want(workload())
    const isRepaired = () =>
      t.writes.some(({ verb, resource, code }) => `${verb} ${resource} ${code}` === 'patch deployments 200')
    const fault = t.proxy.intercept(({ resource }) =>
      resource === 'deployments' && isRepaired() ? { code: 500 } : undefined,
    )
    await t.apply(Widget, 'w', { spec: { text: JSON.stringify(workload({}, { strategy: { type: 'Recreate' } })) } })
    await eventually(() => t.reconciles.some(({ result }) => result === 'error'))
    await t.stop()
    fault.end()
    expect((await t.get(Deployment, 'w')).spec.strategy).toEqual({ type: 'Recreate' })
    await t.start()
    expect((await t.want(workload())).spec.strategy.type).toBe('RollingUpdate')
  })

  test("never removes someone's data to make room", async () => {
    await using t = await keeping(ConfigMap, { recreate: 'cascade' })
    await t.want({ data: { ours: 'x' } })
    await t.patch(ConfigMap, 'w', { data: { theirs: 'x'.repeat(1_000_000) } })
    expect((await t.stall({ data: { ours: 'x'.repeat(60_000) } })).message).toContain('Too long')
    expect(Object.keys((await t.get(ConfigMap, 'w')).data)).toEqual(['ours', 'theirs'])
  })
})

describe.concurrent('a dropped field', () => {
  test('goes with the defaults that were derived from it', async () => {
    await using t = await keeping(Deployment)
    await t.want(withPod({ serviceAccountName: 'powerful' }, { image: 'app:1' }))
    await t.patch(Deployment, 'w', [{ op: 'replace', path: `${pod}/serviceAccountName`, value: 'other' }])
    await t.waitFor(Deployment, 'w', (each) => podOf(each).serviceAccountName === 'powerful')
    expect(podOf(await t.want(workload({ image: 'app:1' })))).not.toHaveProperty('serviceAccountName')
    expect(podOf(await t.want(workload({ image: 'app:latest' }))).containers[0].imagePullPolicy).toBe('Always')
    await expectQuiet(t)
  })

  test('goes under a quota that allows no second object', async () => {
    await using t = await keeping(Deployment)
    await t.want(withPod({ serviceAccountName: 'powerful' }))
    await t.apply(ResourceQuota, 'q', { spec: { hard: { 'count/deployments.apps': '1' } } })
    await t.waitFor(ResourceQuota, 'q', ({ status }) => status?.used)
    expect(podOf(await t.want(workload()))).not.toHaveProperty('serviceAccountName')
  })

  test('goes although a restore has made another manager own it too', async () => {
    await using t = await keeping(ConfigMap, { adopt: true })
    await t.client.create(
      ConfigMap,
      { metadata: { name: 'w' }, data: { a: '1', b: '2', theirs: '3' } },
      { fieldManager: 'velero' },
    )
    await t.want({ data: { a: '1', b: '2' } })
    await t.client.apply(ConfigMap, { metadata: { name: 'w' }, data: { b: '2' } }, { fieldManager: 'partner' })
    expect((await t.want({})).data).toEqual({ b: '2', theirs: '3' })
  })

  test('moves a default as an added one does', async () => {
    await using t = await keeping(NetworkPolicy)
    await t.want({ spec: { podSelector: {} } })
    const { spec } = await t.want({ spec: { podSelector: {}, egress: [{ ports: [{ port: 53 }] }] } })
    expect(spec.policyTypes).toEqual(['Ingress', 'Egress'])
  })

  const headless = { spec: { clusterIP: 'None', selector: { a: 'b' }, ports: [{ port: 80 }] } }
  const plain = { spec: { selector: { a: 'c' }, ports: [{ port: 80 }] } }

  test('that the server keeps is shown in a condition, across restarts, while the rest is applied', async () => {
    await using t = await keeping(Service)
    await t.want(headless)
    expect(await t.stall(plain)).toMatchObject({
      reason: 'FieldNotRemoved',
      message: expect.stringContaining('spec.clusterIP'),
    })
    expect((await t.get(Service, 'w')).spec).toMatchObject({ clusterIP: 'None', selector: { a: 'c' } })
    await expectQuiet(t)
    expect((await t.stall({ spec: { ...plain.spec, selector: { a: 'd' } } })).reason).toBe('FieldNotRemoved')
    await t.want(headless)
  })

  test('that the server keeps recreates the child where that is allowed', async () => {
    await using t = await keeping(Service, { recreate: 'cascade' })
    await t.want(headless)
    expect((await t.want(plain)).spec.clusterIP).toMatch(/^\d/)
  })

  test('is no reason to scale down if it is replicas, not even in a new object', async () => {
    await using t = await keeping(Deployment, { recreate: 'cascade' })
    await t.want(workload({}, { replicas: 2, paused: true }))
    const free = workload({}, { replicas: undefined, paused: true })
    const other = {
      selector: { matchLabels: { app: 'x' } },
      template: { ...podTemplate(), metadata: { labels: { app: 'x' } } },
    }
    for (const body of [free, { spec: { ...free.spec, ...other } }]) await t.want(body)
    const counts = t.reconciles.flatMap(({ writes }) => writes).flatMap(({ after }) => after?.spec?.replicas ?? [])
    expect(new Set(counts)).toEqual(new Set([2]))
    await t.client.apply(Deployment, { metadata: { name: 'w' }, spec: { replicas: 3 } }, { fieldManager: 'unforced' })
    await expectQuiet(t)
  })
})

describe.concurrent('a body', () => {
  test.each([
    ['an invalid value', workload({ ports: [{ containerPort: 70_000 }] }), 'containers[0].ports[0].containerPort'],
    ['an unknown field', workload({ imagee: 'x' }), 'imagee'],
    ['a misspelt field of metadata', { ...workload(), metadata: { lables: {} } }, 'lables'],
    ['a wrong type', workload({ args: 'x' }), 'args'],
  ])('with %s stalls, on a new child and on a live one', async (_, body, path) => {
    await using t = await keeping(Deployment, { recreate: 'cascade' })
    const stalled = { reason: 'InvalidChild', message: expect.stringContaining(path) }
    expect(await t.stall(body)).toMatchObject(stalled)
    const { uid } = (await t.want(workload())).metadata
    expect(await t.stall(body)).toMatchObject(stalled)
    await t.settled()
    expect(t.reconciles.at(-1).nextIn ?? Infinity).toBeGreaterThan(20_000)
    expect((await t.get(Deployment, 'w')).metadata.uid).toBe(uid)
  })

  test.each(['ensure', 'create', 'replace'])('with an unknown field is refused by %s', async (call) => {
    const body = { dataa: { a: 'b' } }
    const reconcile = (_, context) => context[call](ConfigMap, 'w', call === 'ensure' ? () => body : body)
    await using t = await runWidgets({ owns: [ConfigMap], reconcile })
    await t.apply(Widget, 'w', {})
    await t.waitFor(Widget, 'w', (widget) => conditionsOf(widget).Stalled?.message.includes('"dataa"'))
  })

  test('with a value of a Secret that is no string is refused by its key', async () => {
    await using t = await keeping(Secret)
    for (const pw of [1e5, true, { a: 'b' }, null])
      expect((await t.stall({ stringData: { pw } })).message).toContain('stringData.pw must be a string')
  })

  test('with an immutable change stalls without recreate', async () => {
    await using t = await keeping(ConfigMap)
    await t.want({ immutable: true, data: { a: '1' } })
    expect(await t.stall({ immutable: true, data: { a: '2' } })).toMatchObject({ reason: 'ImmutableField' })
  })

  test('with zero values that the server fills in causes no write after a restart', async () => {
    await using t = await keeping(Service)
    await t.want({ spec: { type: 'NodePort', clusterIP: '', ports: [{ port: 80, nodePort: 0, protocol: '' }] } })
    await expectQuiet(t)
    expect(await t.events(Widget, 'w')).toEqual([])
  })

  test('may repeat a variable, and passes none of our bookkeeping on to pods', async () => {
    await using t = await keeping(Deployment)
    const body = workload({ env: ['info', 'debug'].map((value) => ({ name: 'LEVEL', value })) })
    body.spec.template.metadata.annotations = { team: 'blue', 'a.setpoint.dev/hash': '1', 'a.setpoint.dev/parent': '2' }
    const { metadata, spec } = (await t.want(body)).spec.template
    expect([metadata.annotations, spec.containers[0].env]).toEqual([
      { team: 'blue' },
      [{ name: 'LEVEL', value: 'debug' }],
    ])
  })

  test('with only a new value costs one request', async () => {
    await using t = await keeping(Deployment)
    await t.want(workload({ image: 'app:1' }))
    const before = t.proxy.requests.length
    await t.want(workload({ image: 'app:2' }))
    const requests = t.proxy.requests.slice(before).filter(({ resource }) => resource === 'deployments')
    expect(requests.map(({ verb }) => verb)).toEqual(['apply'])
  })
})

describe.concurrent('recreate', () => {
  test('works whatever the wording of the refusal', async () => {
    await using t = await keeping(PriorityClass, { recreate: 'cascade' }, `class-${randomUUID()}`)
    await t.want({ value: 1 })
    expect((await t.want({ value: 2 })).value).toBe(2)
  })

  test('works when the old object holds the node port, but not when another object does', async () => {
    await using t = await keeping(Service, { recreate: 'cascade' })
    const balancer = (loadBalancerClass, ...nodePorts) => ({
      spec: {
        type: 'LoadBalancer',
        loadBalancerClass,
        ports: nodePorts.map((nodePort, i) => ({ name: `p${i}`, port: 80 + i, nodePort })),
      },
    })
    const own = (await t.want(balancer('example.com/a', 0))).spec.ports[0].nodePort
    const { metadata, spec } = await t.want(balancer('example.com/b', own))
    expect(spec).toMatchObject({ loadBalancerClass: 'example.com/b', ports: [{ nodePort: own }] })
    const taken = (await t.apply(Service, 'theirs', { spec: { type: 'NodePort', ports: [{ port: 80 }] } })).spec
      .ports[0].nodePort
    await t.apply(Widget, 'w', { spec: { text: JSON.stringify(balancer('example.com/c', own, taken)) } })
    await t.waitFor(Widget, 'w', (widget) => conditionsOf(widget).Ready.message.includes('already allocated'))
    expect((await t.get(Service, 'w')).metadata.uid).toBe(metadata.uid)
  })
})

describe.concurrent('nothing is destroyed on a guess', () => {
  const claim = (spec = {}) => ({
    spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } }, ...spec },
  })

  test('a claim outlasts the dropping of a class that is the default, and its growth by an administrator', async () => {
    await using t = await keeping(PersistentVolumeClaim, { recreate: 'cascade' })
    const { spec } = await t.apply(PersistentVolumeClaim, 'probe', claim())
    const { uid } = (await t.want(claim({ storageClassName: spec.storageClassName }))).metadata
    await t.waitFor(PersistentVolumeClaim, 'w', ({ status }) => status.phase === 'Bound')
    await t.want(claim())
    await t.stop()
    await t.patch(PersistentVolumeClaim, 'w', { spec: { resources: { requests: { storage: '5Gi' } } } })
    await t.waitFor(PersistentVolumeClaim, 'w', ({ status }) => status.capacity.storage === '5Gi')
    await t.start()
    expect((await t.stall(claim())).message).toContain('Someone else has changed spec.resources.requests.storage')
    expect((await t.get(PersistentVolumeClaim, 'w')).metadata).toMatchObject({ uid })
  })

  test('a freeze stalls a workload that may be recreated, and an edit that a policy has since forbidden is cleared', async () => {
    await using t = await keeping(Deployment, { recreate: 'cascade' })
    const { uid } = (await t.want(workload({ image: 'app:1' }))).metadata
    await t.patch(Deployment, 'w', [
      { op: 'add', path: `${pod}/containers/-`, value: sidecar },
      { op: 'add', path: `${pod}/hostPID`, value: true },
    ])
    const validations = [
      {
        expression: "request.operation == 'CREATE' || object.spec.template.spec.containers[0].image != 'app:2'",
        message: 'Workloads may not be modified.',
      },
      { expression: '!has(object.spec.template.spec.hostPID)' },
    ]
    const resourceRules = [
      { apiGroups: ['apps'], apiVersions: ['v1'], operations: ['CREATE', 'UPDATE'], resources: ['deployments'] },
    ]
    const namespaceSelector = { matchLabels: { 'kubernetes.io/metadata.name': t.namespace } }
    await t.apply(ValidatingAdmissionPolicy, t.namespace, {
      spec: { matchConstraints: { resourceRules, namespaceSelector }, validations },
    })
    await t.apply(ValidatingAdmissionPolicyBinding, t.namespace, {
      spec: { policyName: t.namespace, validationActions: ['Deny'] },
    })
    await eventually(() =>
      expect(t.client.patch(Deployment, { name: 'w' }, {}, { dryRun: true })).rejects.toThrow('hostPID'),
    )
    expect((await t.stall(workload({ image: 'app:2' }))).reason).toBe('ChangeRefused')
    const after = await t.want(workload({ image: 'app:3' }))
    expect([after.metadata.uid, podOf(after).hostPID, podOf(after).containers.length]).toEqual([uid, undefined, 2])
  })

  test("only the one limit that is in a request's way goes", async () => {
    await using t = await keeping(Deployment)
    await t.want(workload())
    await t.patch(Deployment, 'w', [
      { op: 'add', path: `${pod}/containers/0/resources`, value: { limits: { cpu: '1', memory: '1Gi' } } },
    ])
    const { resources } = podOf(await t.want(workload({ resources: { requests: { cpu: '2' } } }))).containers[0]
    expect(resources).toEqual({ limits: { memory: '1Gi' }, requests: { cpu: '2' } })
  })

  test("a custom child keeps someone's guard, and gives up its count for an alternative", async () => {
    const fields = {
      engine: z.string(),
      protected: z.boolean().optional(),
      replicas: z.int().optional(),
      auto: z.boolean().optional(),
    }
    const rules = [
      { rule: 'self.spec.engine == oldSelf.spec.engine || !has(self.spec.protected)', message: 'It is protected.' },
      { rule: '!has(self.spec.replicas) || !has(self.spec.auto)', message: 'Choose one.' },
    ]
    const Store = defineKind({
      group: 'update.setpoint.test',
      version: 'v1',
      kind: 'Store',
      spec: z.object(fields),
      rules,
    })
    await using t = await keeping(Store)
    await t.want({ spec: { engine: 'a', replicas: 3 } })
    expect((await t.want({ spec: { engine: 'a', auto: true } })).spec).toEqual({ engine: 'a', auto: true })
    await t.patch(Store, 'w', { spec: { protected: true } })
    expect((await t.stall({ spec: { engine: 'b', auto: true } })).message).toContain('It is protected.')
    expect((await t.get(Store, 'w')).spec).toMatchObject({ engine: 'a', protected: true })
  })
})

test('an object in a custom child can be emptied, status can hold null, and a condition can be unknown', async () => {
  const about = { group: 'update.setpoint.test', version: 'v1' }
  const heal = z.object({ heal: z.boolean().optional() })
  const Sync = defineKind({ ...about, kind: 'Sync', spec: z.object({ automated: heal }) })
  const status = z.object({ leader: z.string().nullable(), backup: z.object({ error: z.string().nullable() }) })
  const App = defineKind({ ...about, kind: 'App', spec: heal, status })
  const controller = defineController(App, {
    owns: [Sync],
    async reconcile({ spec }, { apply, setStatus }) {
      await apply(Sync, 'a', { spec: { automated: spec } })
      const conditions = { Synced: { status: 'Unknown', reason: 'Unreachable' } }
      await setStatus({ leader: spec.heal ? 'a' : null, backup: { error: null } }, { conditions })
    },
  })
  await using t = await testOperator(defineOperator({ name: 'apps', controllers: [controller] }))
  await t.apply(App, 'a', { spec: { heal: true } })
  await t.ready(App, 'a')
  await t.patch(App, 'a', { spec: { heal: null } })
  await t.ready(App, 'a')
  expect((await t.get(Sync, 'a')).spec).toEqual({ automated: {} })
  const app = await t.get(App, 'a')
  expect([app.status.leader, app.status.backup, conditionsOf(app).Synced.status]).toEqual([
    null,
    { error: null },
    'Unknown',
  ])
  await expectQuiet(t)
})
