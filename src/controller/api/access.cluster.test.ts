import { describe, expect, test } from 'vitest'
import { defineController, defineOperator, reading, watching } from '../../index.ts'
import { ConfigMap, Deployment, Pod, PodDisruptionBudget, Role, Secret, ServiceAccount } from '../../kinds/index.ts'
import { planOperator } from '../../plan/plan.ts'
import { eventually, testCluster, testOperator } from '../../testing/index.ts'
import { podTemplate, runWidgets, Widget, workload } from '../fixtures/widget.ts'

const cluster = await testCluster()
const echoed = (t, echo) => t.waitFor(Widget, 'w', ({ status }) => status?.echo === echo)
const outcome = (call) =>
  call.then(
    () => 'done',
    ({ code, message }) => code ?? message,
  )
const secret = (namespace, name) => cluster.client.apply(Secret, { metadata: { namespace, name } })

/** Runs `work` in one reconcile, with the operator's own rights, and gives its result. */
async function once(declaration, prepare, work) {
  const runs: Promise<unknown>[] = []
  const t = await runWidgets({
    ...declaration,
    async reconcile(_, context) {
      await (runs[0] ??= work(context))
    },
  })
  await prepare(t)
  await t.apply(Widget, 'w', {})
  await eventually(() => runs.length > 0)
  return Object.assign(t, { result: await runs[0] })
}

