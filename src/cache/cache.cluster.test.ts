import { setFlagsFromString } from 'node:v8'
import { runInNewContext } from 'node:vm'
import { Registry } from 'prom-client'
import { describe, expect, test } from 'vitest'
import { externalKind } from '../index.ts'
import { ConfigMap } from '../kinds/index.ts'
import { silentLogger } from '../telemetry/logger.ts'
import { eventually, testCluster } from '../testing/index.ts'
import { Cache } from './cache.ts'
import { registerCacheMetrics } from './metrics.ts'

const Absent = externalKind({
  group: 'absent.setpoint.test',
  version: 'v1',
  kind: 'Absent',
  plural: 'absents',
  scope: 'Namespaced',
})
const labels = { mine: 'yes' }
const byColour = ({ data }) => [data.colour]
const names = (objects) => [...objects].map(({ metadata }) => metadata.name)

/** A cache that has started with no view. */
async function running({ onTestFinished }) {
  const cluster = await testCluster()
  const namespace = await cluster.namespace()
  const { client } = cluster
  const cache = new Cache({ client, manager: 'test', log: silentLogger, namespaces: [namespace] })
  const registry = new Registry()
  registerCacheMetrics(cache, registry)
  cache.start()
  onTestFinished(() => cache.stop())
  const put = (name, colour) => client.apply(ConfigMap, { metadata: { name, namespace, labels }, data: { colour } })
  const series = async () => (await registry.metrics()).split('\n').filter((line) => /^\w/.test(line))
  return { cache, put, series }
}

describe.concurrent('a running cache', () => {
  test('starts the informer of a new view, and is unready until that has synced', async (context) => {
    const { cache, put, series } = await running(context)
    await put('a', 'red')
    const view = cache.view(ConfigMap, { labels })
    expect(cache.problems()).toEqual(['The first list of configmaps is not in yet.'])
    await cache.synced()
    await put('b', 'red')
    await cache.catchUp()
    expect([names(view.values()), cache.problems()]).toEqual([['a', 'b'], []])
    expect(await series()).toContainEqual(expect.stringMatching(/^setpoint_cache_objects.* 2$/))
  })

  test('indexes what it holds, and what a list under way brings', async (context) => {
    const { cache, put } = await running(context)
    await put('a', 'red')
    const view = cache.view(ConfigMap, { labels })
    view.addIndex(byColour)
    await cache.synced()
    const byName = ({ metadata }) => [metadata.name]
    view.addIndex(byName)
    expect([names(view.lookUp(byColour, 'red')), names(view.lookUp(byName, 'a'))]).toEqual([['a'], ['a']])
  })

  test("keeps a shared informer and index for the view that stays, and calls no closed view's listener", async (context) => {
    const { cache, put } = await running(context)
    const [closed, open] = [cache.view(ConfigMap, { labels }), cache.view(ConfigMap, { labels })]
    const heard = []
    for (const view of [closed, open]) {
      view.addIndex(byColour)
      view.onChange(() => heard.push(view === open))
    }
    await cache.synced()
    closed.close()
    closed.close()
    await put('a', 'red')
    await cache.catchUp()
    expect([names(open.lookUp(byColour, 'red')), heard]).toEqual([['a'], [true]])
    expect(() => closed.get({ name: 'a' })).toThrow('closed view of configmaps')
  })

  test('stops an informer with its last view, frees its objects, and can start it again', async (context) => {
    const { cache, put, series } = await running(context)
    await put('a', 'red')
    const view = cache.view(ConfigMap, { labels })
    await cache.synced()
    expect(await series()).toHaveLength(4)
    const object = new WeakRef([...view.values()][0])
    view.close()
    expect([await series(), cache.informers, cache.watches(ConfigMap)]).toEqual([[], [], false])
    setFlagsFromString('--expose-gc')
    await eventually(() => (runInNewContext('gc')(), object.deref() === undefined))
    const again = cache.view(ConfigMap, { labels })
    await cache.synced()
    expect(names(again.values())).toEqual(['a'])
  })

  test('is ready again, and ends its waits, once a view that cannot sync is closed', async (context) => {
    const { cache } = await running(context)
    const view = cache.view(Absent)
    const waits = Promise.all([cache.synced(), cache.catchUp()])
    await eventually(() => expect(cache.problems().join()).toContain('Install its CRD'))
    view.close()
    await waits
    expect(cache.problems()).toEqual([])
  })
})
