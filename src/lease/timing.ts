/** The passing of time, passed in so that tests need not wait for it. */
export interface Clock {
  /** Monotonic milliseconds. Every decision uses these. */
  now(): number
  /** Milliseconds since 1970. Only ever written into Leases, for people to read. */
  wall(): number
  /** Calls back once, unless the returned function is called first. */
  after(delay: number, callback: () => void): () => void
}

export const systemClock: Clock = {
  now: () => performance.now(),
  wall: () => Date.now(),
  after(delay, callback) {
    const timer = setTimeout(callback, delay)
    return () => clearTimeout(timer)
  },
}

/** How long others leave an unchanged Lease alone. This and the next two are client-go's defaults. */
export const LEASE_DURATION = 15_000
/** How long a holder works after sending a renewal that succeeded. */
export const RENEW_DEADLINE = 10_000
export const LEADER_RENEWAL = 2_000
/** Slots and members are many, so they are renewed half as often. */
export const SHARD_RENEWAL = 4_000
/** Leaves time for a second attempt before the renew deadline. */
export const REQUEST_TIMEOUT = 5_000
export const RETRY_DELAY = 1_000
/** How long running handlers may go on in a hand-over before their signal fires. */
export const HANDOVER_GRACE = 1_000
/** The wait between the last handler's end and the release, in which a write that it abandoned can land. */
export const WRITE_SETTLING = 400
/** A handler that ignores its signal for this long is taken to be stuck. */
export const STUCK_AFTER = 10_000

/** Whether a period has begun since `last`. Periods are aligned, so a dead replica's Leases all expire together. */
export function isDue(last: number, now: number, period: number): boolean {
  return Math.floor(now / period) > Math.floor(last / period)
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

/** Runs a request with a signal that fires after {@link REQUEST_TIMEOUT}, or with `closed`. */
export async function inTime<T>(
  clock: Clock,
  closed: AbortSignal,
  request: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  closed.throwIfAborted()
  const controller = new AbortController()
  const close = (): void => controller.abort(closed.reason)
  const cancel = clock.after(REQUEST_TIMEOUT, () =>
    controller.abort(new Error(`no answer within ${REQUEST_TIMEOUT / 1000} s`)),
  )
  closed.addEventListener('abort', close)
  try {
    return await request(controller.signal)
  } finally {
    cancel()
    closed.removeEventListener('abort', close)
  }
}
