import fc from 'fast-check'
import { expect, test } from 'vitest'
import { Informer } from '../../cache/informer.ts'
import { View } from '../../cache/view.ts'
import { Pod } from '../../kinds/index.ts'
import { formatKey } from '../../resource/object.ts'
import { ReadTracker } from './read-tracker.ts'
import { criteriaOf, select } from './sources.ts'

const range = (length) => Array.from({ length }, (_, i) => i)
const keysOf = (objects) => objects.map(({ metadata }) => formatKey(metadata)).sort()

let version = 0
function pod(namespace, name, labels, nodeName) {
  return { metadata: { namespace, name, labels, uid: name, resourceVersion: String(++version) }, spec: { nodeName } }
}

/** A source whose watches are never started: the test fills their stores. */
function sourceOf(namespaces = [undefined]) {
  const view = new View(Pod, {}, () => {})
  for (const namespace of namespaces) view.attach(new Informer(undefined, 'test', Pod, { namespace }))
  const byNode = ({ spec }) => (spec.nodeName ? [spec.nodeName] : [])
  view.addIndex(byNode)
  const storeOf = ({ metadata }) =>
    view.informers.find(({ selection }) => (selection.namespace ?? metadata.namespace) === metadata.namespace).store
  const observe = (object, gone = false) => storeOf(object).observe(formatKey(object.metadata), object, gone)
  return {
    view,
    indexers: new Map([['node', byNode]]),
    observe,
    wrote: (object) => storeOf(object).wrote(object, true),
  }
}

/** Each pod is alone in its namespace, on its node and with its labels, but for one label that all have. */
const loner = (i) => pod(`ns-${i}`, `pod-${i}`, { app: 'web', instance: `i-${i}`, [`own-${i}`]: '' }, `node-${i}`)
const cached = [
  ['a namespace', (i) => ({ namespace: `ns-${i}` })],
  ['a namespace and a common label', (i) => ({ namespace: `ns-${i}`, labels: { app: 'web' } })],
  ['a common and a rare label', (i) => ({ labels: { app: 'web', instance: `i-${i}` } })],
  ['an index', (i) => ({ index: { node: `node-${i}` } })],
]

test.each(cached)('a list by %s looks at no other object, whether watched or just written', (_, queryOf) => {
  const source = sourceOf()
  const touched = new Set()
  const spied = (i) => new Proxy(loner(i), { get: (target, field) => (touched.add(i), target[field]) })
  for (const i of range(1000)) source.observe(spied(i))
  for (const i of range(1000)) source.wrote(spied(1000 + i))
  select(source, queryOf(0))
  touched.clear()
  expect(keysOf([7, 1007].flatMap((i) => select(source, queryOf(i))))).toEqual(['ns-1007/pod-1007', 'ns-7/pod-7'])
  expect([...touched]).toEqual([7, 1007])
})

test.each([
  ...cached,
  ['a field', (i) => ({ fields: `spec.nodeName=node-${i}` })],
  ['a label that exists', (i) => ({ labels: { matchExpressions: [{ key: `own-${i}`, operator: 'Exists' }] } })],
])('a change is tested against few of 2,000 queries by %s', (_, queryOf) => {
  const [source, tracker] = [sourceOf(), new ReadTracker()]
  let tests = 0
  for (const i of range(2000)) {
    const { terms, matches } = criteriaOf(queryOf(i), source)
    tracker.note(`reader-${i}`, Pod, `query-${i}`, { terms, matches: (object) => (tests++, matches(object)) })
  }
  expect([...tracker.readersOf(Pod, 'ns-7/pod-7', [loner(7)])]).toEqual(['reader-7'])
  expect(tests).toBeLessThanOrEqual(2)
})

const [namespace, value] = [fc.constantFrom('x', 'y'), fc.constantFrom('a', 'b', 'c')]
const maybe = (arbitrary) => fc.option(arbitrary, { nil: undefined, freq: 2 })
const labelKey = fc.constantFrom('app', 'tier')
const pods = fc.tuple(namespace, fc.nat(99).map(String), fc.dictionary(labelKey, value), maybe(value))
const requirement = fc.oneof(
  fc.record({ key: labelKey, operator: fc.constantFrom('In', 'NotIn'), values: fc.array(value, { minLength: 1 }) }),
  fc.record({ key: labelKey, operator: fc.constantFrom('Exists', 'DoesNotExist') }),
)
const queries = fc.record({
  namespace: maybe(namespace),
  labels: maybe(fc.array(requirement, { maxLength: 2 }).map((matchExpressions) => ({ matchExpressions }))),
  fields: maybe(fc.constantFrom('spec.nodeName=a', 'spec.nodeName!=a', 'spec.nodeName=')),
  index: maybe(value.map((node) => ({ node }))),
})

test('a list gives what a scan would, whenever its indexes were built', () => {
  const step = fc.record({ made: pods, how: fc.constantFrom('seen', 'gone', 'written'), query: queries })
  const [seed, steps] = [fc.array(pods, { minLength: 120, maxLength: 120 }), fc.array(step, { minLength: 20 })]
  const property = fc.property(fc.constantFrom([undefined], ['x', 'y']), seed, steps, (namespaces, first, rest) => {
    const source = sourceOf(namespaces)
    for (const made of first) source.observe(pod(...made))
    for (const { made, how, query } of rest) {
      if (how === 'written') source.wrote(pod(...made))
      else source.observe(pod(...made), how === 'gone')
      const scanned = [...source.view.values()].filter(criteriaOf(query, source).matches)
      expect(keysOf(select(source, query))).toEqual(keysOf(scanned))
    }
  })
  fc.assert(property, { seed: 1, numRuns: 30 })
})

test('a change wakes exactly the readers whose remembered queries match it', () => {
  const step = fc.record({ reader: fc.nat(5).map(String), query: maybe(queries), made: pods })
  const property = fc.property(fc.array(step, { maxLength: 40, size: 'max' }), (steps) => {
    const [source, tracker] = [sourceOf(), new ReadTracker()]
    let remembered = []
    for (const { reader, query, made } of steps) {
      if (query) {
        const criteria = criteriaOf(query, source)
        tracker.note(reader, Pod, JSON.stringify(query), criteria)
        remembered.push({ reader, criteria })
      } else {
        tracker.retain(reader)
        remembered = remembered.filter((each) => each.reader !== reader)
      }
      const object = pod(...made)
      const expected = remembered.filter(({ criteria }) => criteria.matches(object)).map((each) => each.reader)
      expect(new Set(tracker.readersOf(Pod, formatKey(object.metadata), [object]))).toEqual(new Set(expected))
    }
  })
  fc.assert(property, { seed: 1, numRuns: 100 })
})
