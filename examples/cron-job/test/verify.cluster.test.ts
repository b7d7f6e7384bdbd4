import { verify } from 'setpoint/testing'
import { expect, test } from 'vitest'

// Runs of an operator with conversions take turns, so the other checks are left to `npm run verify`.
test('loses and repeats no run in a crash', { timeout: 900_000 }, async () => {
  const only = ['crash/runs/stop/every']
  const { findings, cases, text } = await verify({ project: new URL('..', import.meta.url), seed: 1, only })
  expect(findings, text).toEqual([])
  expect(cases).toEqual(only)
})
