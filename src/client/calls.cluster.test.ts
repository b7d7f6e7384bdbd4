import { AsyncLocalStorage } from 'node:async_hooks'
import { inspect } from 'node:util'
import { beforeAll, expect, test } from 'vitest'
import { parseDocuments } from '../documents/read.ts'
import { ConfigMap, Deployment, Event, Lease, Namespace, Secret } from '../kinds/index.ts'
import { silentLogger } from '../telemetry/logger.ts'
import { testCluster } from '../testing/cluster.ts'
import type { Call } from './api.ts'
import { failure, open, proxied, watching } from './fixtures/setup.ts'
import { installWidget } from './fixtures/widget.ts'

let Widget: Awaited<ReturnType<typeof installWidget>>
beforeAll(async () => void (Widget = await installWidget('calls.client.test')))

test.each([false, true])('creates, reads, updates and deletes (HTTP/1.1: %s)', async (http1) => {
  const { client, proxy, key, namespace } = await proxied({ http1 })
  const created = await client.create(ConfigMap, { metadata: key('a'), data: { a: 'é' } })
  expect(await client.get(ConfigMap, key('a'))).toEqual(created)
  expect((await client.update(ConfigMap, { ...created, data: { b: '2' } })).data).toEqual({ b: '2' })
  await expect(client.update(ConfigMap, created)).rejects.toMatchObject({ code: 409, reason: 'Conflict' })
  await expect(client.delete(ConfigMap, key('a'), { uid: 'other' })).rejects.toMatchObject({ code: 409 })
  expect([await client.delete(ConfigMap, key('a')), await client.delete(ConfigMap, key('a'))]).toEqual([true, false])
  expect(await client.find(ConfigMap, key('a'))).toBeUndefined()
  await expect(client.get(ConfigMap, key('a'))).rejects.toThrow(
    `Cannot get configmaps "a" in namespace "${namespace}": `,
  )
  expect(proxy.connections).toBe(1)
})

test('a dry run stores and deletes nothing', async () => {
  const { client, proxy, key, put } = await proxied()
  const before = await put('kept')
  await client.create(ConfigMap, { metadata: key('new') }, { dryRun: true })
  await client.patch(ConfigMap, key('kept'), { data: { a: '1' } }, { dryRun: true })
  await client.delete(ConfigMap, key('kept'), { dryRun: true })
  expect([await client.find(ConfigMap, key('new')), await client.find(ConfigMap, key('kept'))]).toEqual([
    undefined,
    before,
  ])
  expect(proxy.writes).toEqual([])
})

test('apply reports a field that another manager holds, and takes it with force', async () => {
  const { client, key, put } = await proxied({ fieldManager: 'mine' })
  await put('a', { a: '1' })
  const body = { metadata: key('a'), data: { a: '2' } }
  await expect(client.apply(ConfigMap, body)).rejects.toThrow('force: true')
  expect((await client.apply(ConfigMap, body, { force: true })).metadata.managedFields).toContainEqual(
    expect.objectContaining({ manager: 'mine' }),
  )
})

test('lists in pages, by label and field, and fills in the type', async () => {
  const { client, proxy, namespace, put, key } = await proxied()
  await Promise.all(['a', 'b', 'c', 'd', 'e'].map((name) => put(name, { name })))
  await client.create(Widget, { metadata: key('w'), spec: { items: [{}] } })
  const labels = { test: 'yes' }
  const listed = await client.list(ConfigMap, { namespace, labels, pageSize: 2 })
  expect(listed).toMatchObject(
    ['a', 'b', 'c', 'd', 'e'].map((name) => ({ apiVersion: 'v1', kind: 'ConfigMap', data: { name } })),
  )
  expect(proxy.requests.filter(({ verb }) => verb === 'list')).toHaveLength(3)
  expect(await client.list(ConfigMap, { namespace, fields: 'metadata.name=c' })).toEqual([listed[2]])
  expect(await client.list(Widget, { namespace })).toMatchObject([{ spec: { items: [{}] } }])
  expect(await client.list(Widget, { namespace, labels })).toEqual([])
})

test('metadata-only reads carry the type of the kind and no content', async () => {
  const { client, namespace, put, key } = await proxied()
  const { metadata } = await put('a', { a: '1' })
  const expected = { apiVersion: 'v1', kind: 'ConfigMap', metadata }
  const options = { namespace, labels: { test: 'yes' }, metadataOnly: true }
  expect(await client.get(ConfigMap, key('a'), { metadataOnly: true })).toEqual(expected)
  expect(await client.list(ConfigMap, options)).toEqual([expected])
  const events = client.watch(ConfigMap, { ...options, resourceVersion: '0' })[Symbol.asyncIterator]()
  expect((await events.next()).value).toEqual({ type: 'ADDED', object: expected })
  await events.return?.()
})

