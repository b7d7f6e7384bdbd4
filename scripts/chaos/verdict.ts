import { type Entry, overlaps, type Usage } from '../../src/operator/fixtures/availability/journal.ts'

/** What the cluster holds of one object. */
export interface Outcome {
  readonly name: string
  readonly wanted: number
  readonly status: number | undefined
  readonly child: string | undefined
}

/** What keeps the cluster from being as the user last left it. */
export function unconverged(
  names: readonly string[],
  outcomes: readonly Outcome[],
  entries: readonly Entry[],
): string[] {
  const watched = new Map<string | undefined, number>()
  for (const { ok, handler, name, value = 0 } of entries)
    if (ok && handler !== 'reconcile' && handler !== 'finalize')
      watched.set(name, Math.max(value, watched.get(name) ?? 0))
  const missing = new Set(names)
  const problems = outcomes.flatMap(({ name, wanted, status, child }) => {
    if (!missing.delete(name)) return `${name} was deleted and is still there.`
    if (status === wanted && child === String(wanted) && watched.get(name) === wanted) return []
    return `${name} should be at ${wanted}: status ${status}, child ${child}, watcher ${watched.get(name)}.`
  })
  return [...problems, ...[...missing].map((name) => `${name} is missing.`)]
}

/** Objects that a handler began on, and that went without that handler's cleanup. */
export function missedDeletes(names: readonly string[], entries: readonly Entry[]): string[] {
  const cleanups = { reconcile: 'finalize', add: 'delete' }
  return Object.entries(cleanups).flatMap(([begun, cleanup]) => {
    const owed = new Set(entries.filter(({ handler }) => handler === begun).map(({ name }) => name))
    for (const name of names) owed.delete(name)
    for (const { handler, ok, name } of entries) if (handler === cleanup && ok) owed.delete(name)
    return [...owed].map((name) => `${name} went without its ${cleanup} handler.`)
  })
}

export function forbiddenOverlaps(entries: readonly Entry[]): string[] {
  return overlaps(entries)
    .filter(({ paused }) => !paused)
    .map(({ first, second }) => `${first.replica} and ${second.replica} were both on ${first.name} at ${second.at}.`)
}

/** One measure of a replica, as the median of each quarter of the run. */
export interface Trend {
  readonly measure: keyof Usage
  readonly quarters: readonly number[]
  readonly flat: boolean
}

const MIB = 2 ** 20
/** Growth beyond a tenth that is put down to noise: timers and sockets vary with the number of slots held. */
const NOISE: Usage = { heap: MIB, rss: 8 * MIB, descriptors: 2, timers: 8 }

/** The first quarter is warm-up, so the last is compared with the second. */
export function trends(entries: readonly Entry[]): Trend[] {
  const samples = entries.flatMap(({ usage }) => usage ?? [])
  return (['heap', 'rss', 'descriptors', 'timers'] as const).map((measure) => {
    const quarters = [0, 1, 2, 3].map((quarter) => {
      const part = samples.slice((quarter * samples.length) / 4, ((quarter + 1) * samples.length) / 4)
      return part.map((sample) => sample[measure]).sort((a, b) => a - b)[part.length >> 1] ?? Number.NaN
    })
    const [, early = 0, , late = 0] = quarters
    return { measure, quarters, flat: late <= early * 1.1 + NOISE[measure] }
  })
}
