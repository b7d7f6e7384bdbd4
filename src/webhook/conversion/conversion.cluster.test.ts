import { expect, test } from 'vitest'
import { connect } from '../../client/connect.ts'
import { defineController } from '../../controller/api/define-controller.ts'
import { defineOperator } from '../../index.ts'
import { Namespace } from '../../kinds/core.ts'
import { CustomResourceDefinition } from '../../kinds/extension.ts'
import { resourceName } from '../../resource/kind.ts'
import { crdOf } from '../../schema/crd.ts'
import { eventually } from '../../testing/eventually.ts'
import { BY_URL, install, unique } from '../fixtures/installation.ts'
import { sites } from '../fixtures/sites.ts'
import { defineValidator, deny, migrateStoredObjects } from '../index.ts'

/** What an earlier release left: a CRD with only the old version, and objects stored in it. */
async function storeOld(Alpha, addresses) {
  const admin = await connect({ kubeconfig: process.env.SETPOINT_TEST_KUBECONFIG })
  const namespace = unique('old')
  await admin.create(Namespace, { metadata: { name: namespace } })
  await admin.apply(CustomResourceDefinition, crdOf([Alpha]), { fieldManager: 'installer' })
  const objects = []
  for (const [i, address] of addresses.entries())
    objects.push(
      await eventually(() => admin.create(Alpha, { metadata: { name: `s${i}`, namespace }, spec: { address } })),
    )
  await admin.close()
  return objects
}

test.each([
  ['by Service', {}],
  ['by URL', BY_URL],
])('converts along a chain %s, and loses nothing', async (_, route) => {
  const { Alpha, Site, conversions } = sites(`${unique('chain')}.test`)
  const noPortZero = defineValidator(Site, { validate: ({ spec }) => (spec.port === 0 ? deny('Port 0.') : undefined) })
  const { admin, namespace, start } = await install([...conversions, noPortZero])
  await start(route)
  const metadata = { name: 'a', namespace, labels: { team: 'x' } }
  await admin.create(Site, { metadata, spec: { host: 'h', port: 1, replicas: 3 } })
  const operatorStates = { sites: { lastEvaluation: '1', state: 'success' } }
  await admin.patch(Site, metadata, { status: { link: 'l', operatorStates } }, { subresource: 'status' })

  const [old] = await admin.list(Alpha, { namespace })
  expect(old).toMatchObject({ metadata, spec: { address: 'h:1' }, status: { url: 'l', operatorStates } })
  await admin.update(Alpha, { ...old, spec: { address: 'h:2' } })
  const site = await admin.get(Site, metadata)
  expect(site).toMatchObject({ spec: { host: 'h', port: 2, replicas: 3 }, status: { link: 'l', operatorStates } })
  expect(site.metadata.annotations).toBeUndefined()

  const other = { name: 'b', namespace }
  await expect(admin.create(Alpha, { metadata: other, spec: { address: 'h:0' } })).rejects.toThrow('Port 0.')
  await expect(admin.create(Alpha, { metadata: other, spec: { address: 'h' } })).rejects.toThrow(
    `Cannot convert Site "${namespace}/b" from ${Alpha.apiVersion} to ${Site.apiVersion}: the address has no port`,
  )

  // Managers in several versions make the server convert parts of objects.
  await admin.apply(Alpha, { metadata: other, spec: { address: 'h:1' } }, { fieldManager: 'user' })
  await admin.patch(Site, other, { metadata: { finalizers: ['example.com/a'] } })
  await admin.apply(Alpha, { metadata: other, spec: { address: 'h:2' } }, { fieldManager: 'user' })
  await admin.apply(Site, { metadata: other, spec: { host: 'h', port: 3 } }, { fieldManager: 'user' })
  await admin.patch(Site, other, { metadata: { finalizers: null } })
  expect((await admin.get(Alpha, other)).spec).toEqual({ address: 'h:3' })
})

test('fault 39: starts cold with old-version objects stored and no CA yet, and becomes ready unaided', async () => {
  const { Alpha, Site, conversions } = sites(`${unique('cold')}.test`)
  const [{ metadata }] = await storeOld(Alpha, ['h:1'])
  const { admin, operator: name, home, kubeconfig, replicas } = await install(conversions, { owned: [Site] })
  const controller = defineController(Site, { reconcile: ({ spec }, { setStatus }) => setStatus({ link: spec.host }) })
  const operator = await defineOperator({ name, controllers: [controller], webhooks: conversions }).start({
    kubeconfig,
    operatorNamespace: home,
    webhookBindAddress: '127.0.0.1:0',
    healthProbeBindAddress: '127.0.0.1:0',
    logLevel: 'silent',
  })
  // The balancer sends to a pod only once its readiness probe passes.
  let isProbed = false
  replicas.push({
    url: operator.urls.webhooks,
    problems: () => (isProbed ? [] : ['unready']),
    stop: () => operator.stop(),
  })
  await eventually(async () => (await fetch(new URL('/readyz/conversion', operator.urls.health))).ok)
  expect((await fetch(new URL('/readyz', operator.urls.health))).status).toBe(503)
  isProbed = true

  await operator.ready()
  await expect.poll(async () => (await admin.get(Alpha, metadata)).status?.url).toBe('h')
})

test('migrates stored objects and trims storedVersions, so that the old versions can go', async () => {
  const { Alpha, Site, conversions } = sites(`${unique('migrate')}.test`)
  const old = await storeOld(Alpha, ['a:1', 'b:2', 'c:3', 'd:4', 'e:5'])
  const { admin, start } = await install(conversions)
  const replica = await start()
  const crd = { name: resourceName(Site) }
  const dropOld = () =>
    admin.patch(CustomResourceDefinition, crd, { spec: { conversion: null, versions: crdOf([Site]).spec.versions } })
  await expect(dropOld()).rejects.toThrow('storedVersions')
  await expect(migrateStoredObjects(admin, Alpha)).rejects.toThrow('the cluster stores it as v1')

  const refusing = admin.intercept({
    call: (call, next) => next(call.name === 's3' ? { ...call, body: { spec: { port: 'x' } } } : call),
  })
  await eventually(() => admin.list(Site))
  await expect(migrateStoredObjects(refusing, Site, { dependents: [] })).rejects.toThrow(
    /Cannot migrate 1 of 5.*\n.*\/s3: /,
  )
  await expect(dropOld()).rejects.toThrow('storedVersions')

  expect(await migrateStoredObjects(admin, Site, { dependents: [] })).toEqual({ objects: 5, retired: ['v1alpha1'] })
  await dropOld()
  await replica.stop()
  const migrated = await eventually(() => admin.list(Site))
  expect(migrated.map(({ spec }) => `${spec.host}:${spec.port}`)).toEqual(old.map(({ spec }) => spec.address))
  expect(migrated.map(({ metadata }) => metadata.generation)).toEqual([1, 1, 1, 1, 1])
})
