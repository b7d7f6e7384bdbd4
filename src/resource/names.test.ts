import fc from 'fast-check'
import { expect, test } from 'vitest'
import { childName, isDnsLabel, pluralOf } from './names.ts'

test('keeps a plain name, and pins the form of the others, which is stored', () => {
  expect(childName('shop', 'api')).toBe('shop-api')
  expect(childName('1.shop', 'api')).toMatchInlineSnapshot(`"x1-shop-aee199cf70-api"`)
})

test('gives valid names that differ for different parents', () => {
  const parent = fc.stringMatching(/^[a-z0-9][a-z0-9.:-]{0,100}$/, { size: 'max' })
  const property = fc.property(
    parent,
    parent,
    fc.constantFrom('', 'api', 'update-idents'),
    fc.constantFrom(52, 63),
    (a, b, suffix, max) => {
      for (const other of [b, `${a}x`, a.replaceAll('.', '-')])
        expect(childName(a, suffix, max) === childName(other, suffix, max)).toBe(a === other)
      expect(isDnsLabel(childName(a, suffix, max))).toBe(true)
      expect(childName(a, suffix, max).length).toBeLessThanOrEqual(max)
    },
  )
  fc.assert(property, { seed: 1, numRuns: 500 })
})

test('refuses a suffix that could never make a valid name', () => {
  expect(() => childName('a', 'Web_UI')).toThrow(/lower-case letters/)
  expect(() => childName('a', 'x'.repeat(55))).toThrow(/leave 13 of the 63/)
})

test('derives plurals', () => {
  expect(['Site', 'Policy', 'Gateway', 'Ingress', 'Box'].map(pluralOf)).toEqual([
    'sites',
    'policies',
    'gateways',
    'ingresses',
    'boxes',
  ])
})
