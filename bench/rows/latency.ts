import { setTimeout as sleep } from 'node:timers/promises'
import { atMost, type Result, type Setting } from '../row.ts'
import { figure, interleave, lowest, percentile } from '../samples.ts'

const OBJECTS = 50
/** Milliseconds between edits, so that each finds the contender idle. */
const PAUSE = 3

export async function latency({ arena: start, field, sizes }: Setting): Promise<Result> {
  const arena = await start()
  const gadgets = await arena.gadgets(OBJECTS)
  const entrants = field.all.filter(({ role }) => role !== 'tuned peer')
  const lines = await interleave(entrants, sizes.rounds, (contender) =>
    arena.run(contender, gadgets, async (child) => {
      await child.message('handled')
      // Not counted: the watch may not be open yet.
      await arena.edit(child, gadgets.namespace, 0)
      const waits: number[] = []
      for (let i = 1; i <= sizes.edits; i++) {
        await sleep(PAUSE)
        waits.push(await arena.edit(child, gadgets.namespace, i % OBJECTS))
      }
      return { p50: percentile(waits, 50), p99: percentile(waits, 99) }
    }),
  )
  const behind = lowest(lines, 'setpoint', 'p99') - lowest(lines, 'floor', 'p99')
  return {
    title: `Edit to reconcile, idle: ${figure(sizes.edits)} edits`,
    columns: { p50: 'p50, ms', p99: 'p99, ms' },
    lines,
    checks: [atMost(5, ' ms', "Edit when idle: p99, above the floor's", behind)],
  }
}
