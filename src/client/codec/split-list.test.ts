import fc from 'fast-check'
import { expect, test } from 'vitest'
import { ListSplitter } from './split-list.ts'

const overflow = () => {
  throw new Error('too large')
}

function split(text: string, sizes: number[], limit = Infinity) {
  const items: unknown[] = []
  const splitter = new ListSplitter((json) => items.push(JSON.parse(json)), limit, overflow)
  const bytes = Buffer.from(text)
  for (let at = 0, i = 0; at < bytes.length; i++) splitter.push(bytes.subarray(at, (at += sizes[i % sizes.length])))
  return { items, rest: JSON.parse(splitter.finish()) }
}

const tricky = fc.string({ unit: fc.constantFrom('"', '\\', '{', '}', '[', ']', ',', '😀', 'é', '"items":[') })
const object = fc.dictionary(fc.oneof(tricky, fc.constant('items')), fc.oneof(tricky, fc.jsonValue({ maxDepth: 3 })))
const sizes = fc.array(fc.integer({ min: 1, max: 60 }), { minLength: 1 })

test('gives the items and the rest of any list, however its bytes are cut', () => {
  const lists = fc.record({
    before: fc.array(object),
    items: fc.array(object),
    metadata: object,
    after: fc.array(tricky),
  })
  fc.assert(
    fc.property(lists, sizes, fc.constantFrom(0, 2), (list, cuts, indent) => {
      const text = JSON.stringify(list, null, indent)
      const { items, rest } = split(text, cuts)
      expect(JSON.stringify({ ...rest, items }, null, indent)).toBe(text)
      expect(rest.items).toEqual([])
    }),
    { seed: 1, numRuns: 300 },
  )
})

test('never takes a list that was cut short for a whole one', () => {
  const text = JSON.stringify({ items: [{ a: '}]}' }, { b: [] }], metadata: {} })
  for (let length = 0; length < text.length; length++)
    expect(() => split(text.slice(0, length), [7])).toThrow(SyntaxError)
})

test('limits each item and the rest, and not their sum', () => {
  const item = { a: 'x'.repeat(50) }
  expect(split(JSON.stringify({ items: [item, item, item] }), [9], 100).items).toHaveLength(3)
  for (const cut of [9, 1000]) {
    expect(() => split(JSON.stringify({ items: [{ a: item, b: item }] }), [cut], 100)).toThrow('too large')
    expect(() => split(JSON.stringify({ items: [], a: item, b: item }), [cut], 100)).toThrow('too large')
  }
})
