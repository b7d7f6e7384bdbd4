import fc from 'fast-check'
import { expect, test } from 'vitest'
import { z } from 'zod'
import { withoutMarks } from '../../controller/api/marks.ts'
import { defineConversion, defineKind } from '../../index.ts'
import { sortedJson } from '../../resource/json.ts'
import { gateways } from '../fixtures/gateways.ts'
import { sites } from '../fixtures/sites.ts'
import { groupVersions } from './conversion.ts'
import { convert } from './convert.ts'

const wire = (value) => JSON.parse(sortedJson(value))
const object = ({ apiVersion, kind }, spec, status) =>
  wire({ apiVersion, kind, metadata: { name: 'a', uid: 'u' }, spec, status })
const converter = (conversions) => {
  const [versions] = groupVersions([], conversions)
  return (kind, given) => wire(convert(versions, wire(given), kind.apiVersion))
}
const { Alpha, Beta, Gateway, conversions } = gateways('example.com')
const as = converter(conversions)

const word = fc.constantFrom('a', 'b', 'c', 'd', 'constructor', '__proto__')
const small = fc.nat(3)
const some = (fields, requiredKeys = []) => fc.record(fields, { requiredKeys, noNullPrototype: true })
const ports = (more) =>
  fc.uniqueArray(some({ name: word, number: small, protocol: word, ...more }, ['name', 'number', 'protocol']), {
    selector: ({ name }) => name,
  })
const routes = (more) => fc.array(some({ path: word, to: word, ...more }, ['path', 'to']), { maxLength: 4 })
const old = { domain: word, secret: word, listeners: ports(), routes: routes(), mode: fc.constantFrom('slow', 'fast') }
const specs = new Map([
  [Alpha, some({ ...old, legacy: word })],
  [Beta, some({ ...old, note: word })],
  [
    Gateway,
    some({
      host: word,
      replicas: small,
      mode: fc.constantFrom('slow', 'fast', 'turbo'),
      tls: some({ secret: word, minVersion: word }, ['secret']),
      ports: ports({ idle: small }),
      routes: routes({ weight: small }),
      zones: fc.uniqueArray(word),
      limits: fc.dictionary(word, small),
    }),
  ],
])
const kinds = fc.constantFrom(...specs.keys())
const written = kinds.chain((kind) => specs.get(kind).map((spec) => [kind, spec]))
const check = (...args) => fc.assert(fc.property(...args), { seed: 1, numRuns: 300 })

test('an object is the same after any trip, and a second trip writes nothing new', () =>
  check(written, fc.array(kinds, { maxLength: 4 }), ([kind, spec], trip) => {
    const first = object(kind, spec, kind === Gateway ? { url: 'u', id: 'i' } : { url: 'u' })
    const travel = (from) => [...trip, kind].reduce((each, next) => as(next, each), from)
    const back = travel(first)
    expect(sortedJson([back.spec, back.status])).toBe(sortedJson([first.spec, first.status]))
    expect(sortedJson(travel(back))).toBe(sortedJson(back))
  }))

test('any edit through another version reads back as it was written', () =>
  check(written, written, ([kind, spec], [other, edit]) => {
    const view = as(other, object(kind, spec))
    const edited = { ...view, spec: wire(edit) }
    expect(sortedJson(as(other, as(kind, edited)).spec)).toBe(sortedJson(edit))
  }))

test('items keep their own fields when a list is shuffled, cut, added to and edited', () =>
  check(fc.shuffledSubarray([0, 1, 2, 3, 4, 5]), fc.subarray([0, 1, 2, 3]), (after, edited) => {
    const lists = (ids, changed, isKept) => ({
      ports: ids.map((id) => ({ name: `p${id}`, number: changed.includes(id) ? 99 : id, idle: isKept(id) })),
      routes: ids.map((id) => ({ path: `/${id}`, to: changed.includes(id) ? 'new' : 'same', weight: isKept(id) })),
    })
    const before = lists([0, 1, 2, 3], [], (id) => id)
    const view = as(Alpha, object(Gateway, before))
    const { ports, routes } = lists(after, edited, () => undefined)
    const { spec } = as(Gateway, { ...view, spec: { listeners: ports, routes } })
    expect(spec).toEqual(lists(after, edited, (id) => (id < 4 ? id : undefined)))
  }))

