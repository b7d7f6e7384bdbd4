import { createHash } from 'node:crypto'
import { expect, onTestFinished, test } from 'vitest'
import { z } from 'zod'
import { defineController, defineKind, defineOperator } from '../../index.ts'
import { CustomResourceDefinition } from '../../kinds/extension.ts'
import { resourceName } from '../../resource/kind.ts'
import { crdOf } from '../../schema/crd.ts'
import { eventually, testCluster } from '../../testing/index.ts'
import { gateways } from '../fixtures/gateways.ts'
import { install, unique } from '../fixtures/installation.ts'
import { defineConversion, defineValidator, deny, migrateStoredObjects } from '../index.ts'

const port = (name, number, idle) => ({ name, number, protocol: 'TCP', idle })
const spec = {
  host: 'h',
  replicas: 3,
  mode: 'turbo',
  tls: { secret: 's', minVersion: '1.3' },
  ports: [port('http', 80, 5), port('https', 443, 6)],
  routes: [
    { path: '/a', to: 'x', weight: 1 },
    { path: '/b', to: 'x', weight: 2 },
  ],
  zones: ['z', 'a'],
  limits: { cpu: 1, memory: 2 },
}

test.each(['v1', 'v1alpha1'])('stored as %s, no write through another version loses a field', async (storage) => {
  const { Alpha, Beta, Gateway, conversions } = gateways(`${unique('lossless')}.test`, storage)
  const validator = defineValidator(Gateway, { validate: ({ spec }) => (spec.replicas === 7 ? deny('7.') : undefined) })
  const { admin, namespace, start } = await install([...conversions, validator])
  await start()
  const key = (name) => ({ name, namespace })
  const read = (name) => admin.get(Gateway, key(name))
  const status = { subresource: 'status' }
  const apply = (kind, name, spec, fieldManager, annotations) =>
    admin.apply(kind, { metadata: { ...key(name), annotations }, spec }, { fieldManager })

  // Updates, patches and status writes.
  await eventually(() => admin.create(Gateway, { metadata: key('a'), spec }))
  await admin.patch(Gateway, key('a'), { status: { id: 'i' } }, status)
  await admin.apply(Alpha, { metadata: key('a'), status: { url: 's' } }, { ...status, fieldManager: 'old' })
  await admin.update(Alpha, { ...(await admin.get(Alpha, key('a'))), status: { url: 't' } }, status)
  await admin.patch(Alpha, key('a'), { status: { url: 'u' } }, status)
  const view = await admin.get(Alpha, key('a'))
  await admin.update(Alpha, view)
  const same = await admin.update(Gateway, await read('a'))
  expect(same.metadata).toMatchObject({ generation: 1, resourceVersion: view.metadata.resourceVersion })
  expect([same.spec, same.status]).toEqual([spec, expect.objectContaining({ id: 'i', url: 'u' })])

  const listeners = [{ name: 'new', number: 1 }, port('https', 8443)]
  await admin.patch(Alpha, key('a'), { spec: { legacy: 'l', listeners, routes: view.spec.routes.toReversed() } })
  await admin.patch(Beta, key('a'), { spec: { note: 'n', mode: 'slow', secret: null } })
  await admin.patch(Gateway, key('a'), { spec: { host: 'g' } })
  const ports = [port('new', 1), port('https', 8443, 6)]
  const edited = { ...spec, host: 'g', mode: 'slow', tls: undefined, ports, routes: spec.routes.toReversed() }
  expect(await read('a')).toMatchObject({ metadata: { generation: 4 }, status: { id: 'i' } })
  expect((await read('a')).spec).toEqual(edited)
  expect((await admin.get(Beta, key('a'))).spec.note).toBe('n')

  // A copy of an export has the whole spec and none of the status. Validators see what its annotations hold.
  const exported = await admin.get(Alpha, key('a'))
  expect(exported.spec.legacy).toBe('l')
  const { annotations } = exported.metadata
  await apply(Alpha, 'copy', exported.spec, 'user', annotations)
  await admin.patch(Alpha, key('copy'), { status: { url: 'other' } }, status)
  expect((await read('copy')).spec).toEqual(edited)
  expect((await read('copy')).status.id).toBeUndefined()
  const [replicas, text] = Object.entries(annotations).find(([, value]) => /replicas.*"value"/.test(value))
  const annotate = (value) => admin.patch(Alpha, key('copy'), { metadata: { annotations: { [replicas]: value } } })
  await eventually(() => expect(annotate(text.replace('"value":3', '"value":7'))).rejects.toThrow('7.'))
  for (const damaged of ['{', text.replace('"value":3', '"value":"many"')]) {
    await annotate(damaged)
    expect({ replicas: 1, ...(await read('copy')).spec }).toEqual({ ...edited, replicas: 1 })
  }

  // Server-side apply by a manager in each version. Each removes what it leaves out, and nothing else.
  await apply(Gateway, 'b', spec, 'new')
  await apply(Alpha, 'b', { legacy: 'l' }, 'old', { team: 'x' })
  await apply(Alpha, 'b', { legacy: 'm' }, 'old')
  expect((await read('b')).spec).toEqual(spec)
  await expect(apply(Alpha, 'b', { legacy: 'm', domain: 'other' }, 'old')).rejects.toMatchObject({ code: 409 })
  const fewer = {
    ...spec,
    replicas: undefined,
    tls: { secret: 's' },
    ports: [port('http', 80), port('https', 443, 6)],
    zones: ['a'],
    limits: { cpu: 1 },
  }
  const applied = await apply(Gateway, 'b', fewer, 'new')
  expect(applied.spec).toEqual(fewer)
  expect((await apply(Gateway, 'b', fewer, 'new')).metadata.generation).toBe(applied.metadata.generation)
  expect((await admin.get(Alpha, key('b'))).spec.legacy).toBe('m')
  expect((await apply(Alpha, 'b', { domain: 'h' }, 'old')).spec.legacy).toBeUndefined()
  expect((await read('b')).spec).toEqual(fewer)
  const managers = (await read('b')).metadata.managedFields.map(({ manager }) => manager)
  expect(new Set(managers)).toEqual(new Set(['new', 'old']))

  // What annotations cannot hold is refused, and lists go on working.
  const huge = { metadata: key('huge'), spec: { tls: { secret: 's', minVersion: 'x'.repeat(300_000) } } }
  if (storage === 'v1') {
    await admin.create(Gateway, huge)
    await expect(admin.patch(Alpha, key('huge'), { spec: { domain: 'd' } })).rejects.toThrow('Edit it as')
    expect((await read('huge')).spec).toEqual(huge.spec)
  } else await expect(admin.create(Gateway, huge)).rejects.toThrow('256 KiB')
  for (const kind of [Alpha, Gateway])
    expect(await admin.list(kind, { namespace })).toHaveLength(storage === 'v1' ? 4 : 3)
})

