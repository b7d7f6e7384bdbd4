import { existsSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { tempFolder } from '../../cli/fixtures/command.ts'
import { entriesIn, kubeconfigOf, open, proxied, watching } from '../../client/fixtures/setup.ts'
import { ConfigMap, Namespace } from '../../kinds/index.ts'
import { testCluster } from '../cluster.ts'

test('logs what each request was for and how it ended', async () => {
  const { client, proxy, namespace, key } = await proxied()
  const { name } = (await client.create(ConfigMap, { metadata: { generateName: 'a-', namespace } })).metadata
  await client.apply(ConfigMap, { metadata: key('b') }, { dryRun: true })
  await client.patch(Namespace, { name: namespace }, {}, { subresource: 'status' })
  await client.discover('apps/v1', 'Deployment')
  expect(proxy.requests).toMatchObject([
    { verb: 'create', group: '', resource: 'configmaps', namespace, name, code: 201, response: { metadata: { name } } },
    { verb: 'apply', name: 'b', dryRun: true, body: { kind: 'ConfigMap' } },
    { verb: 'patch', resource: 'namespaces', namespace: undefined, name: namespace, subresource: 'status' },
    { verb: 'get', resource: '' },
  ])
  expect(proxy.writes.map(({ verb }) => verb)).toEqual(['create', 'patch'])
  expect(proxy.requests[0].headers).not.toHaveProperty('authorization')
})

test('lends its user to no other caller, and passes their tokens through', async () => {
  const { proxy, namespace } = await proxied()
  const { cluster } = await entriesIn(proxy.kubeconfig)
  const { user } = await entriesIn(await (await testCluster()).kubeconfigFor({ name: 'weak', namespace }))
  const folder = tempFolder({ weak: kubeconfigOf(cluster, user), anonymous: kubeconfigOf(cluster, null) })
  for (const name of ['weak', 'anonymous'])
    await expect((await open({ kubeconfig: join(folder, name) })).list(ConfigMap)).rejects.toThrow(
      `:${name}" cannot list`,
    )
})

test('carries kubectl', async () => {
  const { proxy, namespace } = await proxied()
  await (await testCluster()).kubectl(['--kubeconfig', proxy.kubeconfig, '-n', namespace, 'create', 'configmap', 'a'])
  expect(proxy.writes).toMatchObject([{ verb: 'create', resource: 'configmaps', code: 201 }])
})

test('refuses connections until restored', async () => {
  const { client, proxy, key } = await proxied()
  await client.find(ConfigMap, key('a'))
  const outage = proxy.refuse()
  await expect(client.find(ConfigMap, key('a'))).rejects.toMatchObject({ name: 'ConnectionError' })
  outage.end()
  expect(await client.find(ConfigMap, key('a'))).toBeUndefined()
})

test('holds a response while the write has already happened', async () => {
  const { client, direct, proxy, key } = await proxied()
  const held = proxy.holdResponse({ verb: 'create' })
  const order: string[] = []
  const created = client.create(ConfigMap, { metadata: key('a') }).then(() => order.push('answered'))
  await held.reached
  order.push(`deleted: ${await direct.delete(ConfigMap, key('a'))}`)
  held.end()
  await created
  expect(order).toEqual(['deleted: true', 'answered'])
})

test.each([
  [false, ['ADDED a 1', 'MODIFIED old 2', 'ADDED gone 1', 'MODIFIED a 2', 'DELETED gone 1']],
  [true, ['MODIFIED old 2', 'ADDED a 2']],
])('holds watch events and releases them in order (coalesce: %s)', async (coalesce, expected) => {
  const { client, direct, proxy, namespace, put, key } = await proxied()
  await put('old', { v: '1' })
  const watch = await watching(client, namespace)
  const held = proxy.holdWatches({ resource: 'configmaps' }, { coalesce })
  for (const [name, v] of [
    ['a', '1'],
    ['old', '2'],
    ['gone', '1'],
    ['a', '2'],
  ])
    await put(name, { v })
  await direct.delete(ConfigMap, key('gone'))
  await expect.poll(() => held.hits).toBeGreaterThanOrEqual(5)
  expect(watch.events).toEqual([])
  held.end()
  await expect.poll(() => watch.events.map(({ type, name, data }) => `${type} ${name} ${data?.v}`)).toEqual(expected)
})

test('delays watch events', async () => {
  const { client, proxy, namespace, put } = await proxied()
  proxy.delayWatches('500ms')
  const watch = await watching(client, namespace)
  const start = performance.now()
  await put('a')
  await expect.poll(() => watch.events.length).toBe(1)
  expect(performance.now() - start).toBeGreaterThan(499)
})

test('closes with watches and held responses open, and removes its kubeconfig', async () => {
  const { client, proxy, namespace } = await proxied()
  const watch = await watching(client, namespace)
  proxy.blackhole()
  await proxy.close()
  expect(await watch.ended).toMatchObject({ name: 'ConnectionError' })
  expect(existsSync(proxy.kubeconfig)).toBe(false)
})
