import { ConfigError } from './errors.ts'

/** Milliseconds, or a number with a unit, such as `'30s'`. */
export type Duration = number | `${number}${'ms' | 's' | 'm' | 'h'}`

const UNITS: Readonly<Record<string, number>> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000 }

/** Node fires a longer timer at once, so longer waits are cut to this: nearly 25 days. */
const LONGEST_TIMER = 2 ** 31 - 1

export function milliseconds(duration: Duration): number {
  const [, amount, unit = 'ms'] = /^(-?[\d.]+(?:e[-+]?\d+)?)(ms|s|m|h)?$/.exec(String(duration)) ?? []
  const value = Number(amount) * (UNITS[unit] ?? NaN)
  if (Number.isNaN(value))
    throw new ConfigError(`Cannot read the duration "${duration}": give milliseconds, or text such as "30s" or "5m".`)
  return Math.min(Math.max(value, 0), LONGEST_TIMER)
}
