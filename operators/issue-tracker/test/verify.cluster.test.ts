import { verify } from 'setpoint/testing'
import { expect, test } from 'vitest'

test('passes setpoint verify', { timeout: 900_000 }, async () => {
  const { findings, cases, text } = await verify({ project: new URL('..', import.meta.url), seed: 1 })
  expect(findings, text).toEqual([])
  expect(cases).toEqual(expect.arrayContaining(['crash/lifecycle/stop/every', 'crash/older-issue/stop/every']))
})