test('no annotation makes a conversion throw, or changes what the version shows', () => {
  const view = as(Beta, object(Gateway, { host: 'h', replicas: 3, ports: [{ name: 'a', number: 1 }] }, { url: 'u' }))
  const [key] = Object.keys(view.metadata.annotations)
  const name = fc.constantFrom('host', 'ports', 'tls', 'url', 'limits', 'annotations', '__proto__', 'polluted')
  const step = fc.oneof(name, fc.record({ key: fc.jsonValue() }), fc.constant({ key: { name: 'a' } }))
  const path = fc.tuple(fc.constantFrom('spec', 'status', 'metadata'), fc.array(step, { maxLength: 3 }))
  const json = fc.jsonValue({ maxDepth: 2 })
  const fields = { path: path.map((each) => each.flat()), depth: small, uid: fc.constant('u') }
  const loss = some({ ...fields, value: fc.oneof(word, json), items: json, order: json }, Object.keys(fields))
  check(fc.oneof(fc.string(), fc.json(), loss.map(sortedJson), loss.map(sortedJson)), (text) => {
    const stored = as(Gateway, { ...view, metadata: { ...view.metadata, annotations: { [key]: text } } })
    expect(as(Beta, { ...stored, metadata: { name: 'a' } })).toMatchObject({ spec: view.spec, status: view.status })
    expect({}.polluted).toBeUndefined()
  })
})

/** Writes `spec` in the newer of two versions, replaces it with `edit` in the older, and reads the newer. */
function afterEdit([older, newer, up, down], spec, edit) {
  const [Old, New] = [older, newer].map((fields, i) =>
    defineKind({ group: 'example.com', kind: 'Thing', version: `v${i + 1}`, spec: z.object(fields) }),
  )
  const to = converter([
    defineConversion(Old, New, { up: ({ spec }) => ({ spec: up(spec) }), down: ({ spec }) => ({ spec: down(spec) }) }),
  ])
  const view = to(Old, object(New, spec))
  return to(New, { ...view, spec: { ...view.spec, ...edit } }).spec
}

const text = z.string().optional()
const same = (spec) => spec
const units = [
  { millis: z.int(), note: text },
  { amount: z.int(), unit: z.string(), note: text },
  ({ millis, note }) => ({ amount: millis, unit: 'ms', note }),
  ({ amount, unit, note }) => ({ millis: unit === 's' ? amount * 1000 : amount, note }),
]
const first = [
  { host: text },
  { hosts: z.array(z.string()).optional() },
  ({ host }) => ({ hosts: host && [host] }),
  ({ hosts }) => ({ host: hosts?.[0] }),
]
const variant = (type, more) => z.object({ type: z.literal(type), ...more })
const store = (more) => z.discriminatedUnion('type', [variant('s3', more), variant('disk')])
const login = z.union([z.object({ user: z.string(), key: z.string() }), z.object({ token: z.string() })])
const union = [{ store: store() }, { store: store({ region: text }), login }, same, same]
const mapped = [
  { env: z.record(z.string(), z.string()) },
  { env: z.array(z.object({ name: z.string(), value: z.string() })) },
  ({ env }) => ({ env: Object.entries(env).map(([name, value]) => ({ name, value })) }),
  ({ env }) => ({ env: Object.fromEntries(env.map(({ name, value }) => [name, value])) }),
]
const env = (...pairs) => ({ env: pairs.map(([name, value]) => ({ name, value })) })
const item = z.object({ a: z.int(), b: z.int() })
const nameless = [{ list: z.array(item) }, { list: z.array(item.extend({ own: text })) }, same, same]
const list = (...items) => ({ list: items.map(([a, b, own]) => ({ a, b, own })) })
const route = z.object({ path: z.string(), to: z.string(), protocol: z.string() })
const routed = [{ routes: z.array(route) }, { routes: z.array(route.extend({ token: text })) }, same, same]
const only = (path, to, token) => ({ routes: [{ path, to, protocol: 'TCP', token }] })
const s3 = { store: { type: 's3', region: 'r' }, login: { user: 'u', key: 'k' } }

