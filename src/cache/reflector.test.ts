import { expect, onTestFinished, test } from 'vitest'
import { ConfigMap } from '../kinds/index.ts'
import { fakeClock } from '../queue/fixtures/fake-clock.ts'
import { Reflector } from './reflector.ts'

const MINUTE = 60_000

/** Runs a reflector on a clock that the test moves. Its watch stays open and says nothing. */
function reflect(options) {
  const [clock, stopping, lists] = [fakeClock(), new AbortController(), []]
  const reflector = new Reflector({
    kind: ConfigMap,
    clock,
    ...options,
    list: async () => (lists.push(clock.now()), options.list()),
    watch: ({ signal }) => ({
      [Symbol.asyncIterator]: () => ({
        next: () => new Promise((resolve) => signal.addEventListener('abort', () => resolve({ done: true }))),
      }),
    }),
    onEvent() {},
  })
  const run = reflector.run(stopping.signal)
  onTestFinished(() => (stopping.abort(), run))
  return { clock, reflector, lists }
}

const gapsOf = (times) => times.slice(1).map((time, i) => time - times[i])

test('retries promptly through a short outage, and twice a minute through a long one', async () => {
  const { clock, lists } = reflect({ list: () => Promise.reject(new Error('down')) })
  await clock.advance(10_000)
  expect(Math.max(...gapsOf(lists))).toBeLessThanOrEqual(2000)
  await clock.advance(10 * MINUTE)
  expect(lists.length).toBeLessThan(50)
  for (const gap of gapsOf(lists).slice(-10)) expect(gap).toSatisfy((each) => each >= 27_000 && each <= 30_000)
})

test('retries at once when it is told that the outage is over, and leaves a working watch alone', async () => {
  let isDown = true
  const { clock, reflector, lists } = reflect({ list: () => (isDown ? Promise.reject(new Error('down')) : '1') })
  await clock.advance(10 * MINUTE)
  const failed = lists.length
  isDown = false
  for (let i = 0; i < 2; i++) {
    reflector.retryNow()
    await clock.advance()
  }
  expect(lists).toHaveLength(failed + 1)
  expect(reflector.mayBeStale).toBe(false)
})

test('lists an absent kind once, and again within 10 s of its appearing in discovery', async () => {
  let [isServed, asked] = [false, 0]
  const { clock, reflector, lists } = reflect({
    list: () => (isServed ? '1' : undefined),
    mayBeServed: async () => (asked++, isServed),
  })
  await clock.advance(60 * MINUTE)
  expect(lists).toHaveLength(1)
  expect(asked).toBeLessThan(380)
  expect(reflector.problem).toBeUndefined()
  isServed = true
  await clock.advance(10_000)
  expect(lists).toHaveLength(2)
  expect(reflector.mayBeStale).toBe(false)
})
