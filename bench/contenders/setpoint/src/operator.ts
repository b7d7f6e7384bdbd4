/** Setpoint's contender: a whole operator, with its defaults, its metrics and its probes. */
import { setTimeout as sleep } from 'node:timers/promises'
import { defineController, defineOperator } from 'setpoint'
import { reach, saw, task, wrote } from '../../meter.ts'
import { CONCURRENCY } from '../../protocol.ts'
import { Gadget } from './gadget.ts'

const gadgets = defineController(Gadget, {
  concurrency: CONCURRENCY,
  resync: task.wait ? 1 : undefined,
  async reconcile(gadget, { setStatus }) {
    // No handler runs before the cache is complete.
    if (saw(gadget) === 1) reach('cached')
    if (task.wait) await sleep(task.wait)
    const stamp = task.wait ? Date.now() : task.stamp
    if (stamp === undefined || stamp === gadget.status?.stamp) return
    await setStatus({ stamp }, { ready: true })
    wrote()
  },
})

export default defineOperator({ name: 'bench', controllers: [gadgets] })
