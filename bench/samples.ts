/** Repeated measurements, and their summary. */

/** A table shows Setpoint's figures as a multiple of the `reference`'s. */
export type Role = 'setpoint' | 'reference' | 'limit'

/** One line of a table: the samples of each measure. */
export interface Line<Measure extends string = string> {
  readonly name: string
  readonly role?: Role
  readonly samples: Partial<Record<Measure, number[]>>
}

/** The nearest-rank percentile. NaN if there are no values. */
export function percentile(values: readonly number[], percent: number): number {
  return values.toSorted((a, b) => a - b)[Math.max(0, Math.ceil((values.length * percent) / 100) - 1)] ?? NaN
}

export function median(values: readonly number[] = []): number {
  const negated = values.map((value) => -value)
  return (percentile(values, 50) - percentile(negated, 50)) / 2
}

/** Measures each entrant once a round. The order turns each round, so that a drift in the machine's speed hits all. */
export async function interleave<T extends Omit<Line, 'samples'>, Measure extends string>(
  entrants: readonly T[],
  rounds: number,
  measure: (entrant: T) => Promise<Partial<Record<Measure, number>>>,
): Promise<Line<Measure>[]> {
  const lines = entrants.map((entrant) => ({ entrant, samples: {} as Line<Measure>['samples'] }))
  for (let round = 0; round < rounds; round++) {
    const first = round % lines.length
    for (const { entrant, samples } of [...lines.slice(first), ...lines.slice(0, first)]) {
      const taken = Object.entries(await measure(entrant)) as [Measure, number | undefined][]
      for (const [name, value] of taken) if (value !== undefined) (samples[name] ??= []).push(value)
      const shown = taken.flatMap(([name, value]) => (value === undefined ? [] : `${name} ${figure(value)}`))
      console.error(`  ${round + 1}/${rounds} ${entrant.name}: ${shown.join(', ')}`)
    }
  }
  return lines.map(({ entrant: { name, role }, samples }) => ({ name, role, samples }))
}

/** Three significant digits, which is more than any of these measurements has. */
export function figure(value: number): string {
  return value.toLocaleString(
    'en-US',
    Math.abs(value) < 100 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 },
  )
}
