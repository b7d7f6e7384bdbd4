/** Results as Markdown, for the terminal and for the docs. */
import type { Result } from './row.ts'
import { figure, median } from './samples.ts'

/** A result, and the conditions that it was taken under. */
export interface Recorded extends Result {
  readonly machine: string
  /** The load average over a minute, before and after. The benchmark's own processes count. */
  readonly load: readonly number[]
  readonly rounds: number
}

function table(rows: readonly (readonly string[])[]): string {
  const [head = [], ...body] = rows
  const widths = head.map((_, i) => Math.max(3, ...rows.map((row) => row[i]?.length ?? 0)))
  const line = (cells: readonly string[]): string =>
    `| ${cells.map((cell, i) => cell.padEnd(widths[i] ?? 0)).join(' | ')} |`
  return [head, widths.map((width) => '-'.repeat(width)), ...body].map(line).join('\n')
}

function summary(samples: readonly number[] = []): string {
  if (samples.length === 0) return ''
  const [low, high] = [figure(Math.min(...samples)), figure(Math.max(...samples))]
  return low === high ? low : `${figure(median(samples))} (${low} to ${high})`
}

function ratios({ columns, lines }: Result): string[][] {
  const [ours, theirs] = ['setpoint', 'reference'].map((role) => lines.find((line) => line.role === role))
  if (!ours || !theirs) return []
  const cells = Object.keys(columns).map((measure) => median(ours.samples[measure]) / median(theirs.samples[measure]))
  return [
    [`Setpoint / ${theirs.name}`, ...cells.map((ratio) => (Number.isFinite(ratio) ? `${ratio.toFixed(2)}x` : ''))],
  ]
}

export function markdown(results: readonly Recorded[]): string {
  const details = results.flatMap(({ title, columns, lines, load, rounds }) => [
    `### ${title}`,
    table([
      ['', ...Object.values(columns)],
      ...lines.map(({ name, samples }) => [name, ...Object.keys(columns).map((measure) => summary(samples[measure]))]),
      ...ratios({ title, columns, lines }),
    ]),
    `${rounds > 1 ? `Median and range of ${rounds}` : 'One run'}. Load average ${load.map((each) => each.toFixed(1)).join(' before, ')} after.`,
  ])
  const machines = new Set(results.map(({ machine }) => machine))
  return [...machines, ...details].join('\n\n')
}