test.each([
  ['keeps a unit', units, { amount: 2, unit: 's' }, { note: 'n' }, { amount: 2, unit: 's', note: 'n' }],
  ['drops the unit of an edited amount', units, { amount: 2, unit: 's' }, { millis: 5 }, { amount: 5, unit: 'ms' }],
  ['keeps the items after the first', first, { hosts: ['a', 'b'] }, { host: 'c' }, { hosts: ['c', 'b'] }],
  ['does not bring back a removed list', first, { hosts: ['a', 'b'] }, { host: undefined }, {}],
  ['does not mix alternatives', union, s3, { store: { type: 'disk' } }, { ...s3, store: { type: 'disk' } }],
  ['keeps the order of what was a map', mapped, env('z1', 'a2'), { env: { a: '3', z: '1' } }, env('z1', 'a3')],
  ['follows an edited item', routed, only('/a', 'x', 't'), only('/b', 'x'), only('/b', 'x', 't')],
  ['gives a new item nothing of the one it replaces', routed, only('/a', 'x', 't'), only('/b', 'y'), only('/b', 'y')],
  ['does not guess between twins', nameless, list([1, 1, 'x'], [1, 1, 'y']), list([1, 1]), list([1, 1])],
  ['does not guess between look-alikes', nameless, list([1, 2, 'x'], [3, 4, 'y']), list([3, 2]), list([3, 2])],
])('an edit through the older version %s', (_, versions, spec, edit, expected) => {
  expect(afterEdit(versions, spec, edit)).toEqual(expected)
})

test('the stored form is stable, and handlers do not see it', () => {
  const view = as(Beta, object(Gateway, { replicas: 3, ports: [{ name: 'a', number: 1, idle: 2 }] }, { id: 'i' }))
  expect(view.metadata.annotations).toMatchInlineSnapshot(`
    {
      "v1.13a99b9395c6.conversion.setpoint.dev/kept": "{"depth":3,"path":["spec","ports",{"key":{"name":"a"}},"idle"],"value":2}",
      "v1.74a3675bfc36.conversion.setpoint.dev/kept": "{"depth":1,"path":["status","id"],"uid":"u","value":"i"}",
      "v1.b4617da754e6.conversion.setpoint.dev/kept": "{"depth":2,"path":["spec","replicas"],"seen":"6b86b273ff34fce1"}",
      "v1.b81b7a44f3bd.conversion.setpoint.dev/kept": "{"depth":2,"path":["spec","replicas"],"seen":"6b86b273ff34fce1","value":3}",
    }
  `)
  expect(withoutMarks(view).metadata.annotations).toBeUndefined()
})

test('a conversion that keeps fields in its own annotation gets no other', () => {
  const { Alpha, Site, conversions } = sites('example.com')
  const view = converter(conversions)(Alpha, object(Site, { host: 'h', port: 1, replicas: 3 }, { link: 'l' }))
  expect(view.metadata.annotations).toEqual({ 'example.com/replicas': '3' })
})

test('an integer that JavaScript has rounded is not kept as if it were exact', () => {
  const view = as(Beta, object(Gateway, { limits: { a: 2 ** 60 } }))
  expect(() => as(Gateway, view)).toThrow('setpoint.dev/incomplete')
})
