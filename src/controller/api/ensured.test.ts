import fc from 'fast-check'
import { expect, test } from 'vitest'
import { withRecord } from '../reconcile/finalizers.ts'
import { ensuredKey, trimEnsured } from './ensured.ts'
import { marksOf } from './marks.ts'
import { currentRecord, fingerprint } from './record.ts'

const marks = marksOf('widgets', { name: 'widget' })
const parentWith = (annotations) => ({ metadata: { namespace: 'a', name: 'w', uid: 'u', annotations } })
const idsOf = (length, size = 20) => Array.from({ length }, (_, i) => `secrets/a/${i}-`.padEnd(size, 'x'))
const foundIn = (object, id) => {
  const record = currentRecord(object, marks)
  return record.children[ensuredKey(record, id)]
}

/** The parent after a reconcile that has ensured these children. */
function reconciled(object, ids) {
  const record = currentRecord(object, marks)
  for (const id of ids) (record.children ??= {})[ensuredKey(record, id)] = '0123456789ab'
  trimEnsured(record, new Set(ids))
  return { metadata: withRecord(object, record, true, marks, {}) }
}

test('a few children are recorded by id, and many by a hash that never changes', () => {
  const [few, many] = [2, 1000].map((count) => currentRecord(reconciled(parentWith(), idsOf(count)), marks).children)
  expect(Object.keys(few)).toEqual(['secrets/a/0-xxxxxxxx', 'secrets/a/1-xxxxxxxx'])
  expect(Object.keys(many)[0]).toBe('#af8c347e6b')
})

test.each(['record', 'ensured'])('a long "%s" annotation with plain ids keeps every entry', (name) => {
  const ids = idsOf(800, 270)
  const children = Object.fromEntries(ids.map((id, i) => [id, String(i)]))
  const stored = JSON.stringify({ for: fingerprint(parentWith()), children })
  const old = parentWith({ [`widgets.setpoint.dev/widget.${name}`]: stored })
  const record = currentRecord({ metadata: withRecord(old, currentRecord(old, marks), true, marks, {}) }, marks)
  expect(foundIn(old, ids[799])).toBe('799')
  expect(ids.map((id) => record.children[ensuredKey(record, id)])).toEqual(Object.values(children))
})

test('4,500 children are all recorded, however long their names', () => {
  const ids = idsOf(4500, 330)
  expect(foundIn(reconciled(parentWith(), ids), ids.at(-1))).toBe('0123456789ab')
})

test('the annotations always fit, and a second reconcile changes nothing', () => {
  const counts = fc.array(fc.integer({ min: 1, max: 6000 }), { minLength: 1, maxLength: 2 })
  const property = fc.property(counts, fc.nat(330), fc.nat(245_000), (all, size, filled) => {
    let object = parentWith({ filler: 'x'.repeat(filled) })
    for (const ids of all.map((count) => idsOf(count, size))) {
      object = reconciled(object, ids)
      expect(Object.entries(object.metadata.annotations).flat().join('').length).toBeLessThan(256 * 1024)
      expect(reconciled(object, ids)).toEqual(object)
    }
  })
  fc.assert(property, { seed: 1, numRuns: 12 })
})
