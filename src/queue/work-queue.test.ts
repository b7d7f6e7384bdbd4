import fc from 'fast-check'
import { expect, test } from 'vitest'
import { fakeClock } from './fixtures/fake-clock.ts'
import { WorkQueue } from './work-queue.ts'

function harness(concurrency = 1) {
  const clock = fakeClock()
  const runs = []
  const open = []
  const queue = new WorkQueue({
    clock,
    concurrency,
    merge: (reasons, reason) => [...reasons, reason],
    run: (key, reasons) => new Promise((finish) => open.push(runs[runs.push({ key, reasons, finish }) - 1])),
  })
  const finish = async (index = 0) => {
    await clock.advance()
    open.splice(index, 1)[0]?.finish()
    await clock.advance()
  }
  const drain = async () => {
    do await finish()
    while (open.length > 0)
  }
  return { clock, queue, runs, open, finish, drain }
}

test('runs nothing before it is started, and then one entry for each key', async () => {
  const { queue, clock, runs, drain } = harness()
  for (const reason of [1, 2, 3]) queue.add('a', reason, 'fresh')
  await clock.advance(1000)
  expect(runs).toEqual([])
  queue.start()
  await drain()
  expect(runs).toMatchObject([{ key: 'a', reasons: [1, 2, 3] }])
})

test('collapses additions during a run into one follow-up', async () => {
  const { queue, clock, runs, drain } = harness(4)
  queue.start()
  queue.add('a', 1, 'fresh')
  await clock.advance()
  queue.add('a', 2, 'fresh')
  queue.add('a', 3, 'background')
  await clock.advance()
  expect(runs).toHaveLength(1)
  await drain()
  expect(runs.map(({ reasons }) => reasons)).toEqual([[1], [2, 3]])
})

test('puts a fresh change ahead of the initial list, even for a key in that list', async () => {
  const { queue, runs, drain } = harness()
  for (const key of 'abcd') queue.add(key, 'start', 'background')
  queue.add('z', 'edit', 'fresh')
  queue.add('c', 'edit', 'fresh')
  queue.start()
  await drain()
  expect(runs.map(({ key }) => key).join('')).toBe('zcabd')
})

test('gives background work one turn in five under a flood of fresh work', async () => {
  const { queue, runs, drain } = harness()
  for (const key of 'XYZ') queue.add(key, 'start', 'background')
  for (const key of 'abcdefghijklm') queue.add(key, 'edit', 'fresh')
  queue.start()
  await drain()
  expect(runs.map(({ key }) => key).join('')).toBe('abcdXefghYijklZm')
})

test('keeps only the latest delay for a key, and none after a stop', async () => {
  const { queue, clock, runs, drain } = harness()
  queue.start()
  queue.addAfter('a', 100, 'early', 'fresh')
  queue.addAfter('a', 500, 'late', 'fresh')
  await clock.advance(499)
  expect(runs).toEqual([])
  await clock.advance(1)
  await drain()
  expect(runs).toMatchObject([{ reasons: ['late'] }])
  queue.addAfter('a', 100, 'never', 'fresh')
  await queue.stop()
  expect(clock.pending).toBe(0)
})

test('stop waits for the current run and starts no other', async () => {
  const { queue, clock, runs, finish } = harness()
  queue.start()
  queue.add('a', 1, 'fresh')
  queue.add('b', 2, 'fresh')
  await clock.advance()
  let stopped = false
  const stopping = queue.stop().then(() => (stopped = true))
  await clock.advance(1000)
  expect(stopped).toBe(false)
  await finish()
  await stopping
  expect(runs.map(({ key }) => key)).toEqual(['a'])
})

test('never overlaps a key, exceeds its workers, idles with work waiting, or loses a reason', async () => {
  const action = fc.oneof(
    fc.record({ add: fc.constantFrom('a', 'b', 'c', 'd', 'e'), priority: fc.constantFrom('fresh', 'background') }),
    fc.record({ finish: fc.nat(3) }),
  )
  const property = fc.asyncProperty(
    fc.integer({ min: 1, max: 4 }),
    fc.array(action, { maxLength: 40, size: 'max' }),
    async (workers, actions) => {
      const { queue, clock, runs, open, finish, drain } = harness(workers)
      const added = []
      queue.start()
      for (const [id, each] of actions.entries()) {
        if ('add' in each) {
          added.push({ id, key: each.add })
          queue.add(each.add, id, each.priority)
          await clock.advance()
        } else await finish(each.finish)
        const running = open.map(({ key }) => key)
        expect(new Set(running).size).toBe(running.length)
        const waiting = added.filter(
          ({ id, key }) => !running.includes(key) && !runs.some(({ reasons }) => reasons.includes(id)),
        )
        expect(running.length).toBe(waiting.length > 0 ? workers : Math.min(running.length, workers))
      }
      await drain()
      const delivered = runs.flatMap(({ key, reasons }) => reasons.map((id) => ({ id, key })))
      expect(delivered.sort((a, b) => a.id - b.id)).toEqual(added)
      expect(queue.depth).toBe(0)
    },
  )
  await fc.assert(property, { seed: 1, numRuns: 150 })
})
