import { expect, test } from 'vitest'
import { forbiddenOverlaps, missedDeletes, trends, unconverged } from './verdict.ts'

const entry = (at: number, replica: string, event: string, more = {}) => ({
  at,
  replica,
  event,
  name: 'x',
  handler: 'reconcile',
  ...more,
})

test.each([
  ['one after the other', 0, [entry(1, 'a', 'end')]],
  ['after a kill', 0, [entry(1, 'a', 'killed')]],
  ['at once', 1, []],
  ['during a short pause', 1, [entry(19_000, 'a', 'paused'), entry(21_000, 'a', 'resumed')]],
  ['during a long pause', 0, [entry(1, 'a', 'paused'), entry(21_000, 'a', 'resumed')]],
  ["during a third replica's pause", 1, [entry(1, 'c', 'paused'), entry(21_000, 'c', 'resumed')]],
])('two replicas on one object %s make %i forbidden overlaps', (_, count, between) => {
  const entries = [entry(0, 'a', 'start'), ...between, entry(20_000, 'b', 'start')].sort((a, b) => a.at - b.at)
  expect(forbiddenOverlaps(entries)).toHaveLength(count)
})

test('a pause does not excuse a reconcile that began well after it', () => {
  const pause = [entry(0, 'a', 'paused'), entry(18_000, 'a', 'resumed')]
  expect(forbiddenOverlaps([...pause, entry(19_000, 'b', 'start'), entry(19_001, 'a', 'start')])).toHaveLength(1)
})

test('an object that went with a failed cleanup is a missed delete', () => {
  const entries = [entry(0, 'a', 'start', { handler: 'add' }), entry(1, 'a', 'end', { handler: 'delete', ok: false })]
  expect(missedDeletes([], entries)).toEqual(['x went without its delete handler.'])
  expect(missedDeletes(['x'], entries)).toEqual([])
})

test('an object has converged only when its status, its child and the watcher all have its last value', () => {
  const seen = [entry(0, 'a', 'end', { handler: 'sync', ok: true, value: 2 })]
  const good = { name: 'x', wanted: 2, status: 2, child: '2' }
  expect(unconverged(['x'], [good], seen)).toEqual([])
  expect(unconverged(['x'], [good], [])).toHaveLength(1)
  expect(unconverged(['x'], [{ ...good, status: 1 }], seen)).toHaveLength(1)
  expect(unconverged(['x'], [{ ...good, child: '1' }], seen)).toHaveLength(1)
  expect(unconverged(['y'], [good], seen)).toEqual(['x was deleted and is still there.', 'y is missing.'])
})

test('a steady leak is not flat, and warm-up is', () => {
  const samples = Array.from({ length: 100 }, (_, at) =>
    entry(at, 'a', 'usage', { usage: { heap: Math.min(at, 20) * 2 ** 20, rss: 1, descriptors: 20, timers: at } }),
  )
  expect(trends(samples).flatMap(({ measure, flat }) => (flat ? [] : measure))).toEqual(['timers'])
})
