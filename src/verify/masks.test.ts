import fc from 'fast-check'
import { expect, test } from 'vitest'
import { ConfigMap, Secret } from '../kinds/index.ts'
import { Masks } from './masks.ts'
import { formatDiff, SecretValues } from './report.ts'
import { snapshotOfObject } from './snapshot.ts'

const state = (maps, namespace = 'test-abcde') => ({
  tallies: [],
  things: Object.entries(maps).map(([name, data]) =>
    snapshotOfObject(
      ConfigMap,
      { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name, namespace }, data },
      namespace,
      false,
    ),
  ),
})

test('a value that varies is masked, and its absence is not', () => {
  const masks = new Masks([[state({ a: { token: '1', size: '1' } })], [state({ a: { token: '2', size: '1' } })]])
  const clean = state({ a: { token: '1', size: '1' } })
  expect(masks.states(clean, state({ a: { token: '3', size: '1' } }))).toEqual([])
  expect(masks.states(clean, state({ a: { size: '2' } })).map(({ path }) => path)).toEqual(['data.token', 'data.size'])
})

test('namespaces, UIDs and times never differ', () => {
  const run = (namespace, uid, date) =>
    state({ [`a-${namespace}`]: { [namespace]: `${namespace} ${uid} at ${date.toISOString()}` } }, namespace)
  const date = fc.date({ min: new Date(0), max: new Date(4e12), noInvalidDate: true })
  fc.assert(
    fc.property(fc.uuid(), fc.uuid(), date, date, (a, b, c, d) => {
      expect(new Masks([]).states(run('test-abcde', a, c), run('test-fghij', b, d))).toEqual([])
    }),
    { seed: 1 },
  )
})

test('objects with random names are matched up, and still compared and counted', () => {
  const run = (id, size = '1') =>
    state({ [`web-${id}`]: { size }, [`db-${id}`]: { size: '5' }, index: { web: `web-${id}` } })
  const masks = new Masks([[run('aaa')], [run('bbb')]])
  expect(masks.learned).toEqual([])
  expect(masks.states(run('aaa'), run('ccc'))).toEqual([])
  expect(masks.states(run('aaa'), run('ccc', '2'))).toMatchObject([{ path: 'data.size', actual: '"2"' }])
})

test('a masked digest must still change where it changes in clean runs', () => {
  const digest = (value) => state({ pods: { digest: value } })
  const masks = new Masks([['a', 'b'].map(digest), ['c', 'd'].map(digest)])
  expect(masks.missedChanges(1, digest('e'), digest('f'))).toEqual([])
  expect(masks.missedChanges(1, digest('e'), digest('e'))).toMatchObject([{ path: 'data.digest' }])
})

test('an ignored path covers what is below it, and not its namesakes', () => {
  const masks = new Masks([], [{ kind: ConfigMap, name: 'a', path: 'data.at', reason: 'A clock.' }])
  const differences = masks.states(
    state({ a: { at: { x: '1' }, atom: '1' } }),
    state({ a: { at: { x: '2' }, atom: '2' } }),
  )
  expect(differences.map(({ path }) => path)).toEqual(['data.atom'])
})

test('no part of a Secret shows in a diff, even where a long value is cut or a snapshot has normalized it', () => {
  const value = `hunter2 "${'x'.repeat(300)}" in test-abcde`
  const secrets = new SecretValues()
  secrets.add({ apiVersion: Secret.apiVersion, kind: 'Secret', stringData: { value } }, 'test-abcde')
  const differences = new Masks([]).states(state({ a: { leak: 'none' } }), state({ a: { leak: `is ${value}` } }))
  expect(formatDiff(differences, (text) => secrets.redact(text))).toBe(
    'ConfigMap a\n- data.leak: "none"\n+ data.leak: "is (masked)"',
  )
})
