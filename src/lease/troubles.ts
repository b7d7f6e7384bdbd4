import { isApiError } from '../client/errors.ts'
import { messageOf } from '../resource/errors.ts'
import type { Logger } from '../telemetry/logger.ts'
import { type Clock, RENEW_DEADLINE, REQUEST_TIMEOUT, RETRY_DELAY } from './timing.ts'

export type Verb = 'list' | 'watch' | 'create' | 'update' | 'delete'

interface Trouble {
  readonly message: string
  readonly since: number
  readonly last: number
  /** Whether it keeps the replica from being ready. */
  readonly serious: boolean
}

/** A request that is still needed fails again within this time. One that does not is no longer a problem. */
const FORGET_AFTER = REQUEST_TIMEOUT + 3 * RETRY_DELAY

/** Turns failed requests into reasons for `/readyz`, and logs each run of failures once. */
export class Troubles {
  readonly #byVerb = new Map<Verb, Trouble>()
  readonly #namespace: string
  readonly #clock: Clock
  readonly #log: Logger

  constructor(namespace: string, clock: Clock, log: Logger) {
    this.#namespace = namespace
    this.#clock = clock
    this.#log = log
  }

  failed(verb: Verb, error: unknown): void {
    const now = this.#clock.now()
    const known = this.#byVerb.get(verb)
    const earlier = known && now - known.last < FORGET_AFTER ? known : undefined
    const since = earlier?.since ?? now
    const remedy = this.#remedy(error)
    const cause = messageOf(error).replace(/\.$/, '')
    const what = cause.startsWith('Cannot ')
      ? cause
      : `Cannot ${verb} leases.coordination.k8s.io in namespace "${this.#namespace}": ${cause}`
    const message = remedy ? `${what}. ${remedy}` : `${what}.`
    const serious = remedy !== undefined || now - since >= RENEW_DEADLINE
    if (serious && !earlier?.serious) this.#log.warn(message)
    else if (!earlier) this.#log.debug(message)
    this.#byVerb.set(verb, { message, since, last: now, serious })
  }

  succeeded(verb: Verb): void {
    this.#byVerb.delete(verb)
  }

  problems(): string[] {
    const now = this.#clock.now()
    return [...this.#byVerb.values()]
      .filter(({ serious, last }) => serious && now - last < FORGET_AFTER)
      .map(({ message }) => message)
  }

  #remedy(error: unknown): string | undefined {
    if (!isApiError(error)) return undefined
    const terminating = error.status.details?.causes?.some(({ reason }) => reason === 'NamespaceTerminating')
    if (error.code === 404 || terminating)
      return `Create the namespace "${this.#namespace}", or name another with --leader-election-namespace.`
    if (error.code === 403)
      return (
        `The operator needs get, list, watch, create, update and delete on Leases in "${this.#namespace}": ` +
        'grant them, or name another namespace with --leader-election-namespace.'
      )
    return undefined
  }
}
