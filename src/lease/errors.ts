import { isApiError } from '../client/errors.ts'
import type { Clock } from '../resource/clock.ts'
import { messageOf } from '../resource/errors.ts'
import type { Logger } from '../telemetry/logger.ts'
import type { LeaseTimings } from './timing.ts'

export type Verb = 'list' | 'watch' | 'create' | 'update' | 'delete'

interface FailingRequest {
  readonly message: string
  readonly since: number
  readonly last: number
  /** Whether it keeps the replica from being ready. */
  readonly serious: boolean
}

/** Turns failed requests into reasons for `/readyz`, and logs each run of failures once. */
export class RequestErrors {
  readonly #byVerb = new Map<Verb, FailingRequest>()
  readonly #namespace: string
  readonly #clock: Clock
  readonly #log: Logger
  readonly #renewDeadline: number
  /** A request that is still needed fails again within this time. One that does not is no longer a problem. */
  readonly #forgetAfter: number

  constructor(namespace: string, clock: Clock, timings: LeaseTimings, log: Logger) {
    this.#namespace = namespace
    this.#clock = clock
    this.#log = log
    this.#renewDeadline = timings.renewDeadline
    this.#forgetAfter = timings.requestTimeout + 3 * timings.retryDelay
  }

  failed(verb: Verb, error: unknown): void {
    const now = this.#clock.now()
    const known = this.#byVerb.get(verb)
    const earlier = known && now - known.last < this.#forgetAfter ? known : undefined
    const since = earlier?.since ?? now
    const remedy = this.#remedy(error)
    const cause = messageOf(error).replace(/\.$/, '')
    const what = cause.startsWith('Cannot ')
      ? cause
      : `Cannot ${verb} leases.coordination.k8s.io in namespace "${this.#namespace}": ${cause}`
    const message = remedy ? `${what}. ${remedy}` : `${what}.`
    const serious = remedy !== undefined || now - since >= this.#renewDeadline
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
      .filter(({ serious, last }) => serious && now - last < this.#forgetAfter)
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
