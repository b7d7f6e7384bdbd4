/** Time, passed in so that tests need not wait. */
export interface Clock {
  /** Monotonic milliseconds. */
  now(): number
  /** Milliseconds since 1970. These can jump, so no wait is measured in them. */
  wall(): number
  /** Returns the function that cancels the call. A delay of 0 still lets I/O run first. */
  after(delay: number, call: () => void): () => void
  /** Like `after`, for the moment at which `wall` reaches `time`, however it gets there. The call is never early. */
  at(time: number, call: () => void): () => void
}

/** Node fires a longer timer at once. It is nearly 25 days. */
export const LONGEST_TIMER = 2 ** 31 - 1
/** How often the wall clock is compared with the monotonic one while an alarm is set, and how far they may part. */
const SKEW_CHECK = 1000

function after(delay: number, call: () => void): () => void {
  if (delay === 0) {
    const immediate = setImmediate(call)
    return () => clearImmediate(immediate)
  }
  let timer: NodeJS.Timeout
  const wait = (left: number): void => {
    timer = left > LONGEST_TIMER ? setTimeout(() => wait(left - LONGEST_TIMER), LONGEST_TIMER) : setTimeout(call, left)
  }
  wait(delay)
  return () => clearTimeout(timer)
}

/** For each call that waits for the wall clock, the function that sets its timer anew. */
const alarms = new Set<() => void>()
let skewCheck: NodeJS.Timeout | undefined

/** Timers count monotonic time, which ignores a step of the wall clock and stands still while the machine is suspended. */
function watchSkew(): NodeJS.Timeout {
  let known = Date.now() - performance.now()
  return setInterval(() => {
    const skew = Date.now() - performance.now()
    if (Math.abs(skew - known) < SKEW_CHECK) return
    known = skew
    for (const arm of alarms) arm()
  }, SKEW_CHECK).unref()
}

function at(time: number, call: () => void): () => void {
  let disarm: (() => void) | undefined
  const cancel = (): void => {
    disarm?.()
    alarms.delete(arm)
    if (alarms.size > 0) return
    clearInterval(skewCheck)
    skewCheck = undefined
  }
  const arm = (): void => {
    disarm?.()
    disarm = after(Math.max(time - Date.now(), 1), () => {
      if (Date.now() < time) return arm()
      cancel()
      call()
    })
  }
  alarms.add(arm)
  skewCheck ??= watchSkew()
  arm()
  return cancel
}

export const realClock: Clock = { now: () => performance.now(), wall: () => Date.now(), after, at }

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
