/** Reads Prometheus' text format, as far as an operator writes it. */

export interface Series {
  readonly name: string
  readonly labels: Readonly<Record<string, string>>
  readonly value: number
}

export function parseSeries(text: string): Series[] {
  const unescaped = (value: string): string =>
    value.replace(/\\(.)/g, (_, char: string) => (char === 'n' ? '\n' : char))
  return [...text.matchAll(/^([\w:]+)(?:\{([^\n]*)\})? (\S+)$/gm)].map(([, name = '', labels = '', value = '']) => ({
    name,
    labels: Object.fromEntries(
      [...labels.matchAll(/(\w+)="((?:[^"\\]|\\.)*)"/g)].map(([, key = '', each = '']) => [key, unescaped(each)]),
    ),
    value: Number(value.replace('Inf', 'Infinity')),
  }))
}

/** The sum of a metric's series that have these labels, or `undefined` if there is none. */
export function sumOf(
  series: readonly Series[],
  name: string,
  labels: Readonly<Record<string, string>> = {},
): number | undefined {
  const matching = series.filter(
    (each) => each.name === name && Object.entries(labels).every(([key, value]) => each.labels[key] === value),
  )
  return matching.length > 0 ? matching.reduce((sum, { value }) => sum + value, 0) : undefined
}
