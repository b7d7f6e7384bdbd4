/** The comparison with the peers as small bar charts. It has its own background, so it reads on a dark page too. */
import type { Result } from './row.ts'
import { figure, type Line, median } from './samples.ts'

const PANELS = [
  { row: 'websites', measure: 'rss' },
  { row: 'websites', measure: 'cpu' },
  { row: 'websites', measure: 'requests' },
  { row: 'websites', measure: 'p99' },
  { row: 'large-cache', measure: 'rss' },
  { row: 'large-cache', measure: 'cpu' },
]
const COLOURS: Readonly<Record<string, string>> = { setpoint: '#0969da', reference: '#8c959f' }
const [MARGIN, PANEL_WIDTH, PANEL_HEIGHT, LABELS, BARS, STEP] = [20, 460, 130, 126, 260, 22]

function text(x: number, y: number, content: string, attributes: string = ''): string {
  return `<text x="${x.toFixed(1)}" y="${y}" ${attributes}>${content.replaceAll('&', '&amp;').replaceAll('<', '&lt;')}</text>`
}

function bars(lines: readonly Line[], measure: string): string[] {
  const scale = BARS / Math.max(...lines.flatMap(({ samples }) => samples[measure] ?? []))
  return lines.flatMap(({ name, role = '', samples }, i) => {
    const values = samples[measure] ?? []
    const [y, low, high] = [44 + i * STEP, Math.min(...values) * scale, Math.max(...values) * scale]
    const weight = role === 'setpoint' ? 'font-weight="600"' : ''
    return [
      text(LABELS - 8, y + 12, name, `text-anchor="end" ${weight}`),
      `<rect x="${LABELS}" y="${y}" width="${(median(values) * scale).toFixed(1)}" height="16" fill="${COLOURS[role] ?? '#d0d7de'}"/>`,
      `<path d="M${(LABELS + low).toFixed(1)} ${y + 8}h${(high - low).toFixed(1)}" stroke="#1f2328"/>`,
      text(LABELS + high + 6, y + 12, figure(median(values)), weight),
    ]
  })
}

export function chart(results: Readonly<Record<string, Result | undefined>>): string {
  const panels = PANELS.flatMap(({ row, measure }) => {
    const result = results[row]
    if (!result) return []
    const heading = `${result.columns[measure]} (less is better)`
    const titles = [
      text(0, 14, heading, 'font-size="14" font-weight="600"'),
      text(0, 32, result.title, 'fill="#59636e"'),
    ]
    return [...titles, ...bars(result.lines, measure)].join('\n')
  })
  const [width, height] = [2 * PANEL_WIDTH + MARGIN, Math.ceil(panels.length / 2) * PANEL_HEIGHT + 2 * MARGIN + 10]
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" viewBox="0 0 ${width} ${height}" font-family="system-ui, sans-serif" font-size="12" fill="#1f2328" role="img">`,
    '<title>Setpoint against controller-runtime and kube-rs</title>',
    '<rect width="100%" height="100%" rx="6" fill="#fff"/>',
    ...panels.map(
      (panel, i) =>
        `<g transform="translate(${MARGIN + (i % 2) * PANEL_WIDTH} ${MARGIN + (i >> 1) * PANEL_HEIGHT})">\n${panel}\n</g>`,
    ),
    text(MARGIN, height - 14, 'Bars are medians, and lines are ranges.', 'fill="#59636e"'),
    '</svg>\n',
  ].join('\n')
}
