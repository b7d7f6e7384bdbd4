/**
 * The recent past of one metric, in bounded memory: a few series, over a few minutes.
 *
 * A gauge is drawn as it is, a counter as its rate, and a histogram or summary as the mean of what it last observed.
 */
import { clip, type Redact } from './diff.ts'
import type { Chart } from './wire.ts'

const WINDOW = 10 * 60_000
const MOST_POINTS = 400
const MOST_SERIES = 8
const LONGEST_LABEL = 200

/** One value of a metric, as prom-client gives it. */
export interface Reading {
  readonly value: number
  readonly labels: Readonly<Partial<Record<string, string | number>>>
  /** Tells a histogram's buckets, sum and count apart. */
  readonly metricName?: string
}

interface Total {
  value: number
  /** Of a histogram or summary, whose `value` is its count. */
  sum: number
}

interface Line {
  /** Its labels, masked but not yet cut, since half of a Secret's value could no longer be recognised. */
  text: string
  readonly points: (number | null)[]
  total?: Total
}

export class Series {
  readonly #shows: Chart['shows']
  readonly #redact: Redact
  readonly #by: string | undefined
  readonly #times: number[] = []
  readonly #lines: Map<string, Line> = new Map()
  #more: number = 0

  /** @param by - The one label to keep. Default: all. */
  constructor(shows: Chart['shows'], redact: Redact, by?: string) {
    this.#shows = shows
    this.#redact = redact
    this.#by = by
  }

  add(time: number, readings: readonly Reading[]): void {
    const totals = this.#totalsOf(readings)
    const seconds = (time - (this.#times.at(-1) ?? NaN)) / 1000
    // A counter that was not there has counted from zero, unless it may have been among those left out.
    const start = this.#more === 0 ? { value: 0, sum: 0 } : undefined
    const size = (label: string): number => Math.abs(totals.get(label)?.value ?? 0) - Number(!totals.has(label))
    // The sort is stable, so a series gives up its place only to a larger one.
    const labels = [...new Set([...this.#lines.keys(), ...totals.keys()])].sort((a, b) => size(b) - size(a))
    const kept = new Set(labels.slice(0, MOST_SERIES))
    this.#more = [...totals.keys()].filter((label) => !kept.has(label)).length
    for (const label of this.#lines.keys()) if (!kept.has(label)) this.#lines.delete(label)
    for (const label of kept) {
      const line: Line = this.#lines.get(label) ?? { text: label, points: this.#times.map(() => null), total: start }
      // The operator may read a Secret only after its value got into a label, and may later forget it again.
      line.text = this.#redact(line.text)
      const total = totals.get(label)
      const point = total ? this.#pointOf(total, line.total, seconds) : NaN
      line.points.push(Number.isFinite(point) ? point : null)
      line.total = total
      this.#lines.set(label, line)
    }
    this.#times.push(time)
    this.#forgetBefore(time - WINDOW)
  }

  get shown(): Pick<Chart, 'shows' | 'times' | 'lines' | 'more'> {
    const lines = [...this.#lines.values()].map(({ text, points }) => ({ label: clip(text, LONGEST_LABEL), points }))
    return { shows: this.#shows, times: this.#times, lines, more: this.#more }
  }

  #totalsOf(readings: readonly Reading[]): Map<string, Total> {
    const totals = new Map<string, Total>()
    for (const { value, labels, metricName = '' } of readings) {
      const isSum = this.#shows === 'mean' && metricName.endsWith('_sum')
      if (this.#shows === 'mean' && !isSum && !metricName.endsWith('_count')) continue
      const pairs = Object.entries(labels).map(([name, each]) => `${name}=${each}`)
      const label = this.#by ? String(labels[this.#by] ?? '') : pairs.sort().join(', ')
      const total = totals.get(label) ?? { value: 0, sum: 0 }
      total[isSum ? 'sum' : 'value'] += value
      totals.set(label, total)
    }
    return totals
  }

  /** Not a finite number where there is nothing to draw. */
  #pointOf(now: Total, before: Total | undefined, seconds: number): number {
    if (this.#shows === 'value') return now.value
    if (!before || !(seconds > 0)) return NaN
    // A counter that has gone down was reset.
    const { value, sum } = now.value < before.value ? { value: 0, sum: 0 } : before
    const point = this.#shows === 'rate' ? (now.value - value) / seconds : (now.sum - sum) / (now.value - value)
    return Number(point.toPrecision(4))
  }

  #forgetBefore(time: number): void {
    const old = Math.max(
      this.#times.findIndex((each) => each >= time),
      this.#times.length - MOST_POINTS,
    )
    this.#times.splice(0, old)
    for (const [label, { points, total }] of this.#lines) {
      points.splice(0, old)
      // Such as the series of an object that was deleted before the chart begins.
      if (!total && points.every((point) => point === null)) this.#lines.delete(label)
    }
  }
}
