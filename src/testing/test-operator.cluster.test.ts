import { describe, test } from 'vitest'
import { z } from 'zod'
import { defineController, defineKind, defineOperator, defineValidator, deny, isReady } from '../index.ts'
import { ClusterRole, ConfigMap, Deployment, Namespace, Node, Pod, Secret } from '../kinds/index.ts'
import { ValidatingWebhookConfiguration } from '../kinds/index.ts'
import { workload } from './fixtures/workloads.ts'
import { eventually, testCluster, testOperator } from './index.ts'

const group = { group: 'kit.example.com', version: 'v1' }
const Site = defineKind({ ...group, kind: 'Site', spec: z.object({ image: z.string() }) })
const Tenant = defineKind({ ...group, kind: 'Tenant', scope: 'Cluster', spec: z.object({ size: z.int() }) })

const sites = defineController(Site, {
  owns: [Deployment, Secret],
  async reconcile({ metadata: { name }, spec: { image } }, { apply, ensure, setStatus, event, log }) {
    await ensure(Secret, name, () => ({ stringData: { token: 'swordfish-42' } }))
    const deployment = await apply(Deployment, name, { spec: workload(name, { image }).spec })
    event('Normal', 'Deployed', `Runs ${image}.`)
    log.info({ image }, 'Deployed.')
    await setStatus({}, { ready: isReady(deployment) })
  },
  finalize() {},
})
const tenants = defineController(Tenant, {
  owns: [ClusterRole],
  async reconcile({ metadata }, { apply }) {
    await apply(ClusterRole, metadata.name, { rules: [] })
  },
})
const operator = defineOperator({ name: 'kit', controllers: [sites] })
const web = { spec: { image: 'web:1' } }

