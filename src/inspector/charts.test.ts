import fc from 'fast-check'
import { Counter, Gauge, Histogram, Registry } from 'prom-client'
import { expect, test } from 'vitest'
import { Charts } from './charts.ts'
import { Series } from './series.ts'

/** Samples a real metric every two seconds, after each step. Gives the points by label. */
async function draw(series, metric, steps) {
  for (const [i, step] of steps.entries()) {
    step()
    series.add(i * 2000, (await metric.get()).values)
  }
  return Object.fromEntries(series.shown.lines.map(({ label, points }) => [label, points]))
}

const config = { name: 'm', help: 'Help.', labelNames: ['a', 'b'], registers: [] }

test('draws a gauge as it is, with a gap where a series is absent', async () => {
  const gauge = new Gauge(config)
  const steps = [() => gauge.set({ a: 'x' }, 123_456), () => gauge.set({ a: 'y' }, -1), () => gauge.remove({ a: 'x' })]
  expect(await draw(new Series('value', String), gauge, steps)).toEqual({
    'a=x': [123_456, 123_456, null],
    'a=y': [null, -1, -1],
  })
})

test('draws a counter as its rate, summed by one label, from its first count and across a reset', async () => {
  const counter = new Counter(config)
  const steps = [
    () => counter.inc({ a: 'x', b: '1' }, 100),
    () => [counter.inc({ a: 'x', b: '1' }, 2), counter.inc({ a: 'x', b: '2' }, 4), counter.inc({ a: 'y' })],
    () => {},
    () => [counter.reset(), counter.inc({ a: 'x' }, 2)],
  ]
  expect(await draw(new Series('rate', String, 'a'), counter, steps)).toEqual({
    x: [null, 3, 0, 1],
    y: [null, 0.5, 0, null],
  })
})

test('draws a histogram as the mean of what it observed in between', async () => {
  const histogram = new Histogram(config)
  const steps = [() => histogram.observe(50), () => [histogram.observe(1), histogram.observe(2)], () => {}]
  expect(await draw(new Series('mean', String), histogram, steps)).toEqual({ '': [null, 1.5, null] })
})

test("masks a Secret's value in a label before it cuts the label, and keeps apart series that then look alike", async () => {
  const gauge = new Gauge(config)
  const lead = 'x'.repeat(190)
  for (const i of [1, 2]) gauge.set({ a: `${lead} correct-horse-${i}` }, i)
  let known = []
  const series = new Series('value', (text) => known.reduce((rest, each) => rest.replace(each, '(masked)'), text))
  // The operator learns of the values only after the first sample, and has forgotten them by the third.
  await draw(series, gauge, [() => {}, () => (known = ['correct-horse-1', 'correct-horse-2']), () => (known = [])])
  const label = `a=${lead} (masked\u2026`
  expect(series.shown.lines).toEqual([
    { label, points: [2, 2, 2] },
    { label, points: [1, 1, 1] },
  ])
})

test('drops a series from the legend once its last point has left the chart', () => {
  const series = new Series('value', String)
  series.add(0, [{ labels: { name: 'deleted' }, value: 1 }])
  series.add(600_000, [])
  expect(series.shown.lines).toHaveLength(1)
  series.add(600_001, [])
  expect(series.shown.lines).toEqual([])
})

test('stays bounded whatever the labels do, keeps the largest series, and counts the rest', () => {
  const sample = fc.tuple(
    fc.nat(200_000),
    fc.dictionary(fc.nat(30).map(String), fc.integer({ min: 1, max: 99 }), { size: 'medium' }),
  )
  fc.assert(
    fc.property(fc.array(sample, { maxLength: 30 }), (samples) => {
      const series = new Series('value', String, 'a')
      let time = 0
      for (const [gap, values] of samples) {
        series.add(
          (time += gap),
          Object.entries(values).map(([a, value]) => ({ labels: { a }, value })),
        )
        const { times, lines, more } = series.shown
        expect(time - times[0]).toBeLessThanOrEqual(600_000)
        expect(lines.length).toBeLessThanOrEqual(8)
        expect(lines.filter(({ points }) => points.length !== times.length)).toEqual([])
        const largestFirst = (numbers) => numbers.toSorted((a, b) => b - a)
        const drawn = lines.flatMap(({ points }) => points.at(-1) ?? [])
        expect(largestFirst(drawn)).toEqual(largestFirst(Object.values(values)).slice(0, 8))
        expect(drawn.length + more).toBe(Object.keys(values).length)
      }
    }),
    { seed: 4, numRuns: 40 },
  )
  const quick = new Series('value', String)
  for (let i = 0; i < 1000; i++) quick.add(i, [{ labels: {}, value: i }])
  expect(quick.shown.lines[0].points).toHaveLength(400)
})

test('a metric that throws or hangs spoils only its own chart, and there are at most 24 of them', async () => {
  const registry = new Registry()
  const gauge = (name, collect?) => new Gauge({ name, help: 'Help.', registers: [registry], collect })
  gauge('throws', () => Promise.reject(new Error('Refused hunter2.')))
  gauge('hangs', () => new Promise(() => {}))
  for (let i = 0; i < 30; i++) gauge(`fine_${i}`).set(i)
  gauge('workqueue_depth')
  const charts = new Charts(registry, (text) => text.replace('hunter2', '(masked)'))
  await expect.poll(async () => (await charts.read()).own[1].problem).toContain('has not returned')
  const { own, moreOwn, engine } = await charts.read()
  charts.stop()
  expect(own[0].problem).toContain('Refused (masked).')
  expect([own.length, moreOwn, own[5].lines[0].points.at(-1)]).toEqual([24, 8, 3])
  expect(engine.map(({ title }) => title)).toEqual(['Queue'])
})
