/** A version's whole life, with objects stored: add it, store in it, migrate, and retire the old one. */
import { once } from 'node:events'
import { connect as dial, createServer } from 'node:net'
import { pipeline } from 'node:stream'
import { expect, test } from 'vitest'
import { z } from 'zod'
import { succeed, tempFolder, unique } from '../../cli/fixtures/command.ts'
import { reservePort } from '../../cluster/port.ts'
import { untilAuthorized } from '../../cluster/service-account.ts'
import {
  defineController,
  defineConversion,
  defineKind,
  defineOperator,
  isReady,
  listMap,
  migrateStoredObjects,
} from '../../index.ts'
import { ConfigMap, CustomResourceDefinition, Deployment, Service } from '../../kinds/index.ts'
import { crdsOf } from '../../manifests/crds.ts'
import { installObjects } from '../../manifests/install.ts'
import { renderInstall } from '../../manifests/render.ts'
import { resourceName } from '../../resource/kind.ts'
import { eventually, testCluster, testOperator } from '../../testing/index.ts'

const cluster = await testCluster()
const { client, kubectl } = cluster
const soon = (check) => eventually(check, { timeout: '60s' })
const port = z.object({ name: z.string(), number: z.int() })

/** The releases of one operator. v1 renames two fields, keys a list, and has a status field that v1alpha1 lacks. */
function releases(name) {
  const names = { group: `${name}.example.com`, kind: 'Site' }
  const oldWith = (storage) =>
    defineKind({
      ...names,
      version: 'v1alpha1',
      storage,
      spec: z.object({ domain: z.string(), note: z.string().optional(), ports: z.array(port).optional() }),
    })
  const Old = oldWith(undefined)
  const Site = defineKind({
    ...names,
    version: 'v1',
    spec: z.object({
      host: z.string(),
      remark: z.string().optional(),
      ports: listMap(z.array(port), 'name').optional(),
    }),
    status: z.object({ url: z.string() }),
  })
  const conversion = (lower) =>
    defineConversion(lower, Site, {
      up: ({ spec: { domain, note, ports } }) => ({ spec: { host: domain, remark: note, ports } }),
      down: ({ spec: { host, remark, ports } }) => ({ spec: { domain: host, note: remark, ports } }),
    })
  const release = (kind, ...webhooks) => {
    const controller = defineController(kind, {
      owns: [ConfigMap],
      async reconcile({ metadata, spec }, { ensure, setStatus }) {
        await ensure(ConfigMap, metadata.name, () => ({}))
        if (spec.host) await setStatus({ url: spec.host })
      },
    })
    return defineOperator({ name, controllers: [controller], webhooks })
  }
  return {
    Old,
    Site,
    first: release(Old),
    added: release(Old, conversion(oldWith(true))),
    stored: release(Site, conversion(Old)),
    last: release(Site),
  }
}

const METHODS = {
  'client-side apply': (folder) => kubectl(['apply', '-k', folder]),
  'server-side apply': (folder) => kubectl(['apply', '--server-side', '-k', folder]),
  Helm: (folder, home) =>
    succeed('helm', [
      'upgrade',
      '--install',
      'sites',
      `${folder}/chart`,
      '-n',
      home,
      '--kubeconfig',
      cluster.kubeconfig,
    ]),
}

const crdOf = (kind) => client.get(CustomResourceDefinition, { name: resourceName(kind) })
const managers = ({ metadata }) => metadata.managedFields.map(({ manager }) => manager)
const versionsIn = (entries) => [...new Set(entries.map(({ apiVersion }) => apiVersion))]

/** Or a failed test would leave a CRD that holds up the garbage collector. */
async function removeCrd(kind) {
  await client.patch(CustomResourceDefinition, { name: resourceName(kind) }, { spec: { conversion: null } })
  await client.delete(CustomResourceDefinition, { name: resourceName(kind) })
}

