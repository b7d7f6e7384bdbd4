import { afterEach, beforeEach, expect, test, vi } from 'vitest'
import { realClock } from './clock.ts'

const [HOUR, DAY] = [3_600_000, 86_400_000]

beforeEach(() => void vi.useFakeTimers())
afterEach(() => void vi.useRealTimers())

test('a delay beyond the longest timer is waited out in full', () => {
  const call = vi.fn()
  realClock.after(90 * DAY, call)
  vi.advanceTimersByTime(90 * DAY - 1)
  expect(call).not.toHaveBeenCalled()
  vi.advanceTimersByTime(1)
  expect(call).toHaveBeenCalledOnce()
})

test('an alarm keeps its time when the wall clock jumps ahead, as after a suspend', () => {
  const [missed, later] = [vi.fn(), vi.fn()]
  realClock.at(Date.now() + HOUR, missed)
  realClock.at(Date.now() + 90 * DAY + 60_000, later)
  vi.setSystemTime(Date.now() + 90 * DAY)
  vi.advanceTimersByTime(1001)
  expect([missed.mock.calls.length, later.mock.calls.length]).toEqual([1, 0])
  vi.advanceTimersByTime(59_000)
  expect([missed.mock.calls.length, later.mock.calls.length]).toEqual([1, 1])
  expect(vi.getTimerCount()).toBe(0)
})

test('an alarm is not early when the wall clock is set back', () => {
  const call = vi.fn()
  realClock.at(Date.now() + 500, call)
  vi.setSystemTime(Date.now() - HOUR)
  vi.advanceTimersByTime(HOUR + 499)
  expect(call).not.toHaveBeenCalled()
  vi.advanceTimersByTime(1)
  expect(call).toHaveBeenCalledOnce()
})

test('a cancelled alarm leaves no timer', () => {
  realClock.at(Date.now() + HOUR, () => {})()
  expect(vi.getTimerCount()).toBe(0)
})
