import fc from 'fast-check'
import { expect, test, vi } from 'vitest'
import { ConfigMap } from '../kinds/index.ts'
import { formatKey } from '../resource/object.ts'
import { silentLogger } from '../telemetry/logger.ts'
import { Cache } from './cache.ts'
import { Informer } from './informer.ts'
import { ObjectStore } from './object-store.ts'
import { View } from './view.ts'

const namespaces = Array.from({ length: 100 }, (_, i) => `ns-${i}`)
const byParent = ({ data }) => [data.parent]
const keysOf = (objects) => objects.map(({ metadata }) => formatKey(metadata)).sort()

let version = 0
function child(namespace, name, parent) {
  return {
    metadata: { namespace, name, uid: `${namespace}/${name}`, resourceVersion: String(++version) },
    data: { parent },
  }
}

/** Its watches are never started. */
function cacheOf(kind = ConfigMap) {
  const cache = new Cache({ client: undefined, manager: 'test', log: silentLogger, namespaces })
  const view = cache.view(kind)
  view.addIndex(byParent)
  return { cache, view }
}

function storesAsked(method, work) {
  using spy = vi.spyOn(ObjectStore.prototype, method)
  work()
  return new Set(spy.mock.contexts).size
}

test('a write, a read and a delete reach only the watches that cover their namespace', () => {
  const { cache, view } = cacheOf()
  const other = new Cache({ client: undefined, manager: 'test', log: silentLogger })
  const views = [other.view(ConfigMap), other.view(ConfigMap, { namespaces })]
  const object = child('ns-7', 'a', 'p')
  const { metadata } = object
  expect(storesAsked('wrote', () => cache.record(ConfigMap, object))).toBe(1)
  expect(storesAsked('wrote', () => other.record(ConfigMap, object))).toBe(2)
  expect([view, ...views].map((each) => each.get(metadata))).toEqual([object, object, object])
  expect(storesAsked('get', () => expect(cache.peek(ConfigMap, metadata)).toEqual(object))).toBe(1)
  expect(storesAsked('deleted', () => cache.forget(ConfigMap, metadata, metadata.uid))).toBe(1)
  expect(view.get(metadata)).toBeUndefined()
})

test("finding a parent's children asks only the namespaces that have some", () => {
  const { cache, view } = cacheOf()
  for (const namespace of namespaces) cache.record(ConfigMap, child(namespace, 'a', namespace))
  cache.record(ConfigMap, child('ns-9', 'b', 'ns-7'))
  const term = { indexer: byParent, values: ['ns-7'] }
  for (const find of [() => view.lookUp(byParent, 'ns-7'), () => view.candidates(undefined, undefined, [term])])
    expect(storesAsked('lookUp', () => expect(keysOf(find())).toEqual(['ns-7/a', 'ns-9/b']))).toBe(2)
})

test('a look-up finds what a scan finds, through writes, lists and namespaces that come and go', () => {
  const parents = ['p', 'q', 'r']
  const actions = ['observe', 'delete', 'write', 'bookmark', 'list', 'fill', 'evict', 'attach', 'detach']
  const step = fc.tuple(fc.constantFrom(...actions), fc.nat(2), fc.constantFrom('a', 'b'), fc.constantFrom(...parents))
  const property = fc.property(fc.array(step, { maxLength: 30, size: 'max' }), (steps) => {
    const view = new View(ConfigMap, {}, () => {})
    const informers = namespaces
      .slice(0, 40)
      .map((namespace) => new Informer(undefined, 'test', ConfigMap, { namespace }))
    for (const informer of informers) view.attach(informer)
    view.addIndex(byParent)
    for (const [action, i, name, parent] of steps) {
      const [{ store }, object] = [informers[i], child(namespaces[i], name, parent)]
      const key = formatKey(object.metadata)
      if (action === 'observe' || action === 'delete') store.observe(key, object, action === 'delete')
      else if (action === 'write') store.wrote(object, true)
      else if (action === 'bookmark') store.bookmark(String(version))
      else if (action === 'fill') store.fill(key, object)
      else if (action === 'evict') store.evict(key, () => false)
      else if (action === 'list') {
        const listing = store.beginList()
        store.addListed(listing, key, object)
        store.finishList(listing, String(version))
      } else view[action](informers[i])
      for (const each of parents)
        expect(keysOf(view.lookUp(byParent, each))).toEqual(
          keysOf([...view.values()].filter(({ data }) => data.parent === each)),
        )
    }
  })
  fc.assert(property, { seed: 1, numRuns: 100 })
})

test("an optional kind's CRD is reported when it comes and goes, and not once for each namespace", () => {
  const { view } = cacheOf({ ...ConfigMap, optional: true })
  const heard = []
  view.onServed(() => heard.push(view.served))
  for (const served of [false, true, false])
    for (const informer of view.informers) Object.assign(informer, { served }).emit('served')
  expect(heard).toEqual([false, true, false])
})

test('a watch that may be stale casts no doubt on the events of another namespace', () => {
  const { view } = cacheOf()
  vi.spyOn(view.informers[1], 'mayBeStale', 'get').mockReturnValue(false)
  expect([view.mayBeStale('ns-0'), view.mayBeStale('ns-1')]).toEqual([true, false])
})
