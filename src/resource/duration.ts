import { LONGEST_TIMER } from './clock.ts'
import { ConfigError } from './errors.ts'

/** A length of time as Go writes it, such as `'30s'` or `'1h30m'`. */
export type DurationText =
  | `${number}${'ns' | 'us' | 'ms' | 's' | 'm' | 'h'}`
  | `${number}${'s' | 'm' | 'h'}${number}${'ms' | 's' | 'm'}`
  | `${number}h${number}m${number}s`

/** Milliseconds, or text with units, such as `'30s'` or `'1h30m'`. */
export type Duration = number | DurationText

/** Go takes both the micro sign and the Greek letter. */
const MICROSECONDS = { us: 1e-3, '\u00b5s': 1e-3, '\u03bcs': 1e-3 }
const UNITS: Readonly<Record<string, number>> = { ns: 1e-6, ...MICROSECONDS, ms: 1, s: 1000, m: 60_000, h: 3_600_000 }

/**
 * The milliseconds that a duration stands for. It throws if the text is not a duration.
 *
 * @example
 * ```ts
 * parseDuration('1h30m') // 5400000
 * ```
 */
export function parseDuration(duration: Duration): number {
  const [, sign, text = ''] = /^([-+]?)(.*)$/.exec(String(duration)) ?? []
  const parts = [...text.matchAll(/([\d.]+(?:e[-+]?\d+)?)([^\d.]*)/gy)]
  const amounts = parts.map(([, amount, unit]) => Number(amount) * (UNITS[unit || (parts[1] ? '' : 'ms')] ?? NaN))
  const total = amounts.reduce((sum, amount) => sum + amount, parts.length > 0 ? 0 : NaN)
  if (Number.isNaN(total))
    throw new ConfigError(`Cannot read the duration "${duration}": give milliseconds, or text such as "30s" or "5m".`)
  return sign === '-' ? -total : total
}

/** A duration as a delay that a timer can take. */
export function milliseconds(duration: Duration): number {
  return Math.min(Math.max(parseDuration(duration), 0), LONGEST_TIMER)
}
