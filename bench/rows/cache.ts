import { RunningRival } from '../rivals.ts'
import type { Result, Row } from '../row.ts'
import { figure, interleave } from '../samples.ts'

export function cache(size: 'objects' | 'manyObjects'): Row {
  return async ({ arena: start, rivals, sizes }): Promise<Result> => {
    const arena = await start()
    const gadgets = await arena.gadgets(sizes[size])
    const lines = await interleave(await rivals(), sizes.rounds, (rival) =>
      new RunningRival(rival, arena.cluster.kubeconfig, { kind: 'Gadget', ...gadgets }).run(async (running) => {
        await running.checked()
        return running.cost()
      }),
    )
    return {
      title: `Start, cache and check ${figure(gadgets.count)} objects of ${(gadgets.bytes / 1000).toFixed(1)} KB`,
      columns: { rss: 'Peak RSS, MiB', cpu: 'CPU, s', wall: 'Wall time, s' },
      lines,
    }
  }
}
