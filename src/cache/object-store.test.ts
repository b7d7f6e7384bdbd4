import fc from 'fast-check'
import { expect, test } from 'vitest'
import { ObjectStore } from './object-store.ts'

const object = (name, uid, version, colour = 'red') => ({
  metadata: { name, uid, resourceVersion: String(version) },
  colour,
})
const byColour = ({ colour }) => [colour]

function list(store, version, ...objects) {
  const listing = store.beginList()
  for (const each of objects) store.addListed(listing, each.metadata.name, each)
  return [...store.finishList(listing, String(version))]
}

test('shows a write until the watch passes it, comparing versions beyond 2^53', () => {
  const store = new ObjectStore()
  list(store, '9007199254740992', object('a', 'u', '9007199254740992'))
  store.wrote(object('a', 'u', '9007199254740993', 'blue'), true)
  expect(store.get('a').colour).toBe('blue')
  store.observe('a', object('a', 'u', '9007199254740994', 'green'), false)
  expect(store.get('a').colour).toBe('green')
})

test('reports the same name with a new UID as a delete and an add', () => {
  const store = new ObjectStore()
  const [old, current] = [object('a', 'u1', 1), object('a', 'u2', 5)]
  list(store, 1, old)
  expect(list(store, 5, current)).toEqual([
    { key: 'a', old },
    { key: 'a', current },
  ])
})

test('a relist clears a ghost, and reports it as deleted', () => {
  const store = new ObjectStore()
  list(store, 1)
  const ghost = object('a', 'u', 2)
  store.wrote(ghost, true)
  expect(list(store, 3)).toEqual([{ key: 'a', old: ghost }])
  expect(store.get('a')).toBeUndefined()
})

test('a relist follows a server whose versions went back, as after a restore', () => {
  const store = new ObjectStore()
  list(store, 100, object('a', 'u', 100))
  store.wrote(object('a', 'u', 101, 'blue'), true)
  list(store, 50, object('a', 'u', 40, 'green'))
  expect(store.get('a').colour).toBe('green')
})

test('hides an object that a write took out of the selection', () => {
  const store = new ObjectStore()
  list(store, 1, object('a', 'u', 1))
  store.wrote(object('a', 'u', 2), false)
  expect([...store.values()]).toEqual([])
})

test('bypasses the overlay for versions that cannot be ordered', () => {
  const store = new ObjectStore()
  list(store, 'x1', object('a', 'u', 'x1'))
  store.wrote(object('a', 'u', 'x2', 'blue'), true)
  expect(store.get('a').colour).toBe('red')
})

test('under any lag it never shows less than its own writes, and ends equal to the server', () => {
  const name = fc.constantFrom('a', 'b', 'c')
  const action = fc.oneof(
    { weight: 4, arbitrary: fc.record({ put: name, colour: fc.constantFrom('red', 'blue'), own: fc.boolean() }) },
    { weight: 2, arbitrary: fc.record({ remove: name, own: fc.boolean() }) },
    { weight: 3, arbitrary: fc.constant({ deliver: true }) },
    { weight: 1, arbitrary: fc.constant({ beginList: true }) },
  )
  const property = fc.property(fc.array(action, { maxLength: 60, size: 'max' }), (actions) => {
    const store = new ObjectStore()
    store.addIndex(byColour)
    const server = new Map()
    const told = new Map()
    const [ownVersion, ownDeleted] = [new Map(), new Set()]
    let [version, events, listing] = [1, [], undefined]
    const tell = (changes) => {
      for (const { key, current } of changes)
        if (current) told.set(key, current)
        else told.delete(key)
    }
    const deliver = () => {
      if (listing) {
        for (const [key, each] of listing.objects) store.addListed(listing.begun, key, each)
        tell(store.finishList(listing.begun, listing.version))
        listing = undefined
      } else if (events.length > 0) tell(store.observe(...events.shift()))
    }
    list(store, version)
    for (const each of actions) {
      if (each.put) {
        const next = object(each.put, server.get(each.put)?.metadata.uid ?? `uid-${version}`, ++version, each.colour)
        server.set(each.put, next)
        events.push([each.put, next, false])
        if (each.own) store.wrote(next, ownVersion.set(each.put, version).size > 0)
      } else if (each.remove && server.has(each.remove)) {
        const { metadata, colour } = server.get(each.remove)
        server.delete(each.remove)
        events.push([each.remove, object(each.remove, metadata.uid, ++version, colour), true])
        if (each.own && store.get(each.remove)?.metadata.uid === metadata.uid) {
          ownDeleted.add(metadata.uid)
          store.deleted(each.remove, metadata.uid)
        }
      } else if (each.deliver) deliver()
      else if (each.beginList)
        [listing, events] = [{ begun: store.beginList(), objects: new Map(server), version: String(version) }, []]

      for (const [key, written] of ownVersion) {
        const shown = store.get(key)
        if (shown) expect(Number(shown.metadata.resourceVersion)).toBeGreaterThanOrEqual(written)
        else expect(Number(server.get(key)?.metadata.resourceVersion)).not.toBe(written)
      }
      const values = [...store.values()]
      expect(values.filter(({ metadata }) => ownDeleted.has(metadata.uid))).toEqual([])
      expect(new Set(store.lookUp(byColour, 'red'))).toEqual(new Set(values.filter(({ colour }) => colour === 'red')))
    }
    while (listing || events.length > 0) deliver()
    expect(new Map([...store.values()].map((each) => [each.metadata.name, each]))).toEqual(server)
    expect(told).toEqual(server)
  })
  fc.assert(property, { seed: 1, numRuns: 400 })
})
