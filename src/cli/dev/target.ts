/** The cluster that `dev` works on: a local one, or one that the author named. */
import writeFileAtomic from 'write-file-atomic'
import type { Client } from '../../client/api.ts'
import { connect } from '../../client/connect.ts'
import { findAccess } from '../../client/config/find-access.ts'
import type { VersionChoice } from '../../cluster/binaries.ts'
import { type LocalCluster, startCluster } from '../../cluster/start.ts'
import { note, progress } from '../output.ts'

export interface DevClusterFlags extends VersionChoice {
  readonly kubeconfig?: string
  readonly context?: string
}

export interface DevCluster {
  /** Uses the author's credentials, not the operator's. */
  readonly client: Client
  /** Set if `dev` started the cluster itself. */
  readonly local?: LocalCluster
  /** Writes a kubeconfig at `path` that reads its token from `<path>.token`, and writes the token there. */
  writeKubeconfig(path: string, token: string): Promise<void>
  stop(): Promise<void>
}

export async function openDevCluster(
  { kubeconfig, context, kubernetesVersion }: DevClusterFlags,
  signal: AbortSignal,
): Promise<DevCluster> {
  const local =
    kubeconfig === undefined && context === undefined
      ? await progress('Starting the local cluster', (onProgress) =>
          startCluster({ kubernetesVersion, signal, onProgress, onNote: note }),
        )
      : undefined
  const source = local ? { kubeconfig: local.kubeconfig } : { kubeconfig, context }
  const client = await connect({ ...source, fieldManager: 'setpoint-dev' })
  const { server, serverName, insecure, proxy, credentials } = await findAccess(source)
  const { ca } = await credentials.refresh().finally(() => credentials.close())
  const cluster = {
    server: server.href,
    'certificate-authority-data': ca && Buffer.from(ca).toString('base64'),
    'tls-server-name': serverName,
    'insecure-skip-tls-verify': insecure,
    'proxy-url': proxy?.href,
  }
  return {
    client,
    local,
    async writeKubeconfig(path, token) {
      const name = 'operator'
      const config = {
        'current-context': name,
        clusters: [{ name, cluster }],
        users: [{ name, user: { tokenFile: `${path}.token` } }],
        contexts: [{ name, context: { cluster: name, user: name } }],
      }
      await writeFileAtomic(`${path}.token`, token, { mode: 0o600 })
      await writeFileAtomic(path, JSON.stringify(config), { mode: 0o600 })
    },
    async stop() {
      await client.close()
      await local?.stop()
    },
  }
}
