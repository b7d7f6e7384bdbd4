import type { Registry } from 'prom-client'

export async function sumOfSeries(
  registry: Registry,
  name: string,
  labels: Readonly<Record<string, string>> = {},
): Promise<number> {
  const series = (await registry.getMetricsAsJSON()).flatMap((metric) =>
    // A histogram's samples have names of their own, such as `_count`.
    metric.values.filter((sample) => ('metricName' in sample ? sample.metricName : metric.name) === name),
  )
  const matching = series.filter((sample) =>
    Object.entries(labels).every(([key, value]) => String(sample.labels[key]) === value),
  )
  if (matching.length > 0) return matching.reduce((sum, { value }) => sum + value, 0)
  const others = series.map((sample) => JSON.stringify(sample.labels)).join(', ')
  throw new Error(`No series of ${name} has the labels ${JSON.stringify(labels)}. It has: ${others || 'no series'}.`)
}
