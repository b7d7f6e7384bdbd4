import { setTimeout as sleep } from 'node:timers/promises'
import type { Arena } from '../arena.ts'
import type { Child } from '../child.ts'
import type { Task } from '../contenders/protocol.ts'
import type { Result, Setting } from '../row.ts'
import { figure, interleave, percentile } from '../samples.ts'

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

export async function client({ arena: start, field, sizes }: Setting): Promise<Result> {
  const arena = await start()
  const gadgets = await arena.gadgets(sizes.objects)
  const lines = await interleave(field.all, sizes.rounds, (contender) => {
    const task = { ...gadgets, stamp: Date.now() }
    return arena.run(contender, task, async (child) => {
      const { usage: from } = await child.message('cached')
      // Both get the edits, so that the load is the same. Only Setpoint has a queue for them to wait in.
      const waits = await editMeanwhile(arena, child, task)
      const { usage: to } = await child.message('written')
      return {
        cpu: (to.cpu - from.cpu) / gadgets.count,
        rate: (gadgets.count / (to.at - from.at)) * 1000,
        rss: to.peakRss,
        p99: contender.role === 'setpoint' ? percentile(waits, 99) : undefined,
      }
    })
  })
  return {
    title: `Write the status of ${figure(gadgets.count)} objects, against a TypeScript client`,
    columns: {
      cpu: 'CPU per object, ms',
      rate: 'Objects a second',
      rss: 'Peak RSS, MiB',
      p99: 'Edit meanwhile: p99, ms',
    },
    lines,
  }
}
