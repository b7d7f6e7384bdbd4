import fc from 'fast-check'
import { applyPatch } from 'rfc6902'
import { expect, test } from 'vitest'
import { cloneJson } from '../../resource/json.ts'
import { exactStringify } from '../server/review.ts'
import { jsonPatch } from './admit.ts'

const key = fc.constantFrom('a', 'b', 'a/b', '~', '~1', '', '0', '-', 'toString', 'length')
const { value } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 3 },
    fc.constantFrom(null, 0, 1, '', 'x', false),
    fc.array(tie('value'), { maxLength: 4 }),
    fc.dictionary(key, tie('value'), { maxKeys: 4 }),
  ),
}))

test('the patch turns any object into any other', () => {
  fc.assert(
    fc.property(value, value, (a, b) => {
      const [from, to] = cloneJson([{ spec: a }, { spec: b }])
      expect(applyPatch(from, cloneJson(jsonPatch(from, to))).filter(Boolean)).toEqual([])
      expect(from).toEqual(to)
    }),
    { seed: 1, numRuns: 2000 },
  )
})

test('touches only what changed, and replaces a long list whole', () => {
  const long = Array.from({ length: 50_000 }, (_, i) => i)
  expect(jsonPatch({ long, short: [1] }, { long: [...long], short: [0, 1] })).toEqual([
    { op: 'add', path: '/short/0', value: 0 },
  ])
  expect(jsonPatch({ long }, { long: [] })).toEqual([{ op: 'replace', path: '/long', value: [] }])
  expect(jsonPatch({ labels: {} }, { labels: { constructor: 'a' } })).toEqual([
    { op: 'add', path: '/labels/constructor', value: 'a' },
  ])
})

test('any 64-bit integer comes out as it went in, and text that looks like one is left alone', () => {
  fc.assert(
    fc.property(fc.bigInt({ min: -(2n ** 63n), max: 2n ** 63n - 1n }), (n) => {
      const text = `{"a":"\\"${Number(n)}","n":${n},"f":1.5}`
      expect(exactStringify(text)(JSON.parse(text))).toBe(text)
    }),
    { seed: 1 },
  )
})

test('refuses to guess between two integers that round alike', () => {
  const text = '[9007199254740992,9007199254740993]'
  expect(() => exactStringify(text)(JSON.parse(text))).toThrow('9007199254740992 and 9007199254740993')
})
