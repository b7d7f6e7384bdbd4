import fc from 'fast-check'
import { expect, test } from 'vitest'
import { ConfigError } from './errors.ts'
import { formatLabels, parseLabels, matchesLabels, requirementsOf } from './selector.ts'

const expression = (requirement) => ({ matchExpressions: [requirement] })

test.each([
  [{ app: undefined }, 'the value of "app" is undefined'],
  [{ app: 'web', shard: 1 }, 'the value of "shard" is of type number'],
  [{ app: null }, 'the value of "app" is null'],
  [{ matchLabels: { app: undefined } }, 'the value of "app" is undefined'],
  [{ matchLabels: undefined }, 'matchLabels is undefined'],
  [{ matchLabels: null, matchExpressions: [] }, 'matchLabels is null'],
  [{ app: 'web', matchLabels: {} }, '"app" is beside matchLabels'],
  [{ matchLabel: { app: 'web' } }, 'the value of "matchLabel" is of type Object'],
  [{ matchExpressions: {} }, 'Give a list'],
  [expression(undefined), 'the key of an expression is undefined'],
  [expression({ key: 'a', operator: 'NotIn', values: [undefined] }), 'the value of "a" is undefined'],
  [expression({ key: 'a', operator: 'NotIn' }), 'use In or NotIn with values'],
  [expression({ key: 'a', operator: 'Exists', values: ['b'] }), 'with none'],
  [expression({ key: 'a', operator: 'in', values: ['b'] }), 'with "in"'],
  [new Map([['app', 'web']]), 'of type Map'],
  [Promise.resolve({ app: 'web' }), 'of type Promise'],
  ['app=web', 'of type string'],
  [null, 'the selector is null'],
])('refuses %o', (labels, message) => {
  expect(() => requirementsOf(labels)).toThrow(message)
})

test('takes an empty selector, and one with an absent half', () => {
  const selectors = [undefined, {}, { matchLabels: {} }, { matchLabels: { a: 'b' }, matchExpressions: undefined }]
  expect(selectors.map((labels) => formatLabels(labels))).toEqual(['', '', '', 'a=b'])
})

test('a map with any entry is either refused or does not match an object with no labels', () => {
  const maps = fc.dictionary(fc.constantFrom('app', 'tier'), fc.oneof(fc.string(), fc.anything()), { minKeys: 1 })
  fc.assert(
    fc.property(maps, fc.boolean(), (map, nested) => {
      const select = () => requirementsOf(nested ? { matchLabels: map } : map)
      if (Object.values(map).every((value) => typeof value === 'string'))
        expect(matchesLabels(select(), {})).toBe(false)
      else expect(select).toThrow(ConfigError)
    }),
    { seed: 1 },
  )
})

test('reads a selector as kubectl takes it, and refuses one that would select more', () => {
  const text = ' team = a,tier in (web, db),!legacy,example.com/x!=,y==1,z,w notin (1)'
  expect(formatLabels(parseLabels(text))).toBe('!legacy,example.com/x!=,team=a,tier in (db,web),w!=1,y=1,z')
  for (const bad of ['', 'a=b,', '=a', 'a in ()', '!a=b', 'a=b c', 'a:b'])
    expect(() => parseLabels(bad), bad).toThrow('Cannot select')
})
