import fc from 'fast-check'
import { expect, test } from 'vitest'
import { backoff } from './backoff.ts'
import { milliseconds } from './duration.ts'
import { equalJson, hashJson, isJsonObject, mergePatch, sortedJson } from './json.ts'
import { parseQuantity } from './quantity.ts'
import { formatLabels, matchesLabels, requirementsOf } from './selector.ts'

test('backoff grows whatever the jitter, and stays under its cap for ever', () => {
  const jitter = fc.double({ min: 0, max: 1, noNaN: true })
  const property = fc.property(fc.integer({ min: 1, max: 5000 }), jitter, jitter, (failures, a, b) => {
    const [now, next] = [backoff(failures, 100, 300_000, a), backoff(failures + 1, 100, 300_000, b)]
    expect(now).toBeGreaterThanOrEqual(100)
    expect(next).toBeLessThanOrEqual(300_000)
    expect(next).toBeGreaterThanOrEqual(Math.min(now * 1.5, 270_000))
  })
  fc.assert(property, { seed: 1 })
})

test('reads durations, and keeps a long one from firing at once', () => {
  expect([250, '250ms', '1.5s', '5m', '2h', -1, '9999h'].map(milliseconds)).toEqual([
    250,
    250,
    1500,
    300_000,
    7_200_000,
    0,
    2 ** 31 - 1,
  ])
  expect(() => milliseconds('soon')).toThrow(/such as "30s"/)
})

test('reads quantities', () => {
  expect(['1000m', '0.5', '1Gi', '1.5Ki', '2k', '1e3', '1E', 3, '1GB', ''].map(parseQuantity)).toEqual([
    1,
    0.5,
    2 ** 30,
    1536,
    2000,
    1000,
    1e18,
    3,
    NaN,
    NaN,
  ])
})

test('a merge patch turns one value into the other, whatever the keys are called', () => {
  const key = fc.constantFrom('a', 'b', 'constructor', '__proto__', 'toString')
  const { record } = fc.letrec((tie) => ({
    record: fc.array(fc.tuple(key, tie('value')), { maxLength: 3 }).map(Object.fromEntries),
    value: fc.oneof({ maxDepth: 3 }, fc.nat(2), fc.array(fc.nat(2), { maxLength: 2 }), tie('record')),
  }))
  const patched = (target, patch) => {
    if (!isJsonObject(patch)) return patch
    const result = new Map(Object.entries(isJsonObject(target) ? target : {}))
    for (const [name, value] of Object.entries(patch))
      if (value === null) result.delete(name)
      else result.set(name, patched(result.get(name), value))
    return Object.fromEntries(result)
  }
  const property = fc.property(record, record, (from, to) => {
    expect(hashJson(patched(from, mergePatch(from, to)))).toBe(hashJson(to))
    expect(equalJson(from, to)).toBe(hashJson(from) === hashJson(to))
  })
  fc.assert(property, { seed: 1, numRuns: 500 })
})

test('formats and matches label selectors, and refuses text that would change their meaning', () => {
  const selector = {
    matchLabels: { app: 'web' },
    matchExpressions: [
      { key: 'tier', operator: 'NotIn', values: ['b', 'a'] },
      { key: 'old', operator: 'DoesNotExist' },
    ],
  }
  expect(formatLabels(selector)).toBe('!old,app=web,tier notin (a,b)')
  const matches = (labels) => matchesLabels(requirementsOf(selector), labels)
  expect([{ app: 'web' }, { app: 'web', tier: 'a' }, { app: 'web', old: '' }, undefined].map(matches)).toEqual([
    true,
    false,
    false,
    false,
  ])
  expect(() => formatLabels({ app: 'web,admin=true' })).toThrow(/Cannot select labels by "web,admin=true"/)
})

test('the text behind stored hashes is that of JSON.stringify with each object rebuilt in the order of its keys', () => {
  const inOrder = (_, item) =>
    isJsonObject(item) ? Object.fromEntries(Object.entries(item).sort(([a], [b]) => (a < b ? -1 : 1))) : item
  const key = fc.oneof(fc.constantFrom('__proto__', 'toJSON', '10', '9', 'b', 'B'), fc.string({ maxLength: 2 }))
  const property = fc.property(fc.anything({ key, withDate: true, maxDepth: 3 }), (value) => {
    expect(sortedJson(value)).toBe(JSON.stringify(value, inOrder))
  })
  fc.assert(property, { seed: 1, numRuns: 500 })
})
