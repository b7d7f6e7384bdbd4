import { setTimeout as sleep } from 'node:timers/promises'
import type { Arena } from '../arena.ts'
import type { Child } from '../child.ts'
import type { Task } from '../contenders/protocol.ts'
import { atLeast, atMost, type Result, type Setting } from '../row.ts'
import { figure, interleave, lowest, percentile } from '../samples.ts'

const EDIT_EVERY = 200

/** Edits objects from the back of the queue until the writes are done. Returns how long each edit waited. */
async function editMeanwhile(arena: Arena, child: Child, { namespace, count }: Task): Promise<number[]> {
  const edits: Promise<number>[] = []
  do {
    edits.push(arena.edit(child, namespace, count - 1 - edits.length))
    await Promise.race([sleep(EDIT_EVERY), child.message('written')])
  } while (edits.length < count && !child.messages.some(({ type }) => type === 'written'))
  return Promise.all(edits)
}

export async function reconcile({ arena: start, field, sizes }: Setting): Promise<Result> {
  const arena = await start()
  const gadgets = await arena.gadgets(sizes.objects)
  const lines = await interleave(field.all, sizes.rounds, (contender) => {
    const isPeer = contender.role.endsWith('peer')
    const task = { ...gadgets, stamp: Date.now(), writes: isPeer ? sizes.peerWrites : gadgets.count }
    return arena.run(contender, task, async (child) => {
      await child.message('cached')
      // Everyone gets the edits, so that the load is the same. Only Setpoint has a queue for them to wait in.
      const waits = await editMeanwhile(arena, child, task)
      // A peer's shorter run would weigh its warm-up more, so it is let off the first half.
      const { usage: from } = await child.message(isPeer ? 'half' : 'cached')
      const { usage: to } = await child.message('written')
      const [writes, took] = [to.writes - from.writes, to.at - from.at]
      const p99 = contender.role === 'setpoint' ? percentile(waits, 99) : undefined
      return {
        cpu: (to.cpu - from.cpu) / writes,
        rate: (writes / took) * 1000,
        rss: to.peakRss,
        p99,
        share: p99 && p99 / took,
      }
    })
  })
  const own = (measure: 'cpu' | 'rate' | 'share'): number => lowest(lines, 'setpoint', measure)
  return {
    title: `Reconcile ${figure(gadgets.count)} objects, one status write each`,
    columns: {
      cpu: 'CPU per object, ms',
      rate: 'Objects a second',
      rss: 'Peak RSS, MiB',
      p99: 'Edit meanwhile: p99, ms',
    },
    lines,
    checks: [
      atMost(0.25, 'x', 'Reconcile: CPU per object, against the best peer', own('cpu') / lowest(lines, 'peer', 'cpu')),
      atLeast(0.9, 'x', 'Reconcile: throughput, against the floor', own('rate') / lowest(lines, 'floor', 'rate')),
      atMost(0.1, 'x', 'Edit behind a full queue: p99, against the time to drain it', own('share')),
    ],
  }
}
