/** Time, passed in so that tests need not wait. */
export interface Clock {
  /** Monotonic milliseconds. */
  now(): number
  /** Returns the function that cancels the call. A delay of 0 still lets I/O run first. */
  after(delay: number, call: () => void): () => void
}

export const realClock: Clock = {
  now: () => performance.now(),
  after(delay, call) {
    if (delay === 0) {
      const immediate = setImmediate(call)
      return () => clearImmediate(immediate)
    }
    const timer = setTimeout(call, delay)
    return () => clearTimeout(timer)
  },
}
