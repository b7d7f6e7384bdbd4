/**
 * Sends the requests of a `connect()` that names no cluster. No request from an operator's code reaches another
 * cluster than that operator's.
 *
 * A client that an operator's code made follows whichever operator uses it. One that other code made keeps its cluster
 * and its credentials, and refuses the requests of an operator on another cluster: to send them elsewhere than its
 * maker meant could destroy something too.
 */
import { ConfigError } from '../../resource/errors.ts'
import { type Access, printable } from '../config/access.ts'
import { Credentials } from '../config/credentials.ts'
import { cannot } from '../codec/explain.ts'
import { currentHome, type Home } from '../config/home.ts'
import type { Request, Sink } from './request.ts'
import { type Endpoint, Transport, type TransportOptions } from './transport.ts'

/** Stands in while the operator has no cluster. Nothing is sent to it. */
export function noAccess(): Access {
  const credentials = new Credentials(() => Promise.reject(new ConfigError('The operator has no cluster yet.')))
  return { server: new URL('https://cluster.invalid'), namespace: 'default', credentials }
}

/** The same access, but closing a client that has it leaves the operator's credentials working. */
export function borrowed(access: Access): Access {
  const { credentials } = access
  return { ...access, credentials: new Credentials(async () => credentials.current ?? credentials.refresh()) }
}

export class BareTransport extends Transport {
  readonly #options: TransportOptions
  /** The operator whose code called `connect()`, if any. */
  readonly #maker: Home | undefined
  readonly #others: Map<Access, Transport> = new Map()
  #closed: boolean = false

  constructor(access: Access, options: TransportOptions, maker: Home | undefined) {
    super(access, options)
    this.#options = options
    this.#maker = maker
  }

  override async stream(request: Request, sink: Sink): Promise<void> {
    const other = await this.#route(request)
    return other ? other.stream(request, sink) : super.stream(request, sink)
  }

  override async endpoint(request: Request): Promise<Endpoint> {
    const other = await this.#route(request)
    return other ? other.endpoint(request) : super.endpoint(request)
  }

  /** The transport of the operator that makes the request, unless that is this one. */
  async #route(request: Request): Promise<Transport | undefined> {
    const home = currentHome() ?? this.#maker
    if (!home) return undefined
    const refuse = (problem: string): never => {
      throw new ConfigError(`${cannot(request.target)} with a client from connect(): ${problem}.`)
    }
    const access =
      (await home.access?.()) ??
      refuse('the operator is not running, so it has no cluster. Make the call in a handler or a source')
    if (home.readOnly && request.method !== 'GET' && !/(^|&)dryRun=All(&|$)/.test(request.query))
      refuse("a plan must not write. Write through the handler's context, or skip the call if its `dryRun` is true")
    const server = printable(access.server)
    if (!this.#maker && this.server !== server && this.server !== home.upstream)
      refuse(
        `it was made outside the operator, for ${this.server}, and the operator runs against ${home.upstream ?? server}. ` +
          'Call connect() inside the handler, or give it a `kubeconfig` or `context` if you mean another cluster',
      )
    if (!this.#maker || home === this.#maker || this.#closed) return undefined
    const other = this.#others.get(access) ?? new Transport(borrowed(access), this.#options)
    this.#others.set(access, other)
    return other
  }

  override async close(): Promise<void> {
    this.#closed = true
    await Promise.all([super.close(), ...[...this.#others.values()].map((other) => other.close())])
  }
}
