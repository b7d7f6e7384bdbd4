import type { Child } from '../child.ts'
import { now } from '../contenders/protocol.ts'
import type { Result, Setting } from '../row.ts'
import { figure, interleave } from '../samples.ts'

const OBJECTS = 200

export async function failover({ arena: start, field, sizes }: Setting): Promise<Result> {
  const arena = await start()
  let elections = 0
  const entrants = [
    ...sizes.signals.map((signal) => ({ signal, count: OBJECTS })),
    { signal: 'SIGTERM' as const, count: sizes.manyObjects },
  ].map((each) => ({ ...each, name: `${each.signal}, ${figure(each.count)} objects` }))
  const lines = await interleave(entrants, sizes.rounds, async ({ signal, count }) => {
    const gadgets = await arena.gadgets(count)
    const flags = [
      '--leader-elect',
      '--leader-election-namespace=default',
      `--leader-election-id=failover-${elections++}`,
    ]
    const replica = <T>(measure: (child: Child) => Promise<T>): Promise<T> =>
      arena.run(field.setpoint, gadgets, measure, flags)
    return replica(async (leader) => {
      await leader.message('handled')
      return replica(async (standby) => {
        await standby.ready()
        const signalled = now()
        await leader.stop(signal)
        // Its first reconcile.
        return { gap: ((await standby.message('cached')).usage.at - signalled) / 1000 }
      })
    })
  })
  return {
    title: "Failover: from a signal to the leader until the standby's first reconcile",
    columns: { gap: 'Time, s' },
    lines,
  }
}