test('a migration moves kept fields into the new storage version, and the old version still has its own', async () => {
  const { Alpha, Gateway, conversions } = gateways(`${unique('moved')}.test`, 'v1alpha1')
  const { admin, namespace, start } = await install(conversions)
  const before = await start()
  const key = { name: 'a', namespace }
  await eventually(() => admin.create(Gateway, { metadata: key, spec }))
  await admin.patch(Gateway, key, { status: { id: 'i' } }, { subresource: 'status' })
  await admin.patch(Alpha, key, { spec: { legacy: 'l' } })

  const next = gateways(Gateway.group, 'v1')
  const crd = { name: resourceName(Gateway) }
  const { versions } = crdOf([next.Gateway, next.Beta, next.Alpha]).spec
  const after = await start({ webhooks: next.conversions })
  await before.stop()
  await admin.patch(CustomResourceDefinition, crd, { spec: { versions } })
  // The API server takes a moment to store in the new version, and shows it in discovery.
  await eventually(async () => {
    const { resources } = JSON.parse(
      await (await testCluster()).kubectl(['get', '--raw', `/apis/${Gateway.apiVersion}`]),
    )
    const hash = createHash('sha256').update(`${Gateway.apiVersion}/Gateway`).digest().subarray(0, 8)
    expect(resources[0].storageVersionHash).toBe(hash.toString('base64'))
  })
  await migrateStoredObjects(admin, next.Gateway, { dependents: [] })
  expect((await admin.get(Alpha, key)).spec.legacy).toBe('l')

  await admin.patch(CustomResourceDefinition, crd, {
    spec: { conversion: null, versions: crdOf([Gateway]).spec.versions },
  })
  await after.stop()
  const migrated = await eventually(() => admin.get(Gateway, key))
  expect([migrated.spec, migrated.status.id]).toEqual([spec, 'i'])
})

