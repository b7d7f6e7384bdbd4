/** Streaming lists need a recent etcd, so these tests have a control plane of their own. */
import { delimiter } from 'node:path'
import pLimit from 'p-limit'
import { defineController, defineOperator } from 'setpoint'
import { ConfigMap } from 'setpoint/kinds'
import { eventually } from 'setpoint/testing'
import { afterAll, expect, onTestFinished, test } from 'vitest'
import { startCluster } from '../dist/cluster/start.js'
import { startProxy } from '../dist/testing/proxy/proxy.js'

const PATH = [process.env.SETPOINT_E2E_ETCD, process.env.PATH].join(delimiter)
const cluster = await startCluster({
  controllers: false,
  node: false,
  env: { ...process.env, PATH, KUBEBUILDER_ASSETS: '' },
})
afterAll(() => cluster.stop())

const COUNT = 40
const namespace = 'default'
let scenes = 0

/** ConfigMaps that fill several pages, and a way to start replicas that note what they see of them. */
async function scene() {
  const labels = { scene: `s${++scenes}` }
  const nameOf = (i) => `${labels.scene}-${i}`
  const put = (i, text) =>
    cluster.client.apply(ConfigMap, { metadata: { namespace, name: nameOf(i), labels }, data: { text } })
  await pLimit(8).map(Array(COUNT).keys(), (i) => put(i, 'first'))
  async function replica(options = {}, prepare = (_) => {}) {
    const proxy = await startProxy({ kubeconfig: cluster.kubeconfig, streamingLists: true })
    onTestFinished(() => proxy.close())
    prepare(proxy)
    const seen = new Map()
    const reconcile = ({ metadata, data }) =>
      void seen.set(metadata.name, [...(seen.get(metadata.name) ?? []), data.text])
    const controllers = [defineController(ConfigMap, { labels, reconcile })]
    const running = await defineOperator({ name: labels.scene, controllers }).start({
      kubeconfig: proxy.kubeconfig,
      operatorNamespace: namespace,
      pageSize: 10,
      logLevel: 'silent',
      ...options,
    })
    onTestFinished(() => running.stop())
    await running.ready()
    const lists = () => proxy.requests.filter(({ verb, resource }) => verb === 'list' && resource === 'configmaps')
    return { proxy, running, seen, lists }
  }
  return { put, nameOf, replica }
}

const isStream = ({ path }) => path.includes('sendInitialEvents=true')

test('a cache is filled, and filled again after a 410, with no list', async () => {
  const { put, nameOf, replica } = await scene()
  const { proxy, running, seen, lists } = await replica()
  await eventually(() => seen.size === COUNT)
  await put(0, 'watched')
  await eventually(() => seen.get(nameOf(0)).includes('watched'))

  const held = proxy.holdWatches()
  await put(1, 'missed')
  await cluster.client.delete(ConfigMap, { namespace, name: nameOf(2) })
  proxy.expireWatches()
  held.end()
  await eventually(() => seen.get(nameOf(1)).includes('missed'))
  const { values } = await running.registry.getSingleMetric('setpoint_cache_objects').get()
  expect(values.map(({ value }) => value)).toEqual([COUNT - 1])
  expect([proxy.requests.filter(isStream).length, lists()]).toEqual([2, []])
})

test.each([
  ['is refused', (proxy) => proxy.answer(isStream, { code: 500, inStream: true })],
  ['stays silent', (proxy) => proxy.holdWatches(isStream)],
  [
    'ends before its bookmark',
    (proxy, name) => {
      const object = { metadata: { namespace, name, uid: 'u', resourceVersion: '1' }, data: { text: 'gone' } }
      proxy.answer(isStream, { code: 200, body: { type: 'ADDED', object } })
    },
  ],
])('a stream that %s gives way to pages, and leaves nothing in the cache', async (_, fault) => {
  const { nameOf, replica } = await scene()
  const { running, seen, lists } = await replica({}, (proxy) => fault(proxy, nameOf('gone')))
  await eventually(() => seen.size >= COUNT && running.idle)
  expect(seen.size).toBe(COUNT)
  expect(lists()).not.toEqual([])
})

test("a hand-over lists nothing, and the new leader's first reconcile sees the last write", async () => {
  const { put, nameOf, replica } = await scene()
  const leader = await replica({ leaderElect: true })
  await eventually(() => leader.seen.size === COUNT)
  const standby = await replica({ leaderElect: true })
  const isOwnWatch = ({ resource, headers }) => resource === 'configmaps' && !headers.accept.includes('Partial')
  const held = standby.proxy.holdWatches(isOwnWatch)
  await put(0, 'last')
  await leader.running.stop()
  // Its own watch gets the write only once the replica has asked how far it has to come.
  await eventually(() =>
    standby.proxy.requests.some(({ path, code }) => code && path.endsWith('timeoutSeconds=3') && !isStream({ path })),
  )
  expect(standby.seen.size).toBe(0)
  held.end()
  await eventually(() => standby.seen.size === COUNT)
  expect([standby.seen.get(nameOf(0))[0], standby.lists()]).toEqual(['last', []])
  expect(standby.proxy.requests.filter((each) => isStream(each) && isOwnWatch(each))).toHaveLength(1)
})

test('a hand-over does not trust a watch that never delivers the last write', async () => {
  const { put, nameOf, replica } = await scene()
  const leader = await replica({ leaderElect: true })
  await eventually(() => leader.seen.size === COUNT)
  const standby = await replica({ leaderElect: true })
  standby.proxy.holdWatches(
    (each) => each.resource === 'configmaps' && !isStream(each) && !each.headers.accept.includes('Partial'),
  )
  await put(0, 'last')
  await leader.running.stop()
  await eventually(() => standby.seen.size === COUNT)
  expect(standby.seen.get(nameOf(0))[0]).toBe('last')
})

test('a shard loads the slots that it gains from a stream', async () => {
  const { replica } = await scene()
  const { seen, lists } = await replica({ shards: 4 })
  await eventually(() => seen.size === COUNT)
  expect(lists()).toEqual([])
})
