import { expect, test } from 'vitest'
import { eventually } from './eventually.ts'

test('repeats through throws, false and null, and gives the first other result', async () => {
  const attempts = [() => Promise.reject(new Error('not yet')), () => false, () => null, () => 0]
  expect(await eventually(() => attempts.shift()())).toBe(0)
})

test('a time-out gives the last failure, or else the check itself', async () => {
  await expect(eventually(() => Promise.reject(new Error('no pod')), { timeout: 10 })).rejects.toThrow(/0.01 s: no pod/)
  await expect(eventually(() => process.pid < 0, { timeout: 10 })).rejects.toThrow(/process.pid < 0 never held/)
})
