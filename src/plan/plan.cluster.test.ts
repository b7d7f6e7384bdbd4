import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest'
import { z } from 'zod'
import { parseManifests } from '../documents/read.ts'
import { defineController, defineKind, defineOperator } from '../index.ts'
import { ConfigMap, Deployment, Event, Lease, Secret, Service } from '../kinds/index.ts'
import { testCluster, testOperator } from '../testing/index.ts'
import { startProxy } from '../testing/proxy/proxy.ts'
import { Site, sites } from './fixtures/sites.ts'
import { formatChange } from './format.ts'
import { planOperator } from './plan.ts'

const outline = ({ changes }) =>
  changes
    .map(({ action, kind, name, restartsPods }) => `${action} ${kind} ${name}${restartsPods ? ' (restarts)' : ''}`)
    .sort()
const diffOf = ({ changes }, kind) => formatChange(changes.find((change) => change.kind === kind))
const site = (name, spec) => JSON.stringify({ apiVersion: Site.apiVersion, kind: 'Site', metadata: { name }, spec })

describe('beside the running operator', () => {
  let t, proxy
  const plan = async (operator, { manifest, ...options } = {}) =>
    planOperator(operator, {
      kubeconfig: proxy.kubeconfig,
      namespaces: [t.namespace],
      manifests: manifest && (await parseManifests(manifest, 'new.yaml')),
      ...options,
    })

  beforeAll(async () => {
    t = await testOperator(sites(), { timeout: '100s', startOptions: { leaderElect: true } })
    proxy = await startProxy({ kubeconfig: t.cluster.kubeconfig })
    await t.cluster.kubectl(['apply', '-n', t.namespace, '-f', '-'], site('blog', { image: 'app:1', motd: 'hello' }))
    await t.apply(Site, 'shop', { spec: { image: 'app:1' } })
    await Promise.all([t.ready(Site, 'blog'), t.ready(Site, 'shop')])
    await t.settled()
  })
  afterAll(() => Promise.all([t.close(), proxy.close()]))

  test('the same version would change nothing, although it writes the time', async () => {
    const reconciles = []
    const result = await plan(sites({ onReconcile: (dryRun) => reconciles.push(dryRun) }))
    expect(result).toMatchObject({ objects: 2, changes: [], warnings: [], errors: [] })
    expect(reconciles).toEqual([true, true])
  })

  test('shows what a new version would create, change and delete, and changes nothing', async () => {
    const state = async () => {
      const objects = await Promise.all([Site, Secret, ConfigMap, Deployment, Service].map((kind) => t.list(kind)))
      const leases = (await t.list(Lease)).map(({ metadata, spec }) => [metadata.name, spec.holderIdentity])
      return [objects, leases, (await t.list(Event)).filter(({ involvedObject }) => involvedObject.kind === 'Site')]
    }
    const before = await state()
    const result = await plan(sites({ next: true }), { object: 'site/blog' })
    expect(outline(result)).toEqual([
      'create Service blog',
      'delete ConfigMap blog-notes',
      'update Deployment blog (restarts)',
    ])
    expect(await diffOf(result, 'Deployment')).toMatch(/^\+ +value: "?http:\/\/admin:\(masked\)@localhost:8080/m)
    expect(JSON.stringify(result)).not.toMatch(/hunter2|aHVudGVyM|setpoint.dev\/hash|resourceVersion/)
    expect(result.warnings).toEqual([expect.stringContaining("older than this version's: it lacks spec.port")])

    expect(await state()).toEqual(before)
    expect(proxy.requests.filter(({ dryRun }) => dryRun)).not.toEqual([])
    expect(proxy.writes).toEqual([])
    expect(proxy.requests.filter(({ resource }) => ['events', 'leases'].includes(resource))).toEqual([])
  })

  test('shows a change to an immutable field as a recreation, with only what differs', async () => {
    const result = await plan(sites({ selector: 'app' }), { object: 'Sites/shop' })
    expect(outline(result)).toEqual(['recreate Deployment shop (restarts)'])
    const changed = (await diffOf(result, 'Deployment')).match(/^[-+].*/gm).map((line) => line.replace(/ +/, ' '))
    expect(changed).toEqual(['- site: shop', '+ app: shop', '- site: shop', '+ app: shop'])
  })

  test('tries an object that does not exist', async () => {
    const result = await plan(sites(), { manifest: site('news', { image: 'app:2' }) })
    expect(outline(result)).toEqual([
      'create ConfigMap news-notes',
      'create Deployment news',
      'create Secret news',
      'create Site news',
    ])
    expect(await diffOf(result, 'Secret')).toMatch(/token: "?\(masked \w+\)/)
    expect(await t.find(Site, 'news')).toBeUndefined()
  })

  test('tries a manifest that drops a field which kubectl had applied', async () => {
    const result = await plan(sites(), { manifest: site('blog', { image: 'app:1' }) })
    expect(outline(result)).toEqual(['update ConfigMap blog-notes', 'update Site blog'])
    expect(await diffOf(result, 'ConfigMap')).toContain('-   motd: (masked)\n+   motd: none')
  })

  test('shows the restart that an edit to a Secret would cause', async () => {
    const manifest = '{apiVersion: v1, kind: Secret, metadata: {name: shop}, stringData: {token: hunter2-new}}'
    const result = await plan(sites(), { manifest })
    expect(outline(result)).toEqual(['update Deployment shop (restarts)', 'update Secret shop'])
    expect(JSON.stringify(result)).not.toMatch(/hunter2|aHVudGVyM/)
  })

  test('reports a handler that fails', async () => {
    const { errors } = await plan(sites(), { manifest: site('blog', { image: 'broken' }) })
    expect(errors).toEqual([`Site ${t.namespace}/blog failed, so its plan may be incomplete: No such image.`])
  })

  test.each([
    [{ object: 'blog' }, 'write site/<name>'],
    [{ object: 'site/none' }, /There is no Site ".*\/none"/],
    [{ manifest: site('blog', { image: 'app:1', port: 1 }) }, /new\.yaml.*port.*Apply install\/crds\.yml/s],
    [{ manifest: site('blog', { image: 1 }) }, /new\.yaml.*spec\.image/s],
    [{ manifest: '{apiVersion: v1, kind: Secret}' }, 'needs metadata.name'],
  ])('says what is wrong with %j', async (options, message) => {
    await expect(plan(sites(), options)).rejects.toThrow(message)
  })

  test('names the permission that the user lacks', async () => {
    const kubeconfig = await t.cluster.kubeconfigFor({ name: 'nobody', namespace: t.namespace })
    await expect(plan(sites(), { kubeconfig })).rejects.toThrow(/Cannot list .*forbidden/s)
  })
})

test('shows no copy of a Secret that the new version would remove, although that version never reads it', async () => {
  const version = (data) => {
    const controller = defineController(Site, {
      owns: [ConfigMap],
      async reconcile(_, { apply, prune }) {
        for (const [name, each] of Object.entries(data)) await apply(ConfigMap, name, { data: each })
        await prune()
      },
    })
    return defineOperator({ name: 'copies', controllers: [controller] })
  }
  const installed = version({
    kept: { copy: 'hunter2-old', file: 'level info\nlogin hunter2-old' },
    pruned: { copy: 'hunter2-old' },
  })
  await using t = await testOperator(installed)
  await t.apply(Site, 'blog', { spec: { image: 'app:1' } })
  await t.settled()
  const next = version({ kept: { file: 'level debug\nlogin none' } })
  const result = await planOperator(next, { kubeconfig: t.cluster.kubeconfig, namespaces: [t.namespace] })
  expect(
    result.changes.filter(({ kind }) => kind === 'ConfigMap').map(({ action, before }) => [action, before.data]),
  ).toEqual([
    ['update', { copy: '(masked)', file: 'level info\nlogin (masked)' }],
    ['delete', { copy: '(masked)' }],
  ])
  expect(JSON.stringify(result)).not.toContain('hunter2')
})

test("predicts the takeover of another operator's object", async () => {
  const t = await testOperator(sites(), { start: false, timeout: '100s' })
  onTestFinished(() => t.close())
  const { apiVersion, kind, metadata } = await t.apply(Site, 'old', { spec: { image: 'app:1' } })
  const labels = { site: 'old' }
  const containers = [{ name: 'old-pod', image: 'app:0', ports: [{ name: 'http', containerPort: 8080 }] }]
  const body = {
    metadata: {
      name: 'old',
      ownerReferences: [{ apiVersion, kind, name: 'old', uid: metadata.uid, controller: true }],
    },
    spec: {
      selector: { matchLabels: labels },
      template: { metadata: { labels, annotations: { era: 'go' } }, spec: { containers } },
    },
  }
  await t.client.create(Deployment, body, { fieldManager: 'manager' })
  await t.patch(Deployment, 'old', { metadata: { labels: { team: 'web' } } })
  await t.apply(Secret, 'old', { stringData: { token: 'hunter2' } })
  await t.settled()

  const { changes, errors } = await planOperator(sites(), {
    kubeconfig: t.cluster.kubeconfig,
    namespaces: [t.namespace],
  })
  expect(errors).toEqual([])
  const planned = changes.find((change) => change.kind === 'Deployment')
  expect(planned).toMatchObject({ action: 'update', restartsPods: true })
  await t.start()
  await t.settled()
  const real = await t.get(Deployment, 'old')
  expect(planned.after.spec).toEqual(real.spec)
  expect(planned.after.metadata.labels).toEqual(real.metadata.labels)
})

test('says that a CRD is not installed', async () => {
  const { kubeconfig } = await testCluster()
  const Absent = defineKind({ group: 'plan.example.com', version: 'v1', kind: 'Absent', spec: z.object({}) })
  const operator = defineOperator({ name: 'absent', controllers: [defineController(Absent, { reconcile() {} })] })
  await expect(planOperator(operator, { kubeconfig })).rejects.toThrow(
    'The cluster does not serve absents.plan.example.com v1, so "absent" was not planned. Apply install/crds.yml first.',
  )
})
