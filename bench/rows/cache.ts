import type { Child } from '../child.ts'
import { atMost, type Result, type Setting } from '../row.ts'
import { figure, interleave, lowest } from '../samples.ts'

export const START_COLUMNS = { rss: 'Peak RSS, MiB', cpu: 'CPU, s', wall: 'Wall time, s' }

/** From the start of the process until every object is in its cache. */
export async function untilCached(child: Child): Promise<Record<keyof typeof START_COLUMNS, number>> {
  const { usage } = await child.message('cached')
  return { rss: usage.peakRss, cpu: usage.cpu / 1000, wall: (usage.at - child.startedAt) / 1000 }
}

export async function cache({ arena: start, field, sizes }: Setting): Promise<Result> {
  const arena = await start()
  const gadgets = await arena.gadgets(sizes.objects)
  // A list and a watch have no connection to reuse.
  const entrants = field.all.filter(({ role }) => role !== 'tuned peer')
  const lines = await interleave(entrants, sizes.rounds, (contender) =>
    arena.run(contender, gadgets, async (child) => {
      const { cpu, wall } = await untilCached(child)
      const { usage } = await child.message('handled')
      const { retained } = await child.ask('heap')
      return { rss: usage.peakRss, retained, cpu, wall, handledCpu: usage.cpu / 1000 }
    }),
  )
  const ratio = (measure: 'rss' | 'retained' | 'cpu' | 'wall'): number =>
    lowest(lines, 'setpoint', measure) / lowest(lines, 'peer', measure)
  const { rss, ...times } = START_COLUMNS
  return {
    title: `Start and cache ${figure(gadgets.count)} objects of ${(gadgets.bytes / 1000).toFixed(1)} KB`,
    columns: { rss, retained: 'Retained heap, MiB', ...times, handledCpu: 'CPU until each is handled, s' },
    lines,
    checks: [
      atMost(0.55, 'x', 'Start and cache: peak RSS, against the best peer', ratio('rss')),
      atMost(0.6, 'x', 'Start and cache: retained heap, against the best peer', ratio('retained')),
      atMost(0.75, 'x', 'Start and cache: CPU, against the best peer', ratio('cpu')),
      atMost(1, 'x', 'Start and cache: wall time, against the best peer', ratio('wall')),
    ],
  }
}