test.each(['v1', 'v1alpha1'])(
  'stored as %s, a controller neither sees kept fields nor runs for them',
  async (storage) => {
    const { Alpha, Gateway, conversions } = gateways(`${unique('hidden')}.test`, storage)
    const { admin, operator: name, namespace, kubeconfig, start } = await install(conversions, { owned: [Gateway] })
    await start()
    const key = { name: 'a', namespace }
    await eventually(() => admin.create(Gateway, { metadata: key, spec }))
    const seen = []
    const reports = []
    const controller = defineController(Alpha, {
      async reconcile({ metadata, spec }, { setStatus }) {
        seen.push(metadata.annotations)
        await setStatus({ url: spec.domain })
      },
    })
    const onReconcile = (report) => void reports.push(report)
    const definition = defineOperator({ name, controllers: [controller] })
    const operator = await definition.start({ kubeconfig, namespaces: [namespace], logLevel: 'silent', onReconcile })
    onTestFinished(() => operator.stop())
    const reconciled = (url) => eventually(() => expect(reports.at(-1).writes.at(-1).after.status.url).toBe(url))
    await reconciled('h')

    // In the controller's version, the first write changes only an annotation.
    await admin.patch(Gateway, key, { status: { id: 'i' } }, { subresource: 'status' })
    await admin.patch(Gateway, key, { spec: { host: 'g' } })
    await reconciled('g')
    expect(await admin.get(Gateway, key)).toMatchObject({ spec: { ...spec, host: 'g' }, status: { id: 'i', url: 'g' } })
    expect(seen.filter(Boolean)).toEqual([])
    const triggers = reports.flatMap(({ triggers }) => triggers).filter(({ cause }) => cause === 'changed')
    expect(triggers).toEqual([{ cause: 'changed', fields: ['spec.domain'] }])
  },
)

test("a conversion's own annotation works beside what is kept, and an edit of it wins", async () => {
  const names = { group: `${unique('own')}.test`, kind: 'Site' }
  const Old = defineKind({ ...names, version: 'v1alpha1', spec: z.object({ domain: z.string() }) })
  const fields = { host: z.string(), replicas: z.int().default(1), zone: z.string().optional() }
  const Site = defineKind({ ...names, version: 'v1', spec: z.object(fields) })
  const conversion = defineConversion(Old, Site, {
    up: ({ metadata, spec }) => ({
      spec: { host: spec.domain, replicas: Number(metadata.annotations?.['example.com/replicas'] ?? 1) },
      annotations: { 'example.com/replicas': undefined },
    }),
    down: ({ spec }) => ({
      spec: { domain: spec.host },
      annotations: { 'example.com/replicas': String(spec.replicas) },
    }),
  })
  const { admin, namespace, start } = await install([conversion])
  await start()
  const key = { name: 'a', namespace }
  const body = { metadata: key, spec: { host: 'h', replicas: 3, zone: 'z' } }
  await eventually(() => admin.apply(Site, body, { fieldManager: 'user' }))
  for (const [value, replicas] of [
    ['3', 3],
    ['5', 5],
    [null, 1],
  ]) {
    await admin.patch(Old, key, { metadata: { annotations: { 'example.com/replicas': value } }, spec: { domain: 'd' } })
    const site = await admin.get(Site, key)
    expect([site.spec, site.metadata.annotations]).toEqual([{ host: 'd', replicas, zone: 'z' }, undefined])
  }
})