test('discovers kinds, and names a kind that is not installed', async () => {
  const { client } = await proxied()
  expect(await client.discover('apps/v1', 'Deployment')).toEqual(Deployment)
  expect(await client.discover('v1', 'Namespace')).toEqual(Namespace)
  expect([await client.discover('apps/v1', 'Scale'), await client.discover('none.test/v1', 'A')]).toEqual([
    undefined,
    undefined,
  ])
  await expect(client.list({ ...Widget, group: 'none.test' })).rejects.toThrow(/widgets\.none\.test.*install its CRD/)
})

test('refuses a name that would address something else, and encodes the rest', async () => {
  const { client, proxy, key, put } = await proxied()
  for (const name of ['', '.', '..', 'a/status', undefined!]) {
    await expect(client.delete(ConfigMap, key(name))).rejects.toMatchObject({ name: 'ConfigError' })
    if (name) await expect(client.list(ConfigMap, { namespace: name })).rejects.toThrow('give a namespace')
  }
  expect(proxy.requests).toEqual([])
  await put('a')
  expect(await client.find(ConfigMap, key('a?b#c'))).toBeUndefined()
})

test('says who was forbidden what, and the remedy', async () => {
  const cluster = await testCluster()
  const namespace = await cluster.namespace()
  const client = await open({ kubeconfig: await cluster.kubeconfigFor({ name: 'weak', namespace }) })
  await expect(client.list(Deployment, { namespace })).rejects.toThrow(
    /^Cannot list deployments\.apps in namespace "test-.*system:serviceaccount:.*:weak.*setpoint generate/,
  )
})

test("keeps a Secret's values, sent and stored, out of errors", async () => {
  const { client, key } = await proxied()
  const [stored, sent] = ['stored-hunter2', 'sent "hunter2"']
  await client.create(Secret, { metadata: key('s'), stringData: { stored } })
  const call = (part: Partial<Call>) => client.call({ verb: 'patch', kind: Secret, ...key('s'), ...part })
  const errors = await Promise.all(
    [
      call({ body: { data: { a: sent } } }),
      call({ body: { metadata: { labels: { a: 1 } } } }),
      call({ body: { stringData: { a: 9876543210, b: sent } } }),
      call({ body: { stringData: sent }, type: 'strategic' }),
      call({ body: { metadata: { ownerReferences: [{ name: 'x' }] }, data: { $patch: sent } }, type: 'strategic' }),
      call({ body: [{ op: 'add', path: '/data/a', value: sent }] }),
      call({ body: [{ op: 'test', path: '/data/stored', value: btoa(sent) }] }),
      call({ verb: 'apply', body: { metadata: key('s'), stringData: { a: 9876543210, b: [sent] } } }),
      call({ verb: 'apply', body: { metadata: key('s'), data: sent } }),
      call({
        verb: 'create',
        body: { metadata: key('t'), type: 'kubernetes.io/dockerconfigjson', stringData: { '.dockerconfigjson': sent } },
      }),
    ].map(failure),
  )
  for (const error of errors) {
    expect(error.name).toBe('ApiError')
    for (const value of ['hunter2', '9876543210', btoa(stored), btoa(sent)])
      expect(inspect(error, { depth: null })).not.toContain(value)
  }
  expect(errors[0].message).toContain('illegal base64')
})

test('logs each warning of the server once', async () => {
  const lines: unknown[] = []
  const { client, key } = await proxied({
    log: { ...silentLogger, warn: (_: unknown, line?: string) => lines.push(line) },
  })
  for (const name of 'ab') await client.create(ConfigMap, { metadata: key(name), dat: 1, dät: 2 } as object)
  expect(lines).toEqual(['The API server warns: unknown field "dat"', 'The API server warns: unknown field "dät"'])
})

test("tells the observer of each attempt, in the caller's context", async () => {
  const storage = new AsyncLocalStorage<string>()
  const seen: unknown[] = []
  const { client, proxy, key } = await proxied({
    maxConcurrentRequests: 1,
    observer: ({ verb, resource, path }) => {
      const caller = storage.getStore()
      return ({ code }) => seen.push([caller, path.at(-1), verb, resource, code])
    },
  })
  proxy.answer({ name: 'a' }, { code: 429, headers: { 'retry-after': '0' } })
  await Promise.all(['a', 'b'].map((name) => storage.run(name, () => client.find(Deployment, key(name)))))
  expect(seen).toEqual([
    ['a', 'a', 'get', 'deployments.apps', 429],
    ['b', 'b', 'get', 'deployments.apps', 404],
    ['a', 'a', 'get', 'deployments.apps', 404],
  ])
})

