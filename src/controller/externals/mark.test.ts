import fc from 'fast-check'
import { expect, test } from 'vitest'
import { marksOf } from '../api/marks.ts'
import { currentRecord } from '../api/record.ts'
import { markFor, obstacleTo, standingOf } from './mark.ts'

const marks = marksOf('widgets', { name: 'widget' })

/** A parent, made from the export of `from` if that is given. */
function parent(name, uid, from, cluster = 'aaaaaaaa', more) {
  const annotations = from && { [marks.record]: JSON.stringify(from.record), ...more }
  const object = { metadata: { name, namespace: 'n', uid, annotations } }
  return { object, marks, cluster, record: currentRecord(object, marks) }
}

test('the stored form of a mark stays as it is', () => {
  expect(markFor(parent('w', 'uid'))).toMatchInlineSnapshot(`"a46350aa9e77-0c18f38cd733-0c18f38cd733-aaaaaaaa"`)
})

test('a mark that names no cluster is still that of its holder', () => {
  const mark = 'a46350aa9e77-0c18f38cd733-0c18f38cd733'
  expect(standingOf(parent('w', 'uid'), mark)).toBe('own')
  expect(markFor(parent('w', 'uid'), mark)).toBe(mark)
})

test('a restore in another cluster takes a thing only with an annotation that names that cluster', () => {
  const original = parent('w', '1')
  const inCluster = (cluster, movedTo) =>
    standingOf(parent('w', '2', original, cluster, { 'setpoint.dev/moved-to': movedTo }), markFor(original))
  expect([inCluster('bbbbbbbb'), inCluster('bbbbbbbb', 'bbbbbbbb'), inCluster('cccccccc', 'bbbbbbbb')]).toEqual([
    'elsewhere',
    'restored',
    'elsewhere',
  ])
  expect(obstacleTo('elsewhere', true, 'bbbbbbbb')).toContain('setpoint.dev/moved-to=bbbbbbbb')
})

test('a renamed controller still knows what a restored parent had', () => {
  const original = parent('w', '1')
  const renamed = { ...parent('w', '2', original), marks: marksOf('widgets', { name: 'new', formerNames: ['widget'] }) }
  expect(standingOf(renamed, markFor(original))).toBe('restored')
})

test('another operator of the same object has no claim', () => {
  const original = parent('w', '1')
  expect(standingOf({ ...original, marks: marksOf('others', { name: 'widget' }) }, markFor(original))).toBe('foreign')
})

test('through any copies and restores, one object holds a thing, and only a restore takes it over', () => {
  const steps = fc.array(fc.record({ from: fc.nat(), name: fc.constantFrom('w', 'copy') }), { maxLength: 4 })
  const holds = fc.property(steps, (all) => {
    const parents = [parent('w', 'first')]
    let mark = markFor(parents[0])
    for (const [i, { from, name }] of all.entries()) {
      const made = parent(name, `uid-${i}`, parents[from % parents.length])
      const standing = standingOf(made, mark)
      expect(standing).toBe(name === 'w' ? 'restored' : 'foreign')
      if (!obstacleTo(standing, true)) mark = markFor(made, mark)
      parents.push(made)
      const holders = parents.filter((each) => !obstacleTo(standingOf(each, mark, true), true))
      expect(holders).toEqual([parents.findLast(({ object }) => object.metadata.name === 'w')])
    }
  })
  fc.assert(holds, { seed: 1 })
})
