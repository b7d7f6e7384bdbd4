import { setTimeout as sleep } from 'node:timers/promises'
import { backoff } from '../resource/backoff.ts'

/** Calls `work` until it succeeds or `signal` fires, and never rejects. */
export async function retryUntilDone(
  work: () => void | Promise<void>,
  options: { signal: AbortSignal; maxDelay: number; failed(error: unknown): void },
): Promise<void> {
  const { signal } = options
  for (let failures = 1; !signal.aborted; failures++) {
    try {
      return await work()
    } catch (error) {
      if (signal.aborted) return
      options.failed(error)
      await sleep(backoff(failures, 100, options.maxDelay), undefined, { signal }).catch(() => {})
    }
  }
}
