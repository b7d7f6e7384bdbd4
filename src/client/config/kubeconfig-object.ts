import type { RequestOptions } from 'node:https'
import { ConfigError } from '../../resource/errors.ts'
import type { Access, Environment } from './access.ts'
import { Credentials } from './credentials.ts'
import { chooseProxy } from './proxy-rules.ts'

/** The part of `KubeConfig` from `@kubernetes/client-node` that `connect` uses. */
export interface KubeConfigObject {
  getCurrentContext(): string
  getContextObject(name: string): { readonly namespace?: string } | null
  getCurrentCluster(): {
    readonly server: string
    readonly skipTLSVerify?: boolean
    readonly tlsServerName?: string
    readonly proxyUrl?: string
  } | null
  applyToHTTPSOptions(options: RequestOptions): Promise<void>
}

/** The object does its own caching and tells no expiry, so it is asked often. */
const LIFETIME = 10_000

export function accessFromObject(config: KubeConfigObject, context: string | undefined, env: Environment): Access {
  if (typeof config.getCurrentCluster !== 'function')
    throw new ConfigError(
      "Cannot use the kubeconfig: give a file's path, or a KubeConfig from @kubernetes/client-node.",
    )
  if (context && context !== config.getCurrentContext())
    throw new ConfigError(
      `Cannot choose context "${context}" of a KubeConfig object: call its setCurrentContext() first.`,
    )
  const cluster = config.getCurrentCluster()
  const server = cluster && URL.parse(cluster.server)
  if (!cluster || !server)
    throw new ConfigError('Cannot use the KubeConfig object: it has no current cluster with a URL. Load it first.')

  const credentials = new Credentials(async () => {
    const options: RequestOptions = { headers: {} }
    await config.applyToHTTPSOptions(options)
    const headers: Record<string, string | string[]> = {}
    for (const [name, value] of Object.entries(options.headers ?? {}))
      if (value !== undefined) headers[name.toLowerCase()] = Array.isArray(value) ? value : String(value)
    if (options.auth) headers.authorization = `Basic ${Buffer.from(options.auth).toString('base64')}`
    const [ca, cert, key] = [options.ca, options.cert, options.key].map((pem) =>
      typeof pem === 'string' || Buffer.isBuffer(pem) ? pem.toString() : undefined,
    )
    return { headers, ca, cert, key, expires: Date.now() + LIFETIME }
  })
  return {
    server,
    credentials,
    namespace: config.getContextObject(config.getCurrentContext())?.namespace || 'default',
    serverName: cluster.tlsServerName,
    insecure: cluster.skipTLSVerify,
    proxy: chooseProxy(server, cluster.proxyUrl, env),
  }
}
