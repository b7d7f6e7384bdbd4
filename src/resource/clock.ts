/** Time, passed in so that tests need not wait. */
export interface Clock {
  /** Monotonic milliseconds. */
  now(): number
  /** Milliseconds since 1970. These can jump, so no wait is measured in them. */
  wall(): number
  /** Returns the function that cancels the call. A delay of 0 still lets I/O run first. */
  after(delay: number, call: () => void): () => void
}

export const realClock: Clock = {
  now: () => performance.now(),
  wall: () => Date.now(),
  after(delay, call) {
    if (delay === 0) {
      const immediate = setImmediate(call)
      return () => clearImmediate(immediate)
    }
    const timer = setTimeout(call, delay)
    return () => clearTimeout(timer)
  },
}

/** Resolves after a delay, or as soon as `signal` fires. */
export function sleep(clock: Clock, delay: number, signal: AbortSignal): Promise<void> {
  if (signal.aborted) return Promise.resolve()
  return new Promise((resolve) => {
    const wake = (): void => {
      cancel()
      signal.removeEventListener('abort', wake)
      resolve()
    }
    const cancel = clock.after(delay, wake)
    signal.addEventListener('abort', wake)
  })
}
