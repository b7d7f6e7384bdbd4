import { setTimeout as sleep } from 'node:timers/promises'
import { eventually } from '../../src/testing/eventually.ts'
import type { Child } from '../child.ts'
import type { Usage } from '../contenders/protocol.ts'
import { atLeast, type Result, type Setting } from '../row.ts'
import { interleave, median } from '../samples.ts'

const OBJECTS = 200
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
  const task = { ...(await arena.gadgets(OBJECTS)), wait: WAIT }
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
      return { rate: (await rates(replicas, sizes.window)).reduce((sum, rate) => sum + rate) }
    } finally {
      await Promise.all(replicas.map((replica) => replica.stop()))
    }
  })
  const [alone = NaN, ...together] = lines.map(({ samples }, i) => median(samples.rate) / (sizes.shards[i] ?? NaN))
  return {
    title: `Shards: one a replica, with a handler that waits ${WAIT} ms and writes status`,
    columns: { rate: 'Reconciles a second' },
    lines,
    checks: [atLeast(0.85, 'x', 'Shards: throughput per replica, against one alone', Math.min(...together) / alone)],
  }
}
