import { setTimeout as sleep } from 'node:timers/promises'
import { eventually } from '../../src/testing/eventually.ts'
import type { Child } from '../child.ts'
import { CONCURRENCY, type Usage } from '../contenders/protocol.ts'
import type { Result, Setting } from '../row.ts'
import { figure, interleave } from '../samples.ts'

/** Milliseconds. With 16 reconciles at once, four replicas then stay well below what the API server can take. */
const WAIT = 400

function usages(replicas: readonly Child[]): Promise<Usage[]> {
  return Promise.all(replicas.map(async (replica) => (await replica.ask('usage')).usage))
}

/** Each replica's writes a second over a time. */
async function rates(replicas: readonly Child[], milliseconds: number): Promise<number[]> {
  const before = await usages(replicas)
  await sleep(milliseconds)
  return (await usages(replicas)).map(
    ({ writes, at }, i) => ((writes - (before[i]?.writes ?? 0)) / (at - (before[i]?.at ?? 0))) * 1000,
  )
}

export async function shards({ arena: start, field, sizes }: Setting): Promise<Result> {
  const arena = await start()
  const task = { ...(await arena.gadgets(sizes.objects)), wait: WAIT }
  const fixed = await arena.run(
    field.setpoint,
    { ...(await arena.gadgets(CONCURRENCY)), wait: WAIT },
    async (child) => {
      await child.message('written')
      await sleep(sizes.window)
      return (await child.ask('heap')).retained
    },
  )
  const entrants = sizes.shards.map((count) => ({ name: `${count} ${count > 1 ? 'replicas' : 'replica'}`, count }))
  let elections = 0
  const lines = await interleave(entrants, sizes.rounds, async ({ count }) => {
    const flags = [
      `--shards=${count}`,
      '--leader-election-namespace=default',
      `--leader-election-id=shards-${elections++}`,
    ]
    const replicas = Array.from({ length: count }, () => arena.launch(field.setpoint, task, flags))
    try {
      await Promise.all(replicas.map((replica) => replica.message('cached')))
      await eventually(async () => (await rates(replicas, WAIT * 1.5)).every((rate) => rate > 0), { timeout: '2m' })
      const rate = (await rates(replicas, sizes.window)).reduce((sum, each) => sum + each)
      const heaps = await Promise.all(replicas.map((replica) => replica.ask('heap')))
      return { rate, retained: Math.max(...heaps.map(({ retained }) => retained)) - fixed }
    } finally {
      await Promise.all(replicas.map((replica) => replica.stop()))
    }
  })
  return {
    title: `Shards: one a replica over ${figure(task.count)} objects, with a handler that waits ${WAIT} ms and writes status`,
    columns: { rate: 'Reconciles a second', retained: 'Most heap that a replica retains for objects, MiB' },
    lines,
  }
}
