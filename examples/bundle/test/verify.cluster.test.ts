import { verify } from 'setpoint/testing'
import { expect, test } from 'vitest'

test('passes setpoint verify', { timeout: 900_000 }, async () => {
  const { findings, cases, text } = await verify({ project: new URL('..', import.meta.url), seed: 1 })
  expect(findings, text).toEqual([])
  expect(cases).toContain('crash/shrink/stop/every')
})
