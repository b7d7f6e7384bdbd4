import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { constants } from 'node:os'
import { normalizeSpawnCommand } from 'tinyexec'
import { type ClusterOptions, type LocalCluster, startCluster } from '../cluster/start.ts'
import { findProgram, pathFolders } from '../cluster/tool-cache.ts'
import { ConfigError, messageOf } from '../resource/errors.ts'
import { interruption, note, print, progress, shellExport, shellWord } from './output.ts'

export async function runCluster(
  [name, ...args]: string[],
  flags: Pick<ClusterOptions, 'port' | 'kubernetesVersion'>,
): Promise<void> {
  const signal = interruption()
  const cluster = await progress('Starting the local cluster', (onProgress) =>
    startCluster({ ...flags, signal, onProgress, onNote: note }),
  ).catch((error: unknown) => (signal.aborted ? undefined : Promise.reject(error)))
  if (!cluster) return void (process.exitCode = 130)
  try {
    await Promise.race([cluster.failure, name ? runAgainst(cluster, name, args, signal) : serve(cluster, signal)])
  } finally {
    await cluster.stop()
  }
}

async function serve({ server, kubeconfig, binaries }: LocalCluster, signal: AbortSignal): Promise<void> {
  note(`Ready at ${server}. Pods are simulated: no container runs. Ctrl-C stops it and deletes its data.`)
  if (binaries.kubectl && !findProgram('kubectl', pathFolders())) note(`kubectl is at ${binaries.kubectl}`)
  print(shellExport('KUBECONFIG', kubeconfig))
  if (!signal.aborted) await once(signal, 'abort')
}

async function runAgainst(cluster: LocalCluster, name: string, args: string[], signal: AbortSignal): Promise<void> {
  const env = {
    ...process.env,
    KUBECONFIG: cluster.kubeconfig,
    SETPOINT_TEST_KUBECONFIG: cluster.kubeconfig,
    SETPOINT_TEST_CONTEXT: undefined,
  }
  const program = name === 'kubectl' ? (cluster.binaries.kubectl ?? name) : name
  // On Windows, npm and npx are batch files, which only a shell can start.
  const line = normalizeSpawnCommand(program, args, { env, stdio: 'inherit' })
  const child = spawn(line.command, line.args, line.options)
  signal.addEventListener('abort', () => child.kill())
  cluster.failure.catch(() => child.kill())
  await once(child, 'exit').catch((error: unknown) => {
    throw new ConfigError(`Cannot run ${shellWord(name)}: ${messageOf(error)}. Check that it is on PATH.`)
  })
  process.exitCode = child.exitCode ?? 128 + constants.signals[child.signalCode ?? 'SIGTERM']
}