describe.concurrent('the test kit', () => {
  test('settles only when a chain of operator, workloads and garbage collector has run out', async ({ expect }) => {
    await using t = await testOperator(operator)
    for (const image of ['web:1', 'web:2', 'web:3']) {
      await t.apply(Site, 'a', { spec: { image } })
      await t.settled()
      expect(isReady(await t.get(Site, 'a'))).toBe(true)
      expect(await t.list(Pod)).toMatchObject([{ spec: { containers: [{ image }] } }])
    }
    await t.delete(Site, 'a')
    await t.settled({ timeout: '90s' })
    expect([...(await t.list(Site)), ...(await t.list(Secret)), ...(await t.list(Pod))]).toEqual([])
  })

  test('settles behind slow watches and after a failed write', async ({ expect }) => {
    await using t = await testOperator(operator)
    t.proxy.delayWatches(100)
    t.proxy.answer({ verb: 'apply', resource: 'deployments' }, { code: 409 })
    await t.apply(Site, 'a', web)
    await t.settled()
    expect(isReady(await t.get(Site, 'a'))).toBe(true)
  })

  test('does not settle while a watch is held, and says so', async ({ expect }) => {
    await using t = await testOperator(operator)
    const held = t.proxy.holdWatches({ resource: 'sites' })
    await t.apply(Site, 'a', web)
    await expect(t.settled({ timeout: '1s' })).rejects.toThrow(/to settle: its watches have not caught up/)
    held.end()
    await t.ready(Site, 'a')
  })

  test('records writes, reconciles, logs, Events and metrics, and restarts quietly', async ({ expect }) => {
    await using t = await testOperator(operator)
    await t.applyFiles(new URL('fixtures/site.yaml', import.meta.url))
    await t.settled()
    expect(new Set(t.writes.map(({ resource }) => resource))).toEqual(new Set(['sites', 'secrets', 'deployments']))
    expect(t.reconciles.at(-1)).toMatchObject({ object: { name: 'sample', namespace: t.namespace }, result: 'success' })
    expect(t.logs).toContainEqual(expect.objectContaining({ level: 'info', message: 'Deployed.', image: 'web:1' }))
    expect(await t.events(Site, 'sample')).toMatchObject([{ reason: 'Deployed' }])
    expect(await t.metric('controller_runtime_reconcile_total', { controller: 'site' })).toBe(t.reconciles.length)
    expect(await t.metrics()).toContain('# TYPE workqueue_depth gauge')
    await expect(t.metric('workqueue_depth', { name: 'other' })).rejects.toThrow(/It has: .*"site"/)

    t.clear()
    await t.restart()
    await t.settled()
    expect(t.reconciles).toHaveLength(1)
    expect(t.writes).toEqual([])
  })

  test('a time-out shows the object, its Events and the last reconciles, and no Secret value', async ({ expect }) => {
    await using t = await testOperator(operator)
    await t.node.holdUnready('a')
    await t.apply(Site, 'a', web)
    await t.settled()
    const { message, stack } = await t.ready(Site, 'a', { timeout: 300 }).catch((error) => error)
    expect(message).toMatch(/^Timed out after 0.3 s waiting for Site test-\w+\/a to be ready/)
    expect(message).toMatch(/Object:.*image: web:1.*Events:.*Normal Deployed.*Last reconciles:.*apply Deployment a/s)
    expect(stack).toContain('test-operator.cluster.test.ts')

    const secret = await t.gone(Secret, 'a', { timeout: 300 }).catch((error) => error.message)
    expect(secret).toContain('token: (masked')
    expect(secret).not.toMatch(new RegExp(`swordfish|${btoa('swordfish-42')}`))
    await expect(t.waitFor(Site, 'a', ({ spec }) => spec.absent, { timeout: 300 })).rejects.toThrow(/to satisfy/)
  })

  test('the operator has its generated permissions, and only where it watches', async ({ expect }) => {
    const other = await (await testCluster()).namespace()
    await using t = await testOperator(operator, { watchNamespaces: [other] })
    const { client } = t.operator
    await expect(client.list(ConfigMap, { namespace: t.namespace })).rejects.toMatchObject({ code: 403 })
    await expect(client.list(Secret, { namespace: 'default' })).rejects.toMatchObject({ code: 403 })
    await t.apply(Site, { name: 'a', namespace: other }, web)
    await t.ready(Site, { name: 'a', namespace: other })
  })

  test('can wait to start, and says when the operator is not running', async ({ expect }) => {
    await using t = await testOperator(operator, { start: false })
    await t.apply(Site, 'a', web)
    await t.settled()
    expect(await t.find(Deployment, 'a')).toBeUndefined()
    await expect(t.metrics()).rejects.toThrow(/not running/)
    await t.start({ leaderElect: true })
    await expect(t.start()).rejects.toThrow(/already running/)
    await t.ready(Site, 'a')
  })

  test.for([{ leaderElect: true }, { shards: 3 }])(
    'is not settled before it has its Leases: %o',
    async (options, { expect }) => {
      await using t = await testOperator(operator, { start: false })
      await t.apply(Site, 'a', web)
      // Keeps it in the catch-up that follows winning a Lease.
      const hasWon = () => t.proxy.writes.some(({ resource }) => resource === 'leases')
      const held = t.proxy.holdResponse(({ verb, resource }) => verb === 'list' && resource === 'sites' && hasWon())
      await t.start(options)
      await held.reached
      expect(t.operator.idle).toBe(false)
      held.end()
      await t.settled()
      expect(await t.find(Deployment, 'a')).toBeDefined()
    },
  )

  test('webhooks and cluster-scoped objects of tests side by side stay apart', async ({ expect }) => {
    const webhooks = [
      defineValidator(Site, { validate: ({ spec }) => (spec.image === 'bad' ? deny('No.') : undefined) }),
      defineValidator(Tenant, { validate: ({ spec }) => (spec.size > 9 ? deny('Too big.') : undefined) }),
    ]
    const strict = defineOperator({ name: 'kit', controllers: [sites, tenants], webhooks })
    await using one = await testOperator(strict)
    await using two = await testOperator(defineOperator({ name: 'kit', controllers: [sites, tenants] }))
    await expect(one.apply(Site, 'a', { spec: { image: 'bad' } })).rejects.toThrow('No.')
    await expect(one.apply(Tenant, one.namespace, { spec: { size: 10 } })).rejects.toThrow('Too big.')
    await two.apply(Site, 'a', { spec: { image: 'bad' } })
    await two.apply(Tenant, two.namespace, { spec: { size: 10 } })
    await Promise.all([one.settled(), two.settled()])
    expect([...one.reconciles, ...one.writes]).toEqual([])

    two.clear()
    two.operator.trigger(tenants, { name: two.namespace })
    await two.settled()
    expect(two.reconciles).toMatchObject([{ triggers: [{ cause: 'external' }] }])
  })

  test('closing removes what the test made, finalizers or not, and nothing else', async ({ expect }) => {
    const webhooks = [defineValidator(Site, { validate() {} })]
    const t = await testOperator(defineOperator({ name: 'kit-close', controllers: [sites, tenants], webhooks }))
    const { client } = t.cluster
    const { namespace } = t
    await t.apply(Site, 'a', web)
    await t.apply(Tenant, namespace, { spec: { size: 1 } })
    await t.apply(Node, 'simulated', {})
    await t.settled()
    await Promise.all([t.close(), t.close()])

    const clusterScoped = await Promise.all([ClusterRole, Tenant].map((kind) => client.list(kind)))
    expect(clusterScoped.flat().filter(({ metadata }) => metadata.name === namespace)).toEqual([])
    expect(JSON.stringify(await client.list(ValidatingWebhookConfiguration))).not.toContain(namespace)
    expect(await client.list(Site, { namespace })).toEqual([])
    expect(await client.find(Node, { name: 'simulated' })).toBeDefined()
    await eventually(async () => (await client.find(Namespace, { name: namespace }))?.status.phase !== 'Active')
  })
})
