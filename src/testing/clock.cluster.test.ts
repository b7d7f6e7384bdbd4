import { setTimeout as sleep } from 'node:timers/promises'
import { describe, expect, test } from 'vitest'
import { defineController, defineOperator, defineTask, requeueAfter, requeueAt } from '../index.ts'
import { ConfigMap } from '../kinds/index.ts'
import { eventually, testOperator } from './index.ts'

const HOUR = 3_600_000
const nextHour = (time: Date) => new Date((Math.floor(time.getTime() / HOUR) + 1) * HOUR)

async function start(name: string, options, startOptions = {}) {
  const controller = defineController(ConfigMap, { labels: { timed: name }, ...options })
  const t = await testOperator(defineOperator({ name: `clock-${name}`, controllers: [controller] }), { startOptions })
  await t.apply(ConfigMap, 'a', { metadata: { labels: { timed: name } } })
  await t.settled()
  return t
}

describe.concurrent('the clock of the kit', () => {
  test('fires each hourly run of a day at its own time, keeps the Lease, and survives a restart', async () => {
    const seen: number[] = []
    const reconcile = (_, { now }) => (seen.push(now().getTime()), requeueAt(nextHour(now())))
    await using t = await start('hourly', { reconcile }, { leaderElect: true })
    await t.clock.advanceTo(nextHour(new Date(t.clock.now().getTime() + HOUR)))
    const first = nextHour(t.clock.now()).getTime()
    seen.length = 0
    await t.clock.advance('24h')
    expect(seen).toEqual(Array.from({ length: 24 }, (_, index) => first + index * HOUR))
    expect(t.operator.problems()).toEqual([])

    await t.stop()
    await t.clock.advance('10h')
    await t.start()
    await t.settled()
    expect(Math.floor((seen.at(-1) - first) / HOUR)).toBe(33)
    await expect(t.clock.advanceTo(new Date())).rejects.toThrow('only moves ahead')
  })

  test('runs resyncs until a requeue that is months away', async () => {
    let due: Date
    const reconcile = (_, { now }) => (now() < (due ??= new Date(+now() + 2500 * HOUR)) ? requeueAt(due) : undefined)
    await using t = await start('months', { reconcile, resync: '1000h' })
    t.clear()
    await t.clock.advance('3000h')
    expect(t.reconciles.map(({ triggers }) => triggers[0].cause)).toEqual(['resync', 'resync', 'requeue'])
    expect(t.reconciles[2].startedAt).toBe(+due)
  })

  test('runs retries with their backoff, and times no handler out', async () => {
    const reconcile = () => Promise.reject(new Error('not yet'))
    await using t = await start('retries', { reconcile, retry: { minDelay: '1m', maxDelay: '1h' }, timeout: '1m' })
    await t.clock.advance('5h')
    expect(t.reconciles.length).toBeGreaterThan(7)
    expect(new Set(t.reconciles.map(({ message }) => message))).toEqual(new Set(['not yet']))
    for (const [index, { startedAt, nextIn }] of t.reconciles.slice(1, -1).entries())
      expect(t.reconciles[index + 2].startedAt).toBe(startedAt + Math.ceil(nextIn))
  })

  test('an object is as old as the clock says, whether or not the operator saw it being made', async () => {
    const ages = {}
    const reconcile = ({ metadata }, { now }) =>
      void (ages[metadata.name] = Math.round((now() - Date.parse(metadata.creationTimestamp)) / HOUR))
    await using t = await start('ages', { reconcile })
    await t.stop()
    for (const name of ['b', 'c']) {
      await t.clock.advance('10h')
      await t.apply(ConfigMap, name, { metadata: { labels: { timed: 'ages' } } })
    }
    await t.start()
    await t.settled()
    expect(ages).toEqual({ a: 20, b: 10, c: 0 })
  })

  test('waits for each run of a periodic task', async () => {
    let runs = 0
    const task = defineTask({ name: 'sweep', every: '1h', run: () => sleep(20).then(() => runs++) })
    await using t = await testOperator(defineOperator({ name: 'clock-task', tasks: [task] }))
    await eventually(() => runs === 1)
    await t.clock.advance('5h')
    expect(runs).toBe(6)
  })

  test('runs on by itself, and a time that has passed does not spin', async () => {
    const results = [requeueAt(new Date(0)), requeueAfter('2400h')]
    await using t = await start('past', { reconcile: () => results.shift() })
    await t.waitFor(ConfigMap, 'a', () => t.reconciles.length === 2)
    expect(t.reconciles.map(({ nextIn }) => nextIn)).toEqual([100, 2400 * HOUR])
  })
})
