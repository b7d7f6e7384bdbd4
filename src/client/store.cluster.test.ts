import { beforeAll, expect, test } from 'vitest'
import { ConfigMap, Namespace } from '../kinds/index.ts'
import { proxied } from './fixtures/setup.ts'
import { installWidget } from './fixtures/widget.ts'
import { createStore } from './store.ts'

let Widget: Awaited<ReturnType<typeof installWidget>>
beforeAll(async () => void (Widget = await installWidget('store.client.test')))

async function setup() {
  const { client, namespace, ...rest } = await proxied()
  const store = createStore(client, Widget, { namespace })
  return { ...rest, client, namespace, store, added: await store.add({ metadata: { name: 'a' }, spec: { count: 0 } }) }
}

test('adds, gets, lists, patches and deletes in its namespace', async () => {
  const { store, added, client, key, namespace } = await setup()
  await expect(store.add({ metadata: { name: 'a' } })).rejects.toMatchObject({ reason: 'AlreadyExists' })
  expect([await store.get('a'), await store.get('b')]).toEqual([added, undefined])
  expect(await createStore(client, Widget).get(key('a'))).toEqual(added)
  expect([await store.list(), await store.list({ namespace: 'default' })]).toEqual([[added], []])
  const patched = await store.patch('a', { metadata: { labels: { a: 'b' } } })
  expect([await store.list({ labels: { a: 'b' } }), await store.list({ labels: { a: 'c' } })]).toEqual([[patched], []])
  expect([await store.delete(added.metadata), await store.delete('a')]).toEqual([true, false])
  expect(await createStore(client, Namespace, { namespace }).get(namespace)).toMatchObject({ kind: 'Namespace' })
})

test('concurrent updates lose nothing, even when the change drops the resourceVersion', async () => {
  const { store } = await setup()
  await Promise.all(
    Array.from({ length: 12 }, (_, i) =>
      store.update('a', async (draft) => {
        draft.spec = { count: Number(draft.spec?.count) + 1 }
        if (i % 2) return { ...draft, metadata: { name: 'a' } as typeof draft.metadata }
      }),
    ),
  )
  expect((await store.get('a'))?.spec).toEqual({ count: 12 })
})

test('a change that changes nothing, throws or renames writes nothing', async () => {
  const { store, added, proxy } = await setup()
  proxy.clear()
  expect(await store.update('a', (draft) => draft)).toEqual(added)
  expect(await store.upsert({ metadata: { name: 'a' }, spec: { count: 0 } })).toEqual(added)
  await expect(store.update('a', () => Promise.reject(new Error('no')))).rejects.toThrow('no')
  await expect(store.update('a', (draft) => void (draft.metadata.name = 'b'))).rejects.toThrow('cannot change')
  await expect(store.update('b', () => {})).rejects.toMatchObject({ code: 404 })
  expect(proxy.writes).toEqual([])
})

test('updates the status and leaves the generation alone', async () => {
  const { store } = await setup()
  const updated = await store.updateSubresource('a', 'status', (draft) => void (draft.status = { done: true }))
  expect(updated).toMatchObject({ status: { done: true }, metadata: { generation: 1 } })
})

test('upsert replaces the content, and keeps the status and the metadata of others', async () => {
  const { store } = await setup()
  await store.patch('a', { metadata: { labels: { theirs: '1' }, finalizers: ['other.test/keep'] } })
  await store.updateSubresource('a', 'status', (draft) => void (draft.status = { done: true }))
  const { spec, status, metadata } = await store.upsert({
    metadata: { name: 'a', labels: { mine: '2' } },
    spec: { other: 1 },
  })
  expect([spec, status]).toEqual([{ other: 1 }, { done: true }])
  expect(metadata).toMatchObject({ labels: { theirs: '1', mine: '2' }, finalizers: ['other.test/keep'] })
})

test('racing upserts of a new object all succeed, and one into a missing namespace fails at once', async () => {
  const { store, client, proxy } = await setup()
  const results = await Promise.all([1, 2, 3, 4].map((n) => store.upsert({ metadata: { name: 'b' }, spec: { n } })))
  expect(new Set(results.map(({ metadata }) => metadata.uid)).size).toBe(1)
  proxy.clear()
  await expect(
    createStore(client, ConfigMap, { namespace: 'none' }).upsert({ metadata: { name: 'a' } }),
  ).rejects.toThrow('not found')
  expect(proxy.writes).toHaveLength(1)
})
