import { once } from 'node:events'
import { mkdtemp, rm } from 'node:fs/promises'
import { join } from 'node:path'
import { reservePort } from '../../cluster/port.ts'
import { Namespace } from '../../kinds/core.ts'
import type { StartOptions } from '../../operator/options.ts'
import { scratchFolder } from '../../project/load.ts'
import { findServices } from '../../project/load-services.ts'
import { findProject } from '../../project/project.ts'
import { ConfigError } from '../../resource/errors.ts'
import { interruption, note } from '../output.ts'
import { startCompanion } from './companion.ts'
import { Session, type SessionOptions } from './session.ts'
import { openDevCluster, type DevCluster, type DevClusterFlags } from './target.ts'
import { welcome } from './welcome.ts'

interface DevFlags extends DevClusterFlags, Pick<StartOptions, 'webhookUrl' | 'webhookBindAddress' | 'logLevel'> {
  readonly project?: readonly string[]
  readonly samples: boolean
  readonly services?: string
}

async function startOptionsFor(flags: DevFlags, { client }: DevCluster): Promise<SessionOptions['startOptions']> {
  const [inspector, webhooks] = await Promise.all([reservePort(), reservePort()])
  const { logLevel, webhookUrl, webhookBindAddress = webhookUrl ? ':9443' : `127.0.0.1:${webhooks.port}` } = flags
  const isNear = /^(127\.|localhost$|\[::1\]$)/.test(new URL(client.server).hostname)
  return ({ name, hasWebhooks }) => {
    const common = { logLevel, inspectorBindAddress: `127.0.0.1:${inspector.port}` } as const
    if (!hasWebhooks) return common
    if (!webhookUrl && !isNear)
      throw new ConfigError(
        `${name} has webhooks, which ${client.server} cannot reach on this machine's loopback. ` +
          'Pass --webhook-url with an address that it can reach.',
      )
    const port = webhookBindAddress.split(':').at(-1)
    return { ...common, webhookBindAddress, webhookUrl: webhookUrl ?? `https://127.0.0.1:${port}` }
  }
}

export async function develop(command: readonly string[], flags: DevFlags): Promise<void> {
  if (command.length > 0 && process.argv.at(-command.length - 1) !== '--')
    throw new ConfigError('Name a project with --project, and put a command to run beside the operator after `--`.')
  // KUBECONFIG cannot name a context, so the command could end up on another cluster than the operator.
  if (command.length > 0 && (flags.kubeconfig ?? flags.context) !== undefined)
    throw new ConfigError('A command after `--` needs the local cluster. Run it yourself against one that you name.')
  const projects = [...new Set(flags.project?.map((dir) => findProject(dir)) ?? [findProject()])]
  if (projects.length > 1 && (flags.webhookUrl || flags.webhookBindAddress))
    throw new ConfigError('--webhook-url and --webhook-bind-address serve one operator. Give one --project.')
  if (projects.length > 1 && flags.services)
    throw new ConfigError('--services serves one operator. Give one --project.')
  const services = flags.services === undefined ? undefined : findServices(flags.services)
  const signal = interruption()
  const interrupted = once(signal, 'abort')
  const target = await openDevCluster(flags, signal).catch((error: unknown) =>
    signal.aborted ? undefined : Promise.reject(error),
  )
  if (!target) return
  const { client, local } = target
  // The cluster's folder is removed even if this process is killed.
  const scratch = local?.folder ?? (await scratchFolder())
  const sessions: Session[] = []
  let stopCompanion: (() => Promise<void>) | undefined
  const work = async (): Promise<void> => {
    // Saving a file cannot fix an unreachable cluster, so fail now.
    await client.find(Namespace, { name: client.namespace })
    if (!local) note(`Using the cluster at ${client.server}. The CRDs, RBAC and samples that this applies stay there.`)
    for (const project of projects) {
      const [folder, startOptions] = await Promise.all([mkdtemp(join(scratch, 'dev-')), startOptionsFor(flags, target)])
      signal.throwIfAborted()
      sessions.push(new Session({ project, target, folder, samples: flags.samples, services, startOptions }))
    }
    await Promise.all(sessions.map((session) => session.start()))
    await welcome(target, sessions, signal)
    if (local && command.length > 0) stopCompanion = startCompanion(command, local.kubeconfig)
    await interrupted
  }
  try {
    await Promise.race([interrupted, work(), ...(local ? [local.failure] : [])])
  } finally {
    await Promise.allSettled([stopCompanion?.(), ...sessions.map((session) => session.stop())])
    await target.stop()
    if (!local) await rm(scratch, { recursive: true, force: true })
  }
}
