import { setTimeout as sleep } from 'node:timers/promises'
import { type Duration, milliseconds } from '../resource/duration.ts'
import { messageOf } from '../resource/errors.ts'

/** How long to wait for something. */
export interface WaitOptions {
  /** How long to wait before failing. Default 30 seconds. */
  readonly timeout?: Duration
}

/**
 * Repeats `check` until it neither throws nor returns `false` or `null`, and resolves with its result.
 * A check that returns nothing passes, so a block of assertions works; to wait for a value, use `value ?? null`.
 *
 * @example
 * ```ts
 * await eventually(async () => expect(await t.list(Job)).toHaveLength(1))
 * const url = await eventually(async () => (await t.get(Site, 'blog')).status?.url ?? null)
 * ```
 */
export async function eventually<T>(
  check: () => T | Promise<T>,
  { timeout = '30s' }: WaitOptions = {},
): Promise<Exclude<T, false | null>> {
  const deadline = performance.now() + milliseconds(timeout)
  for (let pause = 5; ; pause = Math.min(pause * 1.5, 200)) {
    let cause: unknown
    try {
      const result = await check()
      if (result !== false && result !== null) return result as Exclude<T, false | null>
    } catch (error) {
      cause = error
    }
    if (performance.now() > deadline) {
      const last = cause === undefined ? `${String(check)} never held` : messageOf(cause)
      throw new Error(`Timed out after ${milliseconds(timeout) / 1000} s: ${last}`, { cause })
    }
    await sleep(pause)
  }
}
