import { type Duration, milliseconds } from './duration.ts'

/** The options of a {@link RetryError}. */
export interface RetryOptions {
  /** When to try again, in place of the backoff. At least 100 ms. */
  readonly after?: Duration
  /** Leaves `Ready` as it is, and shows the failure in the condition `RetryScheduled`. */
  readonly keepReady?: boolean
  /** The reason on the condition and the Event, in CamelCase. */
  readonly reason?: string
  readonly cause?: unknown
}

/** A system may answer `Retry-After: 0`, or give a time that has passed. */
const SOONEST = 100

/**
 * Throw this from a handler or an external to choose when the next try happens, or to keep the object `Ready` in spite
 * of the failure.
 *
 * @example
 * ```ts
 * const response = await fetch('https://dns.example.com/records', { signal })
 * if (response.status === 429)
 *   throw new RetryError('The API is throttling us.', { after: '30s', keepReady: true })
 * ```
 */
export class RetryError extends Error {
  override readonly name: string = 'RetryError'
  /** The delay before the next try, in milliseconds, if one was given. */
  readonly after: number | undefined
  readonly keepReady: boolean
  readonly reason: string

  constructor(message: string, options: RetryOptions = {}) {
    super(message, options)
    const { after } = options
    // A header that is absent easily becomes NaN, which must not hide the failure itself.
    const isKnown = after !== undefined && !Number.isNaN(after)
    this.after = isKnown
      ? Math.max(milliseconds(typeof after === 'number' ? Math.max(after, 0) : after), SOONEST)
      : undefined
    this.keepReady = options.keepReady ?? false
    this.reason = options.reason ?? 'Retrying'
  }
}
