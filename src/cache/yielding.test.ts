import { expect, test } from 'vitest'
import { forEachYielding } from './yielding.ts'

test('visits a small collection at once', async () => {
  const seen = []
  const done = forEachYielding(['a', 'b'], (item) => seen.push(item))
  expect(seen).toEqual(['a', 'b'])
  await done
})

test('lets other work run while it visits a large collection, and misses nothing', async () => {
  const items = Array.from({ length: 10_000 }, (_, i) => i)
  const seen = []
  const seenByThen = new Promise((resolve) => setImmediate(() => resolve(seen.length)))
  await forEachYielding(items, (item) => seen.push(item))
  expect(await seenByThen).toBeLessThan(items.length)
  expect(seen).toEqual(items)
})
