import { verify } from 'setpoint/testing'
import { expect, test } from 'vitest'

test('verify finds nothing in an install, its edits, an upgrade and a takeover', { timeout: 900_000 }, async () => {
  const { findings, text } = await verify({ project: new URL('..', import.meta.url), seed: 1 })
  expect(findings, text).toEqual([])
})
