import { string, type ZodType } from 'zod'
import type { DurationText } from '../../resource/duration.ts'

/**
 * A length of time as Go writes it, such as `30s`, `1.5h` or `1h30m`. It cannot be negative.
 * `requeueAfter` takes the value as it is, and `parseDuration` gives its milliseconds.
 *
 * @example
 * ```ts
 * const spec = z.object({ interval: duration.default('5m') })
 * ```
 */
export const duration: ZodType<DurationText, string> = string()
  // The API server needs a length to estimate the cost of a rule that reads the value.
  .max(64)
  .regex(/^(0|(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|μs|ms|s|m|h))+)$/) as ZodType as ZodType<DurationText, string>
