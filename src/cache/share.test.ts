import fc from 'fast-check'
import { expect, test } from 'vitest'
import { abortable } from '../client/http/waiting.ts'
import { ConfigMap } from '../kinds/index.ts'
import { catchUp } from './catch-up.ts'
import { Informer } from './informer.ts'
import { Share } from './share.ts'

const OWN = { id: 'own', needs: ({ metadata }, covers) => covers(metadata.name) }
const tick = () => new Promise((resolve) => setImmediate(resolve))

/** A history of changes, whose lists and watch move only by the steps that the test gives them. */
function history() {
  const [objects, events, waiting] = [new Map(), [], { list: [], watch: [] }]
  const version = () => String(events.length + 1)
  const turn = (of, signal) => abortable(new Promise((resolve) => waiting[of].push(resolve)), [signal])
  return {
    objects,
    step: (of) => waiting[of].splice(0).forEach((resolve) => resolve()),
    overtake: () => waiting.list.pop()?.(),
    change(name, isDeleted) {
      const [old, resourceVersion] = [objects.get(name), String(events.length + 2)]
      if (isDeleted && !old) return
      const object = { metadata: { name, uid: old?.metadata.uid ?? resourceVersion, resourceVersion } }
      if (isDeleted) objects.delete(name)
      else objects.set(name, object)
      events.push({ type: isDeleted ? 'DELETED' : old ? 'MODIFIED' : 'ADDED', object })
    },
    async listEach(_, { signal }, onItem) {
      const [listed, at] = [Array.from(objects.values()), version()]
      for (const object of listed) await turn('list', signal).then(() => onItem(object))
      await turn('list', signal)
      return at
    },
    async *watch(_, { resourceVersion, signal }) {
      for (let next = Number(resourceVersion) - 1; ;) {
        await turn('watch', signal)
        yield events[next] ? events[next++] : { type: 'BOOKMARK', object: { metadata: { resourceVersion: version() } } }
      }
    },
  }
}

const actions = [
  'write',
  'write',
  'delete',
  'gain',
  'gain',
  'lose',
  'list',
  'list',
  'list',
  'watch',
  'watch',
  'relist',
  'overtake',
]
const steps = fc.array(fc.tuple(fc.constantFrom(...actions), fc.constantFrom('a', 'b', 'c')), {
  minLength: 30,
  maxLength: 50,
})

test('however slots, lists and events interleave, an open slot lacks nothing and the store ends as its share', async () => {
  const property = fc.asyncProperty(steps, async (played) => {
    const [server, stopping] = [history(), new AbortController()]
    // Each object is a slot of its own. A slot's value stands for its term.
    const [slots, open, opening] = [new Map(), new Map(), new Set()]
    const covers = (key) => slots.has(key)
    const informer = new Informer(server, 'm', ConfigMap, {}, new Share(OWN, covers))
    const running = informer.run()
    const act = {
      write: (name) => server.change(name, false),
      delete: (name) => server.change(name, true),
      list: () => server.step('list'),
      watch: () => server.step('watch'),
      async overtake() {
        for (let i = 0; i < 4; i++) await tick().then(server.overtake)
      },
      relist: () => informer.relist(),
      gain(name) {
        if (slots.has(name)) return
        const term = { owed: server.objects.get(name) }
        slots.set(name, term)
        informer.share.move(covers, true)
        opening.add(term)
        void catchUp(server, informer, stopping.signal, 60_000).then(() => {
          opening.delete(term)
          if (slots.get(name) === term) open.set(name, term)
        })
      },
      lose(name) {
        for (const each of [slots, open]) each.delete(name)
        informer.share.move(covers, false)
        return informer.evict()
      },
    }
    const play = async (action, name?) => {
      await act[action](name)
      await tick()
      for (const [key, { owed }] of open)
        if (owed && owed === server.objects.get(key)) expect(informer.store.get(key)).toEqual(owed)
    }
    try {
      for (const [action, name] of played) await play(action, name)
      for (let i = 0; i < 30; i++) for (const action of ['list', 'watch']) await play(action)
      expect(opening.size).toBe(0)
      const share = [...server.objects.values()].filter(({ metadata }) => covers(metadata.name))
      expect(new Set(informer.store.values())).toEqual(new Set(share))
    } finally {
      informer.close()
      await running
    }
  })
  await fc.assert(property, { seed: 1, numRuns: 300 })
})

test('a view that opens late shares an informer only if nothing that it needs has been dropped', () => {
  const share = new Share(OWN, () => false)
  const named = (name) => ({ id: name, needs: ({ metadata }) => metadata.name === name })
  expect(share.admit(named('a'))).toBe(true)
  expect(['a', 'b'].map((name) => share.keeps({ metadata: { name } }))).toEqual([true, false])
  expect([OWN, named('a'), named('b'), undefined].map((rule) => share.admit(rule))).toEqual([true, true, false, false])
})
