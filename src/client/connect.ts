import { ConfigError } from '../resource/errors.ts'
import { silentLogger, type Logger } from '../telemetry/logger.ts'
import type { Access } from './config/access.ts'
import type { Client } from './api.ts'
import { BareTransport, borrowed, noAccess } from './http/bare-transport.ts'
import { findAccess } from './config/find-access.ts'
import { currentHome, findHostAccess } from './config/home.ts'
import type { KubeConfigObject } from './config/kubeconfig-object.ts'
import { notingSecrets } from './noting-secrets.ts'
import type { RequestObserver } from './http/request.ts'
import { createClient } from './rest-client.ts'
import { Transport, type TransportOptions } from './http/transport.ts'

/** The options of {@link connect}. */
export interface ConnectOptions {
  /**
   * A file's path, or a `KubeConfig` from `@kubernetes/client-node`.
   * Default: in an operator's code, the operator's cluster and credentials.
   * Elsewhere, the files in `KUBECONFIG`, then the pod's ServiceAccount, then `~/.kube/config`.
   */
  readonly kubeconfig?: string | KubeConfigObject
  /** The kubeconfig context to use. Default: the current one. */
  readonly context?: string
  /** Who the server records as the writer of fields. Default `setpoint`. */
  readonly fieldManager?: string
  /** The `User-Agent` header. Default: the field manager. */
  readonly userAgent?: string
  /** How many requests may be in flight. Others wait their turn. Watches and Lease calls do not count. Default 32. */
  readonly maxConcurrentRequests?: number
  /** Milliseconds for one attempt at a request, or for one page of a list. Default 60,000. */
  readonly requestTimeout?: number
  /** The largest reply, listed object or watch event. Default 64 MiB. */
  readonly maxResponseBytes?: number
  /** Receives the server's warnings, once each. Default: none. */
  readonly log?: Logger
  /** @internal */
  readonly observer?: RequestObserver
}

const FIELD_MANAGER = 'setpoint'

/**
 * Makes a client from a kubeconfig or a pod's ServiceAccount. The server is not contacted until the first call.
 *
 * With no `kubeconfig` or `context`, a call in an operator's code gives that operator's cluster and credentials.
 * Elsewhere it gives the default cluster, and is refused while an operator in this process runs against a different
 * one.
 *
 * @example
 * ```ts
 * const client = await connect({ context: 'staging', fieldManager: 'cleanup' })
 * const namespaces = await client.list(Namespace)
 * ```
 */
export async function connect(options: ConnectOptions = {}): Promise<Client> {
  const settings = settingsOf(options)
  const isBare = !options.kubeconfig && !options.context
  const home = isBare ? currentHome() : undefined
  let access: Access
  if (home) access = home.access ? borrowed(await home.access()) : noAccess()
  else access = isBare ? await findHostAccess() : await findAccess(options)
  const transport = isBare ? new BareTransport(access, settings, home) : new Transport(access, settings)
  const client = createClient(transport, access.namespace, options.fieldManager ?? FIELD_MANAGER)
  return client.intercept(notingSecrets({ add: (secret) => currentHome()?.masker?.add(secret) }))
}

/** A client for a cluster that has been found already. */
export function clientFor(access: Access, options: ConnectOptions): Client {
  const transport = new Transport(access, settingsOf(options))
  return createClient(transport, access.namespace, options.fieldManager ?? FIELD_MANAGER)
}

function settingsOf(options: ConnectOptions): TransportOptions {
  const { fieldManager = FIELD_MANAGER, log = silentLogger, observer } = options
  const limit = (name: 'maxConcurrentRequests' | 'requestTimeout' | 'maxResponseBytes', fallback: number): number => {
    const value = options[name] ?? fallback
    if (!(value >= 1)) throw new ConfigError(`Cannot connect with ${name} ${value}: give a number of at least 1.`)
    return Math.floor(Math.min(value, 2 ** 31 - 1))
  }
  return {
    userAgent: (options.userAgent ?? fieldManager).replace(/[^\x20-\x7e]/g, '_'),
    maxConcurrentRequests: limit('maxConcurrentRequests', 32),
    requestTimeout: limit('requestTimeout', 60_000),
    maxResponseBytes: limit('maxResponseBytes', 64 << 20),
    log,
    observer,
  }
}
