import { ConfigError } from '../resource/errors.ts'
import { silentLogger, type Logger } from '../telemetry/logger.ts'
import type { Client } from './api.ts'
import { findAccess } from './find-access.ts'
import type { KubeConfigObject } from './kubeconfig-object.ts'
import type { RequestObserver } from './request.ts'
import { createClient } from './rest-client.ts'
import { Transport } from './transport.ts'

/** The options of {@link connect}. */
export interface ConnectOptions {
  /**
   * A file's path, or a `KubeConfig` from `@kubernetes/client-node`.
   * Default: the files in `KUBECONFIG`, then the pod's ServiceAccount, then `~/.kube/config`.
   */
  readonly kubeconfig?: string | KubeConfigObject
  /** Default: the kubeconfig's current context. */
  readonly context?: string
  /** Who the server records as the writer of fields. Default `setpoint`. */
  readonly fieldManager?: string
  /** Default: the field manager. */
  readonly userAgent?: string
  /** More requests than this wait their turn. Watches and Lease calls do not count. Default 32. */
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

/** Makes a client from a kubeconfig or a pod's ServiceAccount. The server is not contacted until the first call. */
export async function connect(options: ConnectOptions = {}): Promise<Client> {
  const { fieldManager = 'setpoint', log = silentLogger, observer } = options
  const limit = (name: 'maxConcurrentRequests' | 'requestTimeout' | 'maxResponseBytes', fallback: number): number => {
    const value = options[name] ?? fallback
    if (!(value >= 1)) throw new ConfigError(`Cannot connect with ${name} ${value}: give a number of at least 1.`)
    return Math.floor(Math.min(value, 2 ** 31 - 1))
  }
  const settings = {
    userAgent: (options.userAgent ?? fieldManager).replace(/[^\x20-\x7e]/g, '_'),
    maxConcurrentRequests: limit('maxConcurrentRequests', 32),
    requestTimeout: limit('requestTimeout', 60_000),
    maxResponseBytes: limit('maxResponseBytes', 64 << 20),
    log,
    observer,
  }
  const access = await findAccess(options)
  return createClient(new Transport(access, settings), access.namespace, fieldManager)
}
