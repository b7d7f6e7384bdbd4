import { atMost, type Result, type Setting } from '../row.ts'
import { figure, interleave, median } from '../samples.ts'

export async function scale({ arena: start, field, sizes }: Setting): Promise<Result> {
  const arena = await start()
  const entrants = []
  // The operator with one object gives the fixed cost.
  for (const count of [1, ...sizes.scale]) entrants.push({ name: figure(count), ...(await arena.gadgets(count)) })
  let elections = 0
  const totals = await interleave(entrants, sizes.rounds, (gadgets) =>
    arena.run(
      field.setpoint,
      { ...gadgets, stalls: true },
      async (child) => {
        await child.message('handled')
        const { cpu, peakRss: rss, stall } = (await child.ask('usage')).usage
        return { cpu: cpu / 1000, rss, stall, retained: (await child.ask('heap')).retained }
      },
      ['--leader-elect', '--leader-election-namespace=default', `--leader-election-id=scale-${elections++}`],
    ),
  )
  const lines = totals.map(({ name, samples }, i) => {
    const more = (sizes.scale[i - 1] ?? 1) - 1
    const each = (measure: 'cpu' | 'retained', factor: number): number[] | undefined =>
      more
        ? samples[measure]?.map((total) => ((total - median(totals[0]?.samples[measure])) / more) * factor)
        : undefined
    return { name, samples: { ...samples, cpuEach: each('cpu', 1e6), heapEach: each('retained', 1024) } }
  })
  const spread = (measure: 'cpuEach' | 'heapEach'): number => {
    const medians = lines.slice(1).map(({ samples }) => median(samples[measure]))
    return Math.max(...medians) / Math.min(...medians)
  }
  const stall = Math.max(...totals.flatMap(({ samples }) => samples.stall ?? []))
  return {
    title: 'Scale: start, cache, win the Lease and reconcile each object once',
    columns: {
      cpu: 'CPU, s',
      rss: 'Peak RSS, MiB',
      retained: 'Retained heap, MiB',
      cpuEach: 'CPU per object, µs',
      heapEach: 'Heap per object, KiB',
      stall: 'Longest stall, ms',
    },
    lines,
    checks: [
      atMost(1.2, 'x', 'Scale: CPU per object, highest against lowest', spread('cpuEach')),
      atMost(1.2, 'x', 'Scale: heap per object, highest against lowest', spread('heapEach')),
      atMost(100, ' ms', 'Scale: longest event-loop stall in any run', stall),
    ],
  }
}
