import type { Chart, Metrics } from '../wire.ts'
import { type Content, drawing, element, tag } from './dom.ts'
import { andMore, breakable, relative, span } from './parts.ts'

/** The time axis grows with the samples, so that the first minutes fill it. */
const SHORTEST_AXIS = 60_000
/** A drawing's own units. It is stretched to fit. */
const SIZE = 1000

const CAPTIONS: Readonly<Record<Chart['shows'], string>> = { value: '', rate: 'per second', mean: 'mean' }

function unitOf({ name }: Chart): string | undefined {
  return /_(bytes|timestamp_seconds|seconds)(_total)?$/.exec(name)?.[1]
}

function format(value: number, chart: Chart): string {
  const short = (number: number): string =>
    number.toLocaleString('en', Math.abs(number) < 100 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 })
  if (unitOf(chart) === 'seconds') return Math.abs(value) < 1 ? `${short(value * 1000)} ms` : `${short(value)} s`
  if (unitOf(chart) !== 'bytes') return short(value)
  const power = Math.min(3, Math.floor(Math.log2(Math.max(1, Math.abs(value))) / 10))
  return `${short(value / 1024 ** power)} ${['B', 'KiB', 'MiB', 'GiB'][power]}`
}

/** The next round number above a size, with some room, so that a flat line does not lie on the frame. */
function roundUp(size: number, chart: Chart): number {
  if (size === 0) return 0
  if (unitOf(chart) === 'bytes') return 2 ** (Math.floor(Math.log2(size)) + 1)
  const magnitude = 10 ** Math.floor(Math.log10(size))
  return ([2, 4, 6, 8].find((step) => step * magnitude > size) ?? 10) * magnitude
}

/** Each sample is a level stroke from the one before it, so that a single one between gaps shows too. */
function pathOf(points: Chart['lines'][number]['points'], xs: readonly number[], y: (value: number) => number): string {
  const strokes = points.map((point, i) => {
    if (point === null) return ''
    const start = typeof points[i - 1] === 'number' ? 'V' : `M${xs[i - 1] ?? xs[i]} `
    return `${start}${y(point)}H${xs[i]}`
  })
  return strokes.join('')
}

function plot(chart: Chart, now: number, length: number): HTMLElement {
  const values = chart.lines.flatMap(({ points }) => points.filter((point) => point !== null))
  const bottom = 0 - roundUp(-Math.min(0, ...values), chart)
  const top = roundUp(Math.max(0, ...values), chart) || Number(bottom === 0)
  const xs = chart.times.map((time) => Math.max(0, Math.round(SIZE * (1 - (now - time) / length))))
  const y = (value: number): number => Math.round((SIZE * (top - value)) / (top - bottom))
  const paths = chart.lines.map(({ points }, i) => drawing(`path.series-${i}`, { d: pathOf(points, xs, y) }))
  const frame = { viewBox: `0 0 ${SIZE} ${SIZE}`, preserveAspectRatio: 'none', 'aria-hidden': 'true' }
  return tag(
    'div.plot',
    tag('div.axis.y', tag('span', format(top, chart)), tag('span', bottom === 0 ? '0' : format(bottom, chart))),
    drawing('svg', frame, paths),
    tag('div.axis.x', tag('span', `${span(length)} ago`), tag('span', 'now')),
  )
}

/** A timestamp of zero is Prometheus's way to say that there is none. */
function reading(value: number, chart: Chart, now: number): string {
  if (unitOf(chart) !== 'timestamp_seconds') return format(value, chart)
  return value === 0 ? 'none' : relative(value * 1000, now)
}

function legend(chart: Chart, now: number): HTMLElement {
  const items = chart.lines.map(({ label, points }, i) => {
    // A mean has no value while nothing is observed, so the last one stands.
    const value = (chart.shows === 'mean' ? points.findLast((point) => point !== null) : points.at(-1)) ?? undefined
    return tag(
      `li.series-${i}`,
      // Without the isolation, a right-to-left label would draw the number into itself.
      tag('span', tag('bdi', label || 'now')),
      ' ',
      tag('b', value === undefined ? '–' : reading(value, chart, now)),
    )
  })
  return tag('ul.legend', items, andMore('li', chart.more))
}

function card(chart: Chart, now: number, length: number): HTMLElement {
  const { name, title, help, shows, lines, problem } = chart
  return element(
    'section.panel.chart',
    { 'aria-label': title, 'data-key': name },
    tag('h3', breakable(title), ' ', tag('span.dim', CAPTIONS[shows])),
    tag('small', breakable(help)),
    // Beside the decades since 1970, no change of a timestamp would show.
    unitOf(chart) !== 'timestamp_seconds' && plot(chart, now, length),
    lines.length > 0 ? legend(chart, now) : tag('p.dim', 'No value yet.'),
    problem && tag('p.said.bad', problem),
  )
}

export function metricsView({ own, moreOwn, engine, now }: Metrics): HTMLElement {
  const length = Math.max(SHORTEST_AXIS, ...engine.map(({ times: [first = now] }) => now - first))
  const cards = (charts: readonly Chart[]): Content => charts.map((chart) => card(chart, now, length))
  const none = tag('p.dim', 'None. Those that it lists under ', tag('code', 'metrics'), ' appear here.')
  return element(
    'div.metrics',
    { 'data-key': 'metrics' },
    tag('h2', "The operator's own metrics"),
    own.length > 0 ? tag('div.charts.own', cards(own), andMore('p', moreOwn)) : none,
    tag('h2', 'Its work'),
    tag('div.charts', cards(engine)),
  )
}