test.concurrent.for(Object.keys(METHODS))('by %s', { timeout: 240_000 }, async (method, { onTestFinished }) => {
  const name = unique('life')
  const { Old, Site, first, added, stored, last } = releases(name)
  const [home, namespace, servicePort] = await Promise.all([cluster.namespace(), cluster.namespace(), reservePort()])
  const account = { name: `${name}-controller-manager`, namespace: home }
  const options = { namespace: home, watchNamespaces: [namespace] }
  let running, service
  onTestFinished(async () => {
    await removeCrd(Site)
    await running?.stop()
    service?.close()
    servicePort.release()
  })

  async function install(operator) {
    const { files } = await renderInstall(operator, options, {})
    // Port 443 takes privileges.
    const texts = [...files].map(([path, text]) => [path, text.replaceAll('port: 443', `port: ${servicePort.port}`)])
    await METHODS[method](tempFolder(Object.fromEntries(texts)), home)
  }

  /** Stands in for the kubelet and the Service: calls reach the operator only once the Deployment's own probe passes. */
  async function rollOut(operator) {
    await install(operator)
    await untilAuthorized(client, installObjects(operator, options))
    service?.close()
    await running?.stop()
    running = await operator.start({
      kubeconfig: await cluster.kubeconfigFor(account),
      namespaces: [namespace],
      operatorNamespace: home,
      leaderElect: true,
      healthProbeBindAddress: '127.0.0.1:0',
      webhookBindAddress: '127.0.0.1:0',
      logLevel: 'silent',
    })
    const [{ readinessProbe }] = (await client.get(Deployment, account)).spec.template.spec.containers
    await soon(async () =>
      expect(await (await fetch(new URL(readinessProbe.httpGet.path, running.urls.health))).text()).toBe('ok'),
    )
    if (running.urls.webhooks) {
      const { spec } = await client.get(Service, { name: `${name}-conversion-service`, namespace: home })
      expect(spec.publishNotReadyAddresses).toBeUndefined()
      const target = Number(new URL(running.urls.webhooks).port)
      service = createServer((socket) => pipeline(socket, dial(target, '127.0.0.1'), socket, () => {}))
      await once(service.listen(servicePort.port, spec.clusterIP), 'listening')
    }
    await soon(() => expect(running.problems()).toEqual([]))
  }

  const [a, b] = ['a', 'b'].map((each) => ({ name: each, namespace }))
  const gitops = (kind, metadata, spec) => client.apply(kind, { metadata, spec }, { fieldManager: 'gitops' })
  const ports = [
    { name: 'http', number: 80 },
    { name: 'https', number: 443 },
  ]

  await rollOut(first)
  for (const key of [a, b]) await gitops(Old, key, { domain: 'old', note: 'n', ports })
  await soon(async () => (await client.list(Old, { namespace })).every(isReady))
  const { apiVersion, kind, metadata } = await client.get(Old, b)
  const notAChild = { name: 'by-hand', namespace }
  await client.create(ConfigMap, {
    metadata: { ...notAChild, ownerReferences: [{ apiVersion, kind, name: 'b', uid: metadata.uid }] },
  })

  await rollOut(added)
  expect((await soon(() => client.get(Site, a))).spec).toEqual({ host: 'old', remark: 'n', ports })
  expect((await crdOf(Site)).status.storedVersions).toEqual(['v1alpha1'])

  await rollOut(stored)
  await soon(async () => (await client.list(Site, { namespace })).every(({ status }) => status.url === 'old'))
  expect(managers(await client.get(Site, a))).toContain('gitops')
  expect((await gitops(Old, a, { domain: 'new' })).spec).toEqual({ domain: 'new' })
  await soon(async () => (await client.get(Site, a)).status.url === 'new')

  const { caBundle } = (await crdOf(Site)).spec.conversion.webhook.clientConfig
  await install(stored)
  const again = await crdOf(Site)
  expect(again.spec.conversion.webhook.clientConfig.caBundle).toBe(caBundle)
  expect(managers(again)).not.toContain(name)

  expect(await migrateStoredObjects(client, Site, { dependents: [ConfigMap] })).toEqual({
    objects: 2,
    retired: ['v1alpha1'],
  })
  await rollOut(last)
  expect((await crdOf(Site)).spec).toMatchObject({ conversion: { strategy: 'None' }, versions: [{ name: 'v1' }] })
  const site = await client.get(Site, b)
  expect(site).toMatchObject({ metadata: { generation: 1 }, spec: { host: 'old', remark: 'n', ports } })
  expect(versionsIn(site.metadata.managedFields)).toEqual([Site.apiVersion])
  const owners = (await client.list(ConfigMap, { namespace })).flatMap(({ metadata }) => metadata.ownerReferences ?? [])
  expect(owners.map(({ apiVersion }) => apiVersion)).toEqual(Array(3).fill(Site.apiVersion))
  // Its last apply was in the old version, and it still owns what it set there.
  const spec = { host: 'last', ports: ports.slice(1) }
  expect((await gitops(Site, b, spec)).spec).toEqual(spec)
  await soon(async () => (await client.get(Site, b)).status.url === 'last')
})

