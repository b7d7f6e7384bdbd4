import { existsSync } from 'node:fs'
import { readFile } from 'node:fs/promises'
import { join } from 'node:path'
import { ConfigError } from '../../resource/errors.ts'
import type { Access, Environment } from './access.ts'
import { bearer, Credentials, FILE_LIFETIME, rotatingFile } from './credentials.ts'
import { chooseProxy } from './proxy-rules.ts'

/** A pod's own ServiceAccount, or `undefined` outside a pod or where no token is mounted. */
export async function accessFromPod(env: Environment, directory: string): Promise<Access | undefined> {
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port } = env
  const tokenFile = join(directory, 'token')
  if (!host || !port || !existsSync(tokenFile)) return undefined
  const server = URL.parse(`https://${host.includes(':') ? `[${host}]` : host}:${port}`)
  if (!server) throw new ConfigError('KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT must be a host and a port.')

  const token = rotatingFile(tokenFile, 'ServiceAccount token')
  const caFile = join(directory, 'ca.crt')
  const ca = existsSync(caFile) ? rotatingFile(caFile, 'cluster CA') : undefined
  const credentials = new Credentials(async () => ({
    headers: { authorization: bearer(await token(), tokenFile) },
    ca: await ca?.(),
    expires: Date.now() + FILE_LIFETIME,
  }))
  await credentials.refresh()
  const mounted = await readFile(join(directory, 'namespace'), 'utf8').catch(() => '')
  const namespace = env.POD_NAMESPACE || mounted.trim() || 'default'
  return { server, namespace, credentials, inPod: true, proxy: chooseProxy(server, undefined, env) }
}
