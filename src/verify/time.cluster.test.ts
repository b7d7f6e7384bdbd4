import { expect, test, vi } from 'vitest'
import { lastRun, nextRun, requeueAt } from '../index.ts'
import { ConfigMap } from '../kinds/index.ts'
import { widgets } from './fixtures/planted.ts'
import { verify } from './verify.ts'

vi.setConfig({ testTimeout: 600_000 })

/** Makes a ConfigMap for each run of a schedule. Unless it is mended, it records the run before it has made that. */
const scheduled = (schedule: string, mended: boolean) =>
  widgets(() => ({
    resync: '10m',
    async reconcile({ metadata, status }, { now, ensure, setStatus }) {
      const due = lastRun(schedule, now(), { since: new Date(status?.child ?? metadata.creationTimestamp) })
      if (due && !mended) await setStatus({ child: due.toJSON() })
      if (due) await ensure(ConfigMap, `run-${+due}`, () => ({}))
      if (due) await setStatus({ child: due.toJSON() })
      return requeueAt(nextRun(schedule, now()))
    },
  }))

test.concurrent('finds a yearly run that a crash loses, without being told to move the clock', async () => {
  const { findings, text } = await verify({ ...scheduled('@yearly', false), only: ['crash/samples/stop/every'] })
  expect(findings, text).toMatchObject([{ diff: expect.stringMatching(/ConfigMap run-\d+\n- exists/) }])
  expect(findings[0].story).toContain('The clock moves on to the next run that the operator has planned.')
})

test.concurrent('a schedule fires where a step moves the clock, at the same times in every run', async () => {
  const counts = new Set()
  const steps = {
    'three seconds pass': (t) => t.clock.advance('3s'),
    count: async (t) =>
      counts.add((await t.list(ConfigMap)).filter((each) => each.metadata.name.startsWith('run-')).length),
  }
  const options = { scenarios: { timed: { steps } }, only: ['crash', 'stale', 'quiet'] }
  const { findings, masked, text } = await verify({ ...scheduled('@every 1s', true), ...options })
  expect(findings, text).toEqual([])
  expect(masked).toEqual([])
  expect([...counts]).toEqual([3])
})

test.concurrent('finds a status that holds the present time, although the clock stands still', async () => {
  const options = widgets(() => ({ reconcile: (_, { now, setStatus }) => setStatus({ child: String(+now()) }) }))
  const { findings, text } = await verify({ ...options, only: ['quiet'] })
  expect(findings, text).toMatchObject([{ problem: 'It wrote, although nothing had changed.' }])
})
