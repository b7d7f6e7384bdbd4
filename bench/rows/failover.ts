import type { Child } from '../child.ts'
import { now } from '../contenders/protocol.ts'
import { atMost, type Result, type Setting } from '../row.ts'
import { interleave } from '../samples.ts'

const OBJECTS = 200
const TARGETS = { SIGTERM: 3, SIGKILL: 20 }

export async function failover({ arena: start, field, sizes }: Setting): Promise<Result> {
  const arena = await start()
  const gadgets = await arena.gadgets(OBJECTS)
  let elections = 0
  const entrants = sizes.signals.map((name) => ({ name }))
  const lines = await interleave(entrants, sizes.rounds, ({ name: signal }) => {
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
    title: `Failover: from a signal to the leader until the standby's first reconcile, with ${OBJECTS} objects`,
    columns: { gap: 'Time, s' },
    lines,
    checks: sizes.signals.map((signal, i) =>
      atMost(
        TARGETS[signal],
        ' s',
        `Failover after ${signal}: longest in any run`,
        Math.max(...(lines[i]?.samples.gap ?? [])),
      ),
    ),
  }
}
