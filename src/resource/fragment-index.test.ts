import { createHash } from 'node:crypto'
import fc from 'fast-check'
import { expect, test } from 'vitest'
import { FragmentIndex } from './fragment-index.ts'

function indexOf(values) {
  const index = new FragmentIndex()
  for (const value of values) index.add(value)
  return index
}

test('never passes over a value that contains the fragment', () => {
  const values = fc.array(fc.tuple(fc.string({ unit: 'binary' }), fc.nat(600)), { minLength: 1 })
  const property = fc.property(values, fc.nat(), fc.nat(20), fc.nat(20), (parts, which, start, length) => {
    const all = parts.map(([text, times]) => text.repeat(times))
    const value = all[which % all.length]
    expect([...indexOf(all).candidates(value.slice(start, start + length))]).toContain(value)
  })
  fc.assert(property, { seed: 1, numRuns: 100 })
})

test('reads few of 3,000 values for one fragment', () => {
  const random = (i) => createHash('shake256', { outputLength: 900 }).update(String(i)).digest('base64')
  const values = Array.from({ length: 3000 }, (_, i) => random(i))
  const index = indexOf(values)
  expect([...index.candidates(values[1500].slice(100, 110))].length).toBeLessThan(100)
  expect([...index.candidates('not in any')].length).toBeLessThan(100)
})
