import type { Clock } from '../resource/clock.ts'
import { type Duration, milliseconds } from '../resource/duration.ts'
import { ConfigError } from '../resource/errors.ts'

/** The names and defaults are controller-runtime's. `StartOptions` says what each means. */
export type LeaseTimingOptions = Partial<Record<'leaseDuration' | 'renewDeadline' | 'retryPeriod', Duration>>

/** In milliseconds. */
export interface LeaseTimings extends Record<keyof LeaseTimingOptions, number> {
  /** Slots and members are many, so they are renewed half as often as a leader's Lease, if the deadline allows. */
  readonly shardRenewal: number
  /** Leaves time for a second attempt before the renew deadline. */
  readonly requestTimeout: number
  /** The wait after a failed request. */
  readonly retryDelay: number
}

/** Throws a `ConfigError` for timings under which two replicas could work at once, or none for long. */
export function leaseTimings(options: LeaseTimingOptions = {}): LeaseTimings {
  const leaseDuration = milliseconds(options.leaseDuration ?? '15s')
  const renewDeadline = milliseconds(options.renewDeadline ?? '10s')
  const retryPeriod = milliseconds(options.retryPeriod ?? '2s')
  const refuse = (flag: string, value: number, remedy: string): never => {
    throw new ConfigError(`Cannot use ${value / 1000}s as --leader-elect-${flag}: ${remedy}.`)
  }
  if (leaseDuration % 1000 !== 0 || leaseDuration < 1000 || leaseDuration > 86_400_000)
    refuse('lease-duration', leaseDuration, 'give whole seconds, from 1s to 24h')
  if (renewDeadline >= leaseDuration)
    refuse(
      'renew-deadline',
      renewDeadline,
      `give less than the lease duration of ${leaseDuration / 1000}s, so that a leader stops before another starts`,
    )
  if (retryPeriod < 100 || retryPeriod * 1.2 >= renewDeadline)
    refuse(
      'retry-period',
      retryPeriod,
      `give at least 100ms, and less than the renew deadline of ${renewDeadline / 1000}s divided by 1.2`,
    )
  const shardRenewal = retryPeriod * 4 <= renewDeadline ? retryPeriod * 2 : retryPeriod
  return {
    leaseDuration,
    renewDeadline,
    retryPeriod,
    shardRenewal,
    requestTimeout: renewDeadline / 2,
    retryDelay: retryPeriod / 2,
  }
}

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

/** Runs a request with a signal that fires after the request timeout, or with `closed`. */
export async function inTime<T>(
  { clock, timings, closed }: { clock: Clock; timings: LeaseTimings; closed: AbortSignal },
  request: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  closed.throwIfAborted()
  const controller = new AbortController()
  const close = (): void => controller.abort(closed.reason)
  const cancel = clock.after(timings.requestTimeout, () =>
    controller.abort(new Error(`no answer within ${timings.requestTimeout / 1000} s`)),
  )
  closed.addEventListener('abort', close)
  try {
    return await request(controller.signal)
  } finally {
    cancel()
    closed.removeEventListener('abort', close)
  }
}
