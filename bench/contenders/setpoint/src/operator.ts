/** Setpoint's contender: a whole operator, with its defaults, its metrics and its probes. */
import { setTimeout as sleep } from 'node:timers/promises'
import { defineController, defineOperator } from 'setpoint'
import { Deployment } from 'setpoint/kinds'
import { reach, saw, type Seen, task, wrote } from '../../meter.ts'
import { CONCURRENCY } from '../../protocol.ts'
import { Gadget } from './gadget.ts'

function enter(object: Seen): void {
  // No handler runs before the cache is complete.
  if (saw(object) === 1) reach('cached')
}

const gadgets = defineController(Gadget, {
  concurrency: CONCURRENCY,
  resync: task.wait ? 1 : undefined,
  async reconcile(gadget, { setStatus }) {
    enter(gadget)
    if (task.wait) await sleep(task.wait)
    const stamp = task.wait ? Date.now() : task.stamp
    if (stamp === undefined || stamp === gadget.status?.stamp) return
    await setStatus({ stamp }, { ready: true })
    wrote()
  },
})

const deployments = defineController(Deployment, { concurrency: CONCURRENCY, reconcile: enter })

export default defineOperator({ name: 'bench', controllers: [task.deployments ? deployments : gadgets] })
