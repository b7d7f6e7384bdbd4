import fc from 'fast-check'
import { expect, test } from 'vitest'
import { marksOf } from '../api/marks.ts'
import { marked, relationOf } from './ownership.ts'
import { currentRecord, storedRecord } from '../api/record.ts'

const marks = marksOf('op', { name: 'site' })
const keys = fc.record({ namespace: fc.constantFrom('a', 'b', 'c'), name: fc.constantFrom('x', 'y') })
const origins = fc.constantFrom('applied', 'ensured', 'replaced', 'created')

function ownerOf(key, uid, record) {
  const annotations = record && { [marks.record]: JSON.stringify(record) }
  const object = { apiVersion: 'example.com/v1', kind: 'Site', metadata: { ...key, uid, annotations } }
  return { object, marks, record: currentRecord(object, marks) }
}

const childOf = (owner, key, origin) => ({ metadata: marked(owner, key, origin, key) })
const withoutOwners = ({ metadata }, change) => ({ metadata: { ...metadata, ownerReferences: undefined, ...change } })
const check = (...args) => fc.assert(fc.property(...args), { seed: 1, numRuns: 500 })

test('a child is one only for the very parent that made it, and only under its own key', () => {
  check(keys, keys, keys, keys, origins, fc.boolean(), (parentKey, key, otherParentKey, otherKey, origin, isCopy) => {
    const parent = ownerOf(parentKey, 'first')
    const child = childOf(parent, key, origin)
    const other = ownerOf(otherParentKey, 'second', isCopy ? parent.record : undefined)
    const copy = { metadata: { ...child.metadata, ...otherKey } }
    expect(relationOf(parent, child)).toBe('child')
    expect(relationOf(parent, copy) === 'child').toBe(
      key.name === otherKey.name && key.namespace === otherKey.namespace,
    )
    for (const each of [child, copy, withoutOwners(child)]) expect(relationOf(other, each)).not.toBe('child')
  })
})

test('a child without owners is restored with a parent that has the old record, and not with a namesake', () => {
  check(keys, keys, origins, (parentKey, key, origin) => {
    const parent = ownerOf(parentKey, 'first')
    const child = withoutOwners(childOf(parent, key, origin))
    expect(relationOf(ownerOf(parentKey, 'second', parent.record), child)).toBe('restored')
    expect(relationOf(ownerOf(parentKey, 'second'), child)).toBe('orphan')
  })
})

test('a damaged record counts as none', () => {
  const damaged = ['{', 'null', '[]', '{"for":1}', '{"for":"a","was":1}', '{"for":"a","jobs":{"a":null}}']
  const read = (text) => storedRecord({ metadata: { annotations: { [marks.record]: text } } }, marks)
  expect(damaged.map(read)).toEqual(damaged.map(() => undefined))
})
