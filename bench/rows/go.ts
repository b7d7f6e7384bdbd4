/** A Go reference: kube-controller-manager with only its deployment controller, until that has its caches. */
import { readFileSync } from 'node:fs'
import { findBinaries } from '../../src/cluster/binaries.ts'
import { ConfigError } from '../../src/resource/errors.ts'
import { Child } from '../child.ts'
import { peakRss } from '../contenders/peak-rss.ts'
import { now } from '../contenders/protocol.ts'
import { addDeployments } from '../population.ts'
import type { Result, Setting } from '../row.ts'
import { figure, interleave } from '../samples.ts'
import { START_COLUMNS, untilCached } from './cache.ts'

function cpuSeconds(pid: number): number {
  // After the name come the state and ten other fields, then user and system time in hundredths of a second.
  const [user, system] = readFileSync(`/proc/${pid}/stat`, 'utf8')
    .replace(/^.*\) /, '')
    .split(' ')
    .slice(11)
  return (Number(user) + Number(system)) / 100
}

export async function go({ arena: start, field, sizes, scratch }: Setting): Promise<Result> {
  const { controllerManager } = await findBinaries({})
  if (!controllerManager) throw new ConfigError('Cannot measure kube-controller-manager: put it on PATH.')
  const arena = await start()
  const task = { namespace: await arena.namespace('deployments'), count: sizes.objects, deployments: true }
  const bytes = await addDeployments(arena.cluster, task.namespace, task.count)
  const entrants = [field.setpoint, { name: 'kube-controller-manager' }]
  const lines = await interleave(entrants, sizes.rounds, async (entrant) => {
    if ('args' in entrant) return arena.run(entrant, task, untilCached)
    const child = new Child(controllerManager, [
      `--kubeconfig=${arena.cluster.kubeconfig}`,
      `--flex-volume-plugin-dir=${scratch}`,
      '--controllers=deployment',
      '--leader-elect=false',
      '--secure-port=0',
    ])
    try {
      await child.until('synced cache', () => /Caches are synced.*deployment/.exec(child.output))
      return { rss: peakRss(child.pid), cpu: cpuSeconds(child.pid), wall: (now() - child.startedAt) / 1000 }
    } finally {
      await child.stop()
    }
  })
  const title = `Go reference: start and cache ${figure(task.count)} Deployments of ${(bytes / 1000).toFixed(1)} KB`
  return { title, columns: START_COLUMNS, lines, checks: [] }
}