test.concurrent('in the test kit', { timeout: 240_000 }, async ({ onTestFinished }) => {
  const { Old, Site, first, stored, last } = releases(unique('kit'))
  onTestFinished(() => removeCrd(Site))
  await using old = await testOperator(first)
  const { namespace } = old
  await old.apply(Old, 'a', { spec: { domain: 'a', note: 'n' } })
  await old.ready(Old, 'a')
  await old.stop()
  await expect(testOperator(last, { namespace })).rejects.toThrow('Cannot drop v1alpha1')

  await using both = await testOperator(stored, { namespace })
  await soon(async () => (await both.get(Site, 'a')).status.url === 'a')
  await both.stop()

  // Another test's conversion webhook may be down for a moment, which fails the search for owner references.
  await using t = await eventually(() => testOperator(last, { namespace }), { timeout: '60s' })
  expect((await t.apply(Site, 'a', { spec: { host: 'b' } })).spec).toEqual({ host: 'b' })
  await t.ready(Site, 'a')
  expect((await t.get(ConfigMap, 'a')).metadata.ownerReferences).toMatchObject([{ apiVersion: Site.apiVersion }])

  // The next test may begin with the first release again.
  await t.close()
  await old.close()
  await using next = await testOperator(first)
  expect(await next.list(Old)).toEqual([])
})

test.concurrent('with the same schema and no webhook, beside a version that stays', async ({ onTestFinished }) => {
  const name = unique('same')
  const [Old, Site, Next] = ['v1beta1', 'v1', 'v2alpha1'].map((version) =>
    defineKind({
      group: `${name}.example.com`,
      version,
      kind: 'Site',
      spec: z.object({ n: z.int().describe(version) }),
    }),
  )
  onTestFinished(() => removeCrd(Site))
  await using old = await testOperator(defineOperator({ name, kinds: [Old] }))
  await old.apply(Old, 'a', { spec: { n: 1 } })
  await using t = await testOperator(defineOperator({ name, kinds: [Old, Site, Next] }), { namespace: old.namespace })
  expect((await crdOf(Site)).spec.conversion).toEqual({ strategy: 'None' })
  await soon(() => t.apply(Next, 'b', { spec: { n: 2 } }))

  const options = { keep: ['v2alpha1'], dependents: [] }
  const relapsing = client.intercept({
    async call(call, next) {
      const reply = await next(call)
      if (call.verb === 'patch' && call.name === 'a') await t.apply(Old, 'a', { spec: { n: 1 } })
      return reply
    },
  })
  await expect(migrateStoredObjects(relapsing, Site, options)).rejects.toThrow(
    '"setpoint-test" still writes an old version',
  )
  expect((await crdOf(Site)).status.storedVersions).toEqual(['v1beta1', 'v1'])

  expect(await migrateStoredObjects(client, Site, options)).toEqual({ objects: 2, retired: ['v1beta1'] })
  const left = (await t.list(Site)).map(({ metadata }) => versionsIn(metadata.managedFields))
  expect(left).toEqual([[Site.apiVersion], [Next.apiVersion]])
})

test.concurrent('migrating repairs objects whose old version was dropped too early', async ({ onTestFinished }) => {
  const group = `${unique('early')}.example.com`
  const [Old, Site] = ['v1beta1', 'v1'].map((version) =>
    defineKind({ group, version, kind: 'Site', spec: z.object({ n: z.int() }) }),
  )
  onTestFinished(() => removeCrd(Site))
  await cluster.installCrds(...crdsOf(defineOperator({ name: 'early', kinds: [Old, Site] })))
  const metadata = { name: 'a', namespace: await cluster.namespace() }
  await soon(() => client.apply(Old, { metadata, spec: { n: 1 } }))
  const { versions } = (await crdOf(Site)).spec
  await client.patch(
    CustomResourceDefinition,
    { name: resourceName(Site) },
    { spec: { versions: versions.slice(0, 1) } },
  )
  const apply = (dryRun) => client.apply(Site, { metadata, spec: { n: 2 } }, { dryRun })
  await soon(() => expect(apply(true)).rejects.toMatchObject({ code: 500 }))

  await migrateStoredObjects(client, Site, { dependents: [] })
  expect((await apply(false)).spec).toEqual({ n: 2 })
})