describe.concurrent("a handler's store", () => {
  const evicts = { kind: Pod, verbs: ['create'], subresources: ['eviction'] }
  const scales = { kind: Deployment, verbs: ['update', 'patch'], subresources: ['scale'] }

  test('evicts within disruption budgets, reports it, and may not create pods', async () => {
    await using t = await once(
      { writes: [evicts] },
      async (t) => {
        await t.apply(Pod, 'free', { spec: podTemplate().spec })
        await t.apply(Pod, 'kept', podTemplate())
        await t.ready(Pod, 'kept')
        await t.apply(PodDisruptionBudget, 'b', { spec: { minAvailable: 1, selector: { matchLabels: { app: 'w' } } } })
        await t.waitFor(PodDisruptionBudget, 'b', ({ status }) => status?.currentHealthy === 1)
      },
      async ({ store }) => {
        const eviction = store(Pod).subresource('eviction')
        return [
          await outcome(eviction.create('free', { deleteOptions: { preconditions: { uid: 'another' } } })),
          await outcome(eviction.create('free')),
          await outcome(eviction.create('kept')),
          await outcome(store(Pod).add({ metadata: { name: 'new' }, spec: podTemplate().spec })),
        ]
      },
    )
    expect(t.result).toEqual([409, 'done', 429, 403])
    await eventually(async () => !(await t.find(Pod, 'free')))
    await eventually(() => t.reconciles.length > 0)
    expect(t.reconciles[0].writes.filter(({ kind, error }) => kind === Pod && !error)).toMatchObject([
      { verb: 'create', subresource: 'eviction', name: 'free' },
    ])
  })

  test('with read: false it writes, and may not read', async () => {
    await using t = await once(
      { writes: [{ kind: Secret, verbs: ['create', 'patch', 'delete'], read: false }] },
      () => {},
      async ({ store }) => [
        await outcome(store(Secret).add({ metadata: { name: 's' } })),
        await outcome(store(Secret).patch('s', { stringData: { a: 'b' } })),
        await outcome(store(Secret).apply({ metadata: { name: 's' } }, { fieldManager: 'm' })),
        await outcome(store(Secret).get('s')),
        await outcome(store(Secret).list()),
        await outcome(store(Secret).delete('s')),
      ],
    )
    expect(t.result).toEqual(['done', 'done', 'done', 403, 403, 'done'])
  })

  test('scales in every way, and may not change the rest', async () => {
    await using t = await once(
      { writes: [scales] },
      (t) => t.apply(Deployment, 'd', workload()),
      async ({ store }) => {
        const scale = store(Deployment).subresource('scale')
        const replies = [
          await scale.patch('d', { spec: { replicas: 1 } }),
          await scale.update('d', ({ spec }) => void (spec.replicas += 1)),
          await scale.apply('d', { spec: { replicas: 3 } }, { fieldManager: 'scaler', force: true }),
          await scale.get('d'),
        ]
        return [...replies.map(({ spec }) => spec.replicas), await outcome(store(Deployment).patch('d', {}))]
      },
    )
    expect(t.result).toEqual([1, 2, 3, 3, 403])
  })

  test('reaches any other declared subresource, on the declared names only', async () => {
    await using t = await once(
      {
        writes: [
          { kind: ServiceAccount, verbs: ['create'], subresources: ['token'], names: ['default'] },
          { kind: Pod, verbs: ['update'], subresources: ['ephemeralcontainers'] },
        ],
      },
      (t) => t.apply(Pod, 'p', podTemplate()),
      async ({ store }) => {
        const tokens = store(ServiceAccount).subresource('token')
        const { status } = await tokens.create('default', { spec: { expirationSeconds: 600 } })
        const { spec } = await store(Pod)
          .subresource('ephemeralcontainers')
          .update('p', (pod) => void (pod.spec.ephemeralContainers = [{ name: 'debug', image: 'debug' }]))
        const other = await outcome(tokens.create('widgets-controller-manager'))
        return [status.token.split('.').length, spec.ephemeralContainers[0].name, other]
      },
    )
    expect(t.result).toEqual([3, 'debug', 403])
  })

  test('sends every type of patch, and applies as the given manager', async () => {
    await using t = await once(
      { writes: [{ kind: Deployment, verbs: ['patch'] }] },
      (t) => t.apply(Deployment, 'd', workload()),
      async ({ store }) => {
        const deployments = store(Deployment)
        const label = (labels, options) => deployments.apply({ metadata: { name: 'd', labels } }, options)
        const side = { spec: { template: { spec: { containers: [{ name: 'side', image: 'side' }] } } } }
        await deployments.patch('d', side, { type: 'strategic' })
        await deployments.patch('d', [{ op: 'add', path: '/spec/minReadySeconds', value: 7 }])
        await label({ dropped: '1' }, { fieldManager: 'one' })
        await label({ b: '2' }, { fieldManager: 'two' })
        await label({ a: '1' }, { fieldManager: 'one' })
        return [await outcome(label({ a: '2' }, { fieldManager: 'three' })), await outcome(label({}))]
      },
    )
    expect(t.result).toEqual([409, expect.stringContaining('give a fieldManager')])
    const { metadata, spec } = await t.get(Deployment, 'd')
    expect(metadata.labels).toEqual({ a: '1', b: '2' })
    expect([spec.minReadySeconds, spec.template.spec.containers.map(({ name }) => name)]).toEqual([7, ['side', 'main']])
  })

  test('sends nothing once its reconcile has ended', async () => {
    await using t = await once(
      { writes: [evicts] },
      () => {},
      async ({ store }) => store(Pod).subresource('eviction'),
    )
    await t.settled()
    await expect(t.result.create('p')).rejects.toThrow()
    expect(t.proxy.requests.filter(({ resource }) => resource === 'pods')).toEqual([])
  })

  test('changes nothing under plan, which shows the eviction and the scaling', async () => {
    const reconcile = async (_, { store }) => {
      await store(Pod).subresource('eviction').create('p')
      await store(Deployment)
        .subresource('scale')
        .patch('d', { spec: { replicas: 2 } })
    }
    await using t = await runWidgets({ writes: [evicts, scales], reconcile }, { start: false })
    await t.apply(Pod, 'p', { spec: podTemplate().spec })
    await t.apply(Deployment, 'd', workload())
    await t.apply(Widget, 'w', {})
    const operator = defineOperator({ name: 'widgets', controllers: [t.controller] })
    const { changes } = await planOperator(operator, { kubeconfig: cluster.kubeconfig, namespaces: [t.namespace] })
    expect(changes.filter(({ kind }) => kind !== 'Widget')).toMatchObject([
      { action: 'delete', name: 'p', restartsPods: true },
      { action: 'update', name: 'd', before: { spec: { replicas: 0 } }, after: { spec: { replicas: 2 } } },
    ])
    expect((await t.get(Pod, 'p')).metadata.deletionTimestamp).toBeUndefined()
    expect((await t.get(Deployment, 'd')).spec.replicas).toBe(0)
  })
})

