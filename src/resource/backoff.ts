/**
 * The delay after this many failures in a row: doubling from `min`, never above `max`.
 * The jitter is less than the doubling, so delays grow until they near the cap.
 */
export function backoff(failures: number, min: number, max: number, random: number = Math.random()): number {
  return Math.min(min * 2 ** (failures - 1) * (1 + 0.2 * random), max * (1 - 0.1 * random))
}
