import { type LocalCluster, startCluster } from '../cluster/start.ts'
import { loadOperator } from '../project/load.ts'
import { findProject } from '../project/project.ts'
import { attachCluster, runningLocalKubeconfig } from '../testing/cluster.ts'
import { verify, type VerifyOptions } from '../verify/verify.ts'
import { interruption, note, paint, print, progress } from './output.ts'

interface Flags extends Pick<VerifyOptions, 'only' | 'seed' | 'sample' | 'exhaustive' | 'concurrency'> {
  readonly project?: string
  readonly timeout?: number
  readonly json?: boolean
  readonly kubernetesVersion?: string
}

export async function verifyProject({ json, timeout, kubernetesVersion, ...flags }: Flags): Promise<void> {
  const project = findProject(flags.project)
  const signal = interruption()
  // A mistake in the source should not cost a cluster's start.
  const { name } = await loadOperator(project)
  const running = kubernetesVersion === undefined ? runningLocalKubeconfig() : undefined
  let local: LocalCluster | undefined
  try {
    if (!running)
      local = await progress('Starting the local cluster', (onProgress) =>
        startCluster({ kubernetesVersion, signal, onProgress, onNote: note }),
      )
    const cluster = await attachCluster(local?.kubeconfig ?? running ?? '', { kubernetesVersion })
    const report = await progress(`Verifying ${name}`, (update) => {
      update('clean runs')
      const onProgress = (done: number, total: number): void => update(`${done} of ${total} cases`)
      const verifying = verify({ ...flags, project, cluster, signal, onProgress, timeout: timeout && timeout * 1000 })
      return Promise.race([verifying, local?.failure ?? verifying])
    })
    const { text, ...data } = report
    print(json ? JSON.stringify(data, null, 2) : coloured(text))
    if (report.findings.length > 0) process.exitCode = 1
  } catch (error) {
    if (!signal.aborted) throw error
    process.exitCode = 130
  } finally {
    await local?.stop()
  }
}

function coloured(text: string): string {
  return text
    .replace(/^(FAIL|  - .*)/gm, (part) => paint('red', part))
    .replace(/^(ok|  \+ .*)/gm, (part) => paint('green', part))
    .replace(/^warning: .*/gm, (part) => paint('yellow', part))
    .replace(/^note: .*/gm, (part) => paint('dim', part))
}