describe.concurrent('narrow rights', () => {
  test("a watch follows its own namespace outside the operator's, and has rights only there", async () => {
    const vault = `vault-${await cluster.namespace()}`
    await using t = await runWidgets({
      watches: [watching(Secret, { namespaces: [vault] })],
      reconcile: async (_, { list, setStatus }) =>
        setStatus({ echo: `has ${(await list(Secret)).map(({ metadata }) => metadata.name).join()}` }),
    })
    await t.apply(Widget, 'w', {})
    await echoed(t, 'has ')
    await secret(vault, 'token')
    await echoed(t, 'has token')
    for (const namespace of [t.namespace, undefined])
      expect(await outcome(t.operator.client.list(Secret, { namespace }))).toBe(403)
    await t.close()
    expect(await cluster.client.list(Role, { namespace: vault })).toEqual([])
  })

  test('a watch of one name follows it with rights to that name alone', async () => {
    await using t = await runWidgets({
      watches: [watching(Secret, { fields: 'metadata.name=token' })],
      reconcile: async (_, { get, setStatus }) => setStatus({ echo: (await get(Secret, 'token')) ? 'here' : 'absent' }),
    })
    await t.apply(Widget, 'w', {})
    await echoed(t, 'absent')
    await secret(t.namespace, 'token')
    await echoed(t, 'here')
    await t.settled()
    expect(await outcome(t.operator.client.get(Secret, { namespace: t.namespace, name: 'other' }))).toBe(403)
  })

  test('reads can be get-only, by name, or in other namespaces', async () => {
    const other = await cluster.namespace()
    await using t = await once(
      {
        reads: [
          reading(ConfigMap, { verbs: ['get'] }),
          reading(Secret, { names: ['mine'] }),
          reading(Secret, { namespaces: [other] }),
        ],
      },
      (t) => Promise.all([secret(t.namespace, 'mine'), secret(other, 'far')]),
      async ({ get, list, store }) => [
        await outcome(get(ConfigMap, 'any')),
        await outcome(store(ConfigMap).list()),
        await outcome(list(ConfigMap)),
        (await get(Secret, 'mine')).metadata.name,
        await outcome(get(Secret, 'theirs')),
        (await list(Secret)).map(({ metadata }) => metadata.name),
      ],
    )
    expect(t.result).toEqual(['done', 403, expect.stringContaining('may only get them'), 'mine', 403, ['far']])
  })

  test("a controller works only where its filter and the install's namespaces meet, and says if that is nowhere", async () => {
    const [both, filtered] = await Promise.all([cluster.namespace(), cluster.namespace()])
    const controllers = [
      defineController(Widget, {
        namespaces: [both, filtered],
        owns: [ConfigMap],
        async reconcile(_, { apply }) {
          await apply(ConfigMap, 'c', {})
        },
        finalize() {},
      }),
      defineController(Widget, { name: 'idle', namespaces: [filtered], reconcile() {} }),
    ]
    await using t = await testOperator(defineOperator({ name: 'widgets', controllers }), { watchNamespaces: [both] })
    const keys = [both, filtered, t.namespace].map((namespace) => ({ namespace, name: 'w' }))
    for (const key of keys) await t.apply(Widget, key, {})
    await t.ready(Widget, keys[0])
    await t.delete(Widget, keys[0])
    await eventually(async () => !(await t.find(Widget, keys[0])))
    await t.settled()
    expect(new Set(t.reconciles.map(({ object }) => object.namespace))).toEqual(new Set([both]))
    expect(t.proxy.requests.filter(({ code }) => code === 403)).toEqual([])
    for (const key of keys.slice(1)) expect(await outcome(t.operator.client.get(Widget, key))).toBe(403)
    expect(JSON.stringify(t.logs)).toContain(`in ${filtered} are reconciled, because this install is limited to`)
  })

  test('an operator that would have nothing to work on does not start', async () => {
    await expect(runWidgets({ namespaces: ['elsewhere'], reconcile() {} })).rejects.toThrow('limited to elsewhere')
  })

  test('a query with an undefined label fails, in the cache and on the server', async () => {
    const labels = { app: undefined }
    await using t = await once(
      { watches: [ConfigMap], reads: [Secret] },
      () => {},
      ({ list, store }) =>
        Promise.all(
          [list(ConfigMap, { labels }), list(Secret, { labels }), store(Secret).list({ labels })].map(outcome),
        ),
    )
    expect(t.result).toEqual(Array(3).fill(expect.stringContaining('the value of "app" is undefined')))
  })
})
