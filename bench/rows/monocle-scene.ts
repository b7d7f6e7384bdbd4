/** A whole local cluster for the Monocle operator, whose writes are counted in the API server's own audit log. */
import { join } from 'node:path'
import { installCrds } from '../../src/cluster/install.ts'
import { type LocalCluster, startCluster } from '../../src/cluster/start.ts'
import { readManifests } from '../../src/documents/read.ts'
import { eventually } from '../../src/testing/eventually.ts'
import { auditFlags, countRequests } from '../audit.ts'
import { Child } from '../child.ts'
import { SERVER_FLAGS } from '../field.ts'

export async function startMonocleCluster(project: string, scratch: string): Promise<LocalCluster> {
  const cluster = await startCluster({ apiServerFlags: await auditFlags(scratch) })
  const crds = await readManifests([join(project, 'install', 'crds.yml')])
  await installCrds(
    cluster.client,
    crds.map(({ object }) => object),
  )
  return cluster
}

/** Every write request of the operator so far, whatever came of it, but for those to its Lease. */
export async function writeRequests(cluster: LocalCluster): Promise<number> {
  return (await countRequests(cluster, (agent) => agent.startsWith('monocle-operator'))).writes
}

/** The built operator under plain `node`, with nothing of the benchmark in it. */
export class MonocleOperator extends Child {
  constructor(file: string, { kubeconfig }: LocalCluster) {
    super('node', [file, '--leader-elect', '--leader-election-namespace=default', ...SERVER_FLAGS], {
      KUBECONFIG: kubeconfig,
    })
  }

  /** Waits until it has made at least this many reconciles and then none for a second. Returns their number. */
  async settled(reconciles: number): Promise<number> {
    const [, url] = await this.until('metrics address', () => /"metrics":"([^"]+)"/.exec(this.output))
    let last = { made: NaN, at: 0 }
    const isSettled = async (): Promise<boolean> => {
      const text = await (await fetch(new URL('/metrics', url))).text()
      const sum = (name: string): number =>
        [...text.matchAll(new RegExp(`^${name}\\{.*\\} (.*)$`, 'gm'))].reduce((all, [, each]) => all + Number(each), 0)
      const made = sum('controller_runtime_reconcile_total')
      if (made !== last.made || sum('(?:workqueue_depth|controller_runtime_active_workers)') > 0)
        last = { made, at: performance.now() }
      return made >= reconciles && performance.now() - last.at > 1000
    }
    await eventually(isSettled, { timeout: '5m' })
    return last.made
  }
}
