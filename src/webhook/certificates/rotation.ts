/**
 * Keeps a replica's certificate and the API server's trust in step, so that no call fails while either changes.
 *
 * Every replica does the same, with no leader. A new authority first joins the old one in every caBundle. The new
 * certificate is served once API servers have had time to notice. The old authority goes much later, when every
 * replica that can reach the API server has switched. Each wait is timed on this process's own clock.
 */
import { follow } from '../../cache/reflector.ts'
import { isApiError } from '../../client/errors.ts'
import { Secret } from '../../kinds/core.ts'
import { realClock, sleep } from '../../resource/clock.ts'
import { messageOf } from '../../resource/errors.ts'
import { equalJson } from '../../resource/json.ts'
import type { Kind } from '../../resource/kind.ts'
import type { ObjectKey } from '../../resource/object.ts'
import { callersOf, publish } from './publish.ts'
import { MountedCertificate, secretKey, SharedCertificate, type CertificateSource } from './certificate-source.ts'
import { isValidNow, renewalTime, type ServingCertificate } from './identity.ts'
import type { WebhookHost } from '../webhook.ts'

/** In milliseconds. */
export interface RotationTimes {
  /** From publishing a first certificate to being ready. */
  readonly warmUp: number
  /** From publishing a new authority to serving under it. */
  readonly settle: number
  /** From serving under a new authority to dropping the others. */
  readonly grace: number
}

const TIMES: RotationTimes = { warmUp: 1000, settle: 5000, grace: 600_000 }

export class Rotation {
  readonly #host: WebhookHost
  readonly #source: CertificateSource
  readonly #use: (identity: ServingCertificate) => void
  readonly #times: RotationTimes
  readonly #stopping = new AbortController()
  readonly #followed = new Map<string, Promise<void>>()
  #running: Promise<void> | undefined
  #serving: ServingCertificate | undefined
  #next: { readonly cert: string; readonly at: number } | undefined
  #pruneAt = Infinity
  #readyAt = Infinity
  #reclaimAt = 0
  #failure: string | undefined
  /** Fires when a watched object changes after the current sync began, or on `stop`. */
  #wake = new AbortController()

  constructor(host: WebhookHost, use: (identity: ServingCertificate) => void, times: RotationTimes = TIMES) {
    this.#host = host
    this.#source = host.certPath ? new MountedCertificate(host, host.certPath) : new SharedCertificate(host)
    this.#use = use
    this.#times = times
  }

  /** @param mounted - Served at once, without waiting for the API server. */
  start(mounted?: ServingCertificate): void {
    if (mounted) this.#serve(mounted)
    this.#running = this.#run()
  }

  /** A failed renewal is no problem while the certificate in use still works. */
  problems(): string[] {
    const cause = this.#failure ? `: ${this.#failure}` : ''
    if (performance.now() < this.#readyAt) return [`The webhook certificate is not in place yet${cause}`]
    const { notBefore = 0, notAfter = 0 } = this.#serving ?? {}
    if (Date.now() < notBefore)
      return [`The webhook certificate is not valid before ${new Date(notBefore).toISOString()}${cause}`]
    return Date.now() < notAfter ? [] : [`The webhook certificate has expired${cause}`]
  }

  async stop(): Promise<void> {
    this.#stopping.abort()
    this.#wake.abort()
    await Promise.all([this.#running, ...this.#followed.values()])
  }

  async #run(): Promise<void> {
    const { signal } = this.#stopping
    for (let failures = 0; !signal.aborted;) {
      this.#wake = new AbortController()
      let delay: number
      try {
        delay = await this.#sync(signal)
        failures = 0
        this.#failure = undefined
      } catch (error) {
        // A conflict is another replica doing the same work.
        if (!signal.aborted && !isApiError(error, 409)) this.#report(messageOf(error))
        delay = Math.min(100 * 2 ** failures++, this.#readyAt === Infinity ? 2000 : 10_000)
      }
      await sleep(realClock, 50, signal)
      await sleep(realClock, Math.max(delay, 0), this.#wake.signal)
    }
  }

  /** Resolves with how long the next sync can wait. */
  async #sync(signal: AbortSignal): Promise<number> {
    const host = this.#host
    const wanted = await this.#source.read(signal)
    const serving = this.#serving
    // A mounted certificate may not be valid yet. It must not replace one that works.
    if (serving && isValidNow(serving) && Date.now() < wanted.notBefore)
      throw new Error(`the new one is not valid before ${new Date(wanted.notBefore).toISOString()}`)
    const isNew = wanted.cert !== serving?.cert || !equalJson(wanted.authorities, serving.authorities)
    // Serve it at once if no valid certificate is in use, or if the authority is the same and so is already trusted.
    if (isNew && (!serving || !isValidNow(serving) || equalJson(wanted.authorities, serving.authorities)))
      this.#serve(wanted)

    const first = this.#readyAt === Infinity
    const reclaim = first || performance.now() >= this.#reclaimAt
    const prune = !isNew && performance.now() >= this.#pruneAt
    const authorities = [...wanted.authorities, ...(this.#serving?.authorities ?? [])]
    const callers = callersOf({ ...host, instance: this.#source.instance })
    let wrote = false
    // Mounted files with no authority and no URL leave nothing to tell the API server.
    for (const caller of authorities.length > 0 || host.url ? callers : []) {
      if (await publish(host, caller, { authorities, prune, first, reclaim, signal })) wrote = true
      this.#follow(caller.kind, { name: caller.name })
    }
    if (!host.certPath) this.#follow(Secret, secretKey(host))

    const now = performance.now()
    if (first) this.#readyAt = now + this.#times.warmUp
    if (reclaim) this.#reclaimAt = now + 10_000
    if (prune) this.#pruneAt = Infinity
    if (isNew && this.#serving !== wanted) {
      if (wrote || this.#next?.cert !== wanted.cert) this.#next = { cert: wanted.cert, at: now + this.#times.settle }
      if (now < this.#next.at) return this.#next.at - now
      this.#serve(wanted)
    }
    const untilRenewal = host.certPath ? 5000 : renewalTime(wanted) - Date.now()
    return Math.min(host.url ? 10_000 : 60_000, untilRenewal, this.#pruneAt - now)
  }

  #serve(identity: ServingCertificate): void {
    this.#use(identity)
    if (this.#serving) this.#host.log.info('Serving a new webhook certificate')
    this.#serving = identity
    this.#next = undefined
    this.#pruneAt = performance.now() + this.#times.grace
  }

  #follow(kind: Kind, key: ObjectKey): void {
    const id = `${kind.kind}/${key.name}`
    if (this.#followed.has(id)) return
    const changed = (): void => this.#wake.abort()
    // RBAC that is limited by name demands this selector. A failure is reported when the object itself is read.
    const selection = {
      namespace: key.namespace,
      fields: `metadata.name=${key.name}`,
      metadataOnly: true,
      signal: this.#stopping.signal,
    }
    this.#followed.set(id, follow(this.#host.client, kind, selection, changed, { onSynced: changed }))
  }

  #report(failure: string): void {
    if (!this.#failure) this.#host.log.warn(`Cannot keep the webhook certificate current, and will retry: ${failure}`)
    this.#failure = failure
  }
}
