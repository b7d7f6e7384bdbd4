import fc from 'fast-check'
import { expect, test } from 'vitest'
import { audit } from './audit.ts'
import { ObjectStore } from './object-store.ts'

const steps = fc.array(fc.record({ name: fc.constantFrom('a', 'b', 'c'), remove: fc.boolean() }), { maxLength: 6 })

/** Plays the steps on a copy of a server. A state's generation names its history, so no two histories share a state. */
function play(from, history, actions) {
  const server = { version: from.version, objects: new Map(from.objects), events: [...from.events] }
  for (const { name, remove } of actions) {
    const resourceVersion = String(++server.version)
    const old = server.objects.get(name)
    const uid = old?.metadata.uid ?? `${history}-${resourceVersion}`
    const object = { metadata: { name, uid, resourceVersion, generation: history } }
    if (remove) server.objects.delete(name)
    else server.objects.set(name, object)
    if (old || !remove) server.events.push([name, object, remove])
  }
  return server
}

test('whatever a restore loses is found or awaited, and a plain outage never counts as one', async () => {
  const property = fc.asyncProperty(steps, steps, steps, fc.boolean(), async (first, second, third, restored) => {
    const backup = play({ version: 1, objects: [], events: [] }, 1, first)
    const seen = play(backup, 2, second)
    const server = play(restored ? backup : seen, 3, third)
    const store = new ObjectStore()
    for (const event of seen.events) store.observe(...event)
    store.bookmark(String(seen.version))
    const listEach = async (_, __, take) => (server.objects.forEach((each) => take(each)), String(server.version))

    const { diverged, missing } = await audit({ listEach }, {}, {}, store)
    for (const event of server.events.filter(([, { metadata }]) => Number(metadata.resourceVersion) > seen.version)) {
      store.observe(...event)
      missing.delete(event[0])
    }
    const relists = diverged || missing.size > 0
    if (!restored) expect(relists).toBe(false)
    if (server.version < seen.version) expect(relists).toBe(true)
    if (!relists) expect(new Set(store.values())).toEqual(new Set(server.objects.values()))
  })
  await fc.assert(property, { seed: 1, numRuns: 1000 })
})

test.each([
  ['update', (store, a) => store.wrote({ metadata: { ...a.metadata, resourceVersion: '6' } }, true)],
  ['create', (store) => store.wrote({ metadata: { name: 'b', uid: 'v', resourceVersion: '6' } }, true)],
  ['delete', (store) => store.deleted('a', 'u')],
])('an own %s that a restore undid is found, and the next list reports it', async (_, write) => {
  const a = { metadata: { name: 'a', uid: 'u', resourceVersion: '5' } }
  const store = new ObjectStore()
  store.observe('a', a, false)
  write(store, a)
  const listEach = async (_, __, take) => (take(a), '9')
  expect((await audit({ listEach }, {}, {}, store)).diverged).toBe(true)

  const listing = store.beginList()
  store.addListed(listing, 'a', a)
  expect([...store.finishList(listing, '9')]).toHaveLength(1)
  expect(store.values()).toEqual([a])
})