test('interceptors see complete calls, the latest first, and their signal ends lists and watches', async () => {
  const { client, namespace } = await proxied()
  const seen: unknown[] = []
  const stop = new AbortController()
  const wrapped = client
    .intercept({ call: (call, next) => (seen.push(call), next(call)) }, { signal: stop.signal })
    .intercept({ call: (call, next) => next({ ...call, dryRun: true }) })
  await wrapped.create(ConfigMap, { metadata: { name: 'a' } })
  expect(seen).toMatchObject([
    { verb: 'create', name: 'a', namespace: 'default', dryRun: true, body: { kind: 'ConfigMap' } },
  ])
  const watch = await watching(wrapped, namespace)
  stop.abort('enough')
  expect([await watch.ended, await failure(wrapped.list(ConfigMap))]).toEqual(['enough', 'enough'])
})

test('fault 21: the times in a Lease and an Event keep the six digits that the server demands', async () => {
  const { client, key, namespace } = await proxied()
  const time = '2026-01-02T03:04:05.678000Z'
  expect((await client.create(Lease, { metadata: key('l'), spec: { renewTime: time } })).spec?.renewTime).toBe(time)
  const event = { eventTime: time, action: 'A', reason: 'R', type: 'Normal', reportingInstance: 'i' }
  const about = { kind: 'Lease', name: 'l', namespace }
  const source = Event.group
    ? { regarding: about, reportingController: 'a.test/c' }
    : { involvedObject: about, reportingComponent: 'a.test/c' }
  expect((await client.create(Event, { metadata: key('e'), ...event, ...source })).eventTime).toBe(time)
})

test.each([false, true])(
  'fault 22: emoji a byte at a time, then 1 MB, arrive unchanged (HTTP/1.1: %s)',
  async (http1) => {
    const { client, proxy, namespace, put } = await proxied({ http1 })
    const [small, large] = [{ a: '😀é\\"}\n👩‍👩‍👧' }, { a: '😀'.repeat(250_000) }]
    const watch = await watching(client, namespace)
    const slow = proxy.trickle()
    await put('a', small)
    await expect.poll(() => watch.events.length).toBe(1)
    expect(await client.list(ConfigMap, { namespace, labels: { test: 'yes' } })).toMatchObject([{ data: small }])
    slow.end()
    proxy.trickle({}, 1001)
    await put('b', large)
    await expect.poll(() => watch.events.length).toBe(2)
    expect(watch.events.map(({ data }) => data)).toEqual([small, large])
  },
)

test('fault 23: an integer above 2^53 survives a patch, and a write that would round it is refused by name', async () => {
  const { client, key, namespace } = await proxied()
  const { kubectl } = await testCluster()
  const manifest = `{"apiVersion":"${Widget.apiVersion}","kind":"Widget","metadata":{"name":"w"},"spec":{"ids":[9007199254740993]}}`
  await kubectl(['create', '--validate=false', '-n', namespace, '-f', '-'], manifest)
  const patched = await client.patch(Widget, key('w'), { spec: { other: 1 } })
  await expect(client.update(Widget, patched)).rejects.toThrow('spec.ids[0] is not')
  await expect(client.patch(Widget, key('w'), { spec: { ids: NaN } })).rejects.toThrow('spec.ids is not')
  expect(await kubectl(['get', '--raw', `/apis/${Widget.apiVersion}/namespaces/${namespace}/widgets/w`])).toContain(
    '9007199254740993',
  )
})

test('fault 24: 0644 is read as kubectl reads it, and strings that look like other things stay strings', async () => {
  const { client, key, namespace } = await proxied()
  const manifest = `apiVersion: ${Widget.apiVersion}\nkind: Widget\nmetadata: {name: read}\nspec: {mode: 0644}`
  await (await testCluster()).kubectl(['create', '--validate=false', '-n', namespace, '-f', '-'], manifest)
  expect((await parseDocuments(manifest, 'a.yaml'))[0].value).toMatchObject({
    spec: (await client.get(Widget, key('read'))).spec,
  })
  const spec = {
    on: ['on', 'no', 'y', '1e3', '0644', 'null', '\x7f\x85\x9f \u2028 \ufeff\uffff\0\t/😀'],
    numbers: [1e-7, 0.5],
  }
  expect((await client.apply(Widget, { metadata: key('applied'), spec })).spec).toEqual(spec)
  expect((await client.create(Widget, { metadata: key('created'), spec })).spec).toEqual(spec)
})

test('fault 25: a patch with no options works on a built-in and on a custom kind', async () => {
  const { client, key, put } = await proxied()
  await put('a', { a: '1' })
  await client.create(Widget, { metadata: key('a'), spec: { a: 1 } })
  expect((await client.patch(ConfigMap, key('a'), { data: { a: null, b: '2' } })).data).toEqual({ b: '2' })
  expect((await client.patch(Widget, key('a'), { spec: { a: null, b: 2 } })).spec).toEqual({ b: 2 })
  expect((await client.patch(Widget, key('a'), [{ op: 'remove', path: '/spec/b' }])).spec).toEqual({})
  await expect(client.patch(Widget, key('a'), {}, { type: 'strategic' })).rejects.toThrow('only merge and JSON patches')
})
