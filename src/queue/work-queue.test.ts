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
    groupOf: (key) => key.split('/').at(-2) ?? '',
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

test("puts an object's own edit ahead of a backlog of its neighbours' events", async () => {
  const { queue, runs, drain } = harness()
  for (const key of 'abcd') queue.add(key, 'child', 'fresh')
  for (const key of 'zc') queue.add(key, 'edit', 'edited')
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

test('puts changes ahead of retries and those ahead of the initial list, with one turn in five for each', async () => {
  const { queue, runs, drain } = harness()
  for (const key of 'WXYZ') queue.add(key, 'start', 'background')
  for (const key of '1234567') queue.add(key, 'retry', 'due')
  for (const key of 'abcdefghi') queue.add(key, 'edit', 'fresh')
  queue.start()
  await drain()
  expect(runs.map(({ key }) => key).join('')).toBe('abcdW1efgX2hi3Y4567Z')
})

test.each(['fresh', 'due', 'background'])(
  "5,000 %s keys of one group delay another's by one turn",
  async (priority) => {
    const { queue, runs, finish } = harness()
    for (let i = 0; i < 5000; i++) queue.add(`large/${i}`, 1, priority)
    queue.add('small/0', 1, priority)
    queue.start()
    for (let i = 0; i < 3; i++) await finish()
    expect(runs.map(({ key }) => key)).toEqual(['large/0', 'small/0', 'large/1', 'large/2'])
  },
)

test('whatever arrives, no priority waits over five turns, and no group is served twice while another waits', async () => {
  const priorities = ['fresh', 'due', 'background']
  const addition = fc.record({ group: fc.constantFrom('a', 'b', 'c'), name: fc.nat(9), rank: fc.nat(2) })
  const steps = fc.array(fc.array(addition, { maxLength: 5 }), { maxLength: 40, size: 'max' })
  const property = fc.asyncProperty(steps, async (all) => {
    const { queue, runs, finish, clock } = harness()
    const waiting = new Map()
    const [passedOver, served] = [[0, 0, 0], new Map()]
    queue.start()
    queue.add('first', 0, 'fresh')
    await clock.advance()
    for (const additions of all) {
      for (const { group, name, rank } of additions) {
        const key = `${group}/${name}`
        if (key === runs.at(-1).key) continue
        queue.add(key, 0, priorities[rank])
        const known = waiting.get(key)
        if (known && known.rank <= rank) continue
        waiting.delete(key)
        waiting.set(key, { key, group, rank })
        const isLast = known && ![...waiting.values()].some((each) => each.group === group && each.rank === known.rank)
        if (isLast) served.delete(`${known.rank} ${group}`)
      }
      if (waiting.size === 0) continue
      await finish()
      const [before, ran] = [[...waiting.values()], waiting.get(runs.at(-1).key)]
      const peers = before.filter(({ rank }) => rank === ran.rank)
      expect(peers.find(({ group }) => group === ran.group)).toBe(ran)
      if (before.some(({ rank }) => rank < ran.rank)) expect(passedOver[ran.rank]).toBeGreaterThanOrEqual(4)
      for (const rank of [0, 1, 2])
        passedOver[rank] = rank !== ran.rank && before.some((each) => each.rank === rank) ? passedOver[rank] + 1 : 0
      expect(Math.max(...passedOver)).toBeLessThanOrEqual(5)
      served.delete(`${ran.rank} ${ran.group}`)
      for (const other of new Set(peers.map(({ group }) => group).filter((group) => group !== ran.group))) {
        const ahead = served.get(`${ran.rank} ${other}`) ?? []
        expect(ahead).not.toContain(ran.group)
        served.set(`${ran.rank} ${other}`, [...ahead, ran.group])
      }
      waiting.delete(ran.key)
    }
  })
  await fc.assert(property, { seed: 1, numRuns: 100 })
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

test.each([true, false])('a delay that ends during a run can be cancelled until the run ends: %s', async (cancels) => {
  const { queue, clock, runs, drain } = harness()
  queue.start()
  queue.addAfter('a', 100, 'retry', 'fresh')
  queue.add('a', 'edit', 'fresh')
  await clock.advance(200)
  if (cancels) queue.cancelAfter('a')
  await drain()
  expect(runs.map(({ reasons }) => reasons)).toEqual(cancels ? [['edit']] : [['edit'], ['retry']])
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
    fc.record({
      add: fc.constantFrom('x/a', 'x/b', 'x/c', 'y/a', 'z/a'),
      priority: fc.constantFrom('fresh', 'due', 'background'),
    }),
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
