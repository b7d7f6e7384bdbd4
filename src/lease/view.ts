/**
 * The election's Leases as last seen, each with the moment at which this replica saw it change.
 *
 * A holder is timed from that moment on the local monotonic clock, so wall clocks never matter. A late view only
 * makes a Lease look expired at an old version, which no write can replace. A deleted Lease keeps its holder until it
 * would have expired, since the holder may not know yet.
 */
import { Reflector } from '../cache/reflector.ts'
import { isApiError } from '../client/errors.ts'
import { Lease } from '../kinds/core.ts'
import { equalJson } from '../resource/json.ts'
import { compareVersions } from '../resource/version.ts'
import type { Dependencies } from './dependencies.ts'
import { inTime } from './timing.ts'
import type { StoredLease } from './transport.ts'

type ViewDependencies = Pick<
  Dependencies,
  'names' | 'clock' | 'timings' | 'transport' | 'errors' | 'closed' | 'changed'
>

/** One Lease, as last seen. */
export interface ObservedLease {
  readonly lease: StoredLease
  readonly holder: string | undefined
  readonly seenAt: number
  readonly deleted: boolean
  /** Whether it was absent from the last list. */
  readonly unlisted?: boolean
  /** Whether this replica has seen the present holder renew it, and so knows that it is no leftover. */
  readonly renewed: boolean
}

function isAfter(version: string, other: string): boolean {
  return (compareVersions(version, other) ?? 1) > 0
}

export class LeaseView {
  readonly #deps: ViewDependencies
  readonly #leases = new Map<string, ObservedLease>()
  /** The version of the last list. */
  #listed: string | undefined
  #lastList: Promise<unknown> = Promise.resolve()
  #nextList: Promise<number> | undefined
  #failingSince: number | undefined
  /** The start of the last long outage, and the end of the grace that it earned. */
  #grace = { from: Infinity, until: -Infinity }
  readonly #reflector: Reflector<StoredLease>

  constructor(deps: ViewDependencies) {
    this.#deps = deps
    this.#reflector = new Reflector({
      kind: Lease,
      clock: deps.clock,
      list: () => this.refresh().then(() => this.#listed),
      watch: (options) => deps.transport.watch(options),
      onEvent: ({ type, object }) => {
        deps.errors.succeeded('watch')
        if (type !== 'BOOKMARK') this.record(object, type === 'DELETED')
      },
      onWatchError(error) {
        // The list that follows tells whether any other failure matters.
        if (isApiError(error, 403)) deps.errors.failed('watch', error)
      },
      retryDelay: (elapsed) => Math.max(0, deps.timings.retryDelay - elapsed),
    })
  }

  get loaded(): boolean {
    return this.#listed !== undefined
  }

  get(name: string): ObservedLease | undefined {
    return this.#leases.get(name)
  }

  all(): ObservedLease[] {
    return [...this.#leases.values()]
  }

  /** Whether the Lease's holder may still have been working at the moment `at`. */
  isLive(observed: ObservedLease | undefined, at: number = this.#deps.clock.now()): boolean {
    if (!observed?.holder) return false
    const duration = (observed.lease.spec?.leaseDurationSeconds ?? this.#deps.timings.leaseDuration / 1000) * 1000
    const expiry = observed.seenAt + duration
    // While its lists fail, this replica would miss renewals, so no Lease expires. One that had already expired stays so.
    const unheard = expiry > (this.#failingSince ?? Infinity) || (expiry > this.#grace.from && at < this.#grace.until)
    return at < expiry || unheard
  }

  /** Takes in a watch event or the reply to a write, unless something newer is known. */
  record(lease: StoredLease, deleted: boolean = false): void {
    const { name, resourceVersion } = lease.metadata
    if (!this.#deps.names.covers(name)) return
    const observed = this.get(name)
    // The version of a Lease that a list did not find may be from before a restore, and far ahead of the server.
    const known = [this.#listed, observed?.unlisted ? undefined : observed?.lease.metadata.resourceVersion]
    if (known.some((version) => version !== undefined && !isAfter(resourceVersion, version))) return
    this.#store(lease, deleted)
    this.#deps.changed()
  }

  /** Lists the Leases. Resolves with a moment, no earlier than the call, up to which the view is now complete. */
  refresh(): Promise<number> {
    this.#nextList ??= this.#lastList.then(() => {
      this.#nextList = undefined
      const list = this.#list()
      this.#lastList = list.catch(() => {})
      return list
    })
    return this.#nextList
  }

  /** Lists and watches until the elector closes. Where a watch cannot be had, this amounts to polling. */
  run(): Promise<void> {
    return this.#reflector.run(this.#deps.closed)
  }

  /** Drops deleted Leases that nobody can be relying on, so that members that come and go leave nothing behind. */
  prune(): void {
    const longAgo = this.#deps.clock.now() - this.#deps.timings.leaseDuration
    for (const [name, observed] of this.#leases)
      if (observed.deleted && observed.seenAt < longAgo && !this.isLive(observed)) this.#leases.delete(name)
  }

  async #list(): Promise<number> {
    const { clock, closed, names, transport, errors } = this.#deps
    const began = clock.now()
    const before = new Map(this.#leases)
    const found = new Map<string, StoredLease>()
    const keep = (lease: StoredLease): void => {
      if (names.covers(lease.metadata.name)) found.set(lease.metadata.name, lease)
    }
    try {
      this.#listed = await inTime(this.#deps, (signal) => transport.list(keep, signal))
    } catch (error) {
      this.#failingSince ??= began
      // Only a list that succeeds ends the outage, so the reflector must keep trying one.
      this.#reflector.relist()
      if (!closed.aborted) errors.failed('list', error)
      throw error
    }
    errors.succeeded('list')
    const from = this.#failingSince ?? began
    // Nobody could renew during an outage, so holders get two retry periods to do so before their Leases count as expired.
    // A short outage earns no grace, or a connection that kept breaking would put off a takeover for ever.
    const { retryPeriod } = this.#deps.timings
    if (began - from >= 1.5 * retryPeriod) this.#grace = { from, until: clock.now() + 2 * retryPeriod }
    this.#failingSince = undefined

    for (const name of new Set([...this.#leases.keys(), ...found.keys()])) {
      const known = this.get(name)
      const lease = found.get(name)
      const version = known?.lease.metadata.resourceVersion ?? ''
      // Only what arrived during the list can be newer than it. Older news yields even to a lower version, as after a restore.
      if (known && known !== before.get(name) && isAfter(version, this.#listed)) continue
      const isSame = lease?.metadata.resourceVersion === version && equalJson(lease.spec, known?.lease.spec)
      if (lease && (known?.deleted || !isSame)) this.#store(lease, false)
      else if (!lease && known) {
        // Renewals may have been missed before it went, so its time starts again.
        const seenAt = known.deleted ? known.seenAt : clock.now()
        this.#leases.set(name, { ...known, deleted: true, unlisted: true, seenAt })
      }
    }
    this.#deps.changed()
    return began
  }

  #store(lease: StoredLease, deleted: boolean): void {
    const known = this.get(lease.metadata.name)
    const holder = lease.spec?.holderIdentity || undefined
    const sameHolder = known !== undefined && known.holder === holder
    const sameRenewal = sameHolder && known.lease.spec?.renewTime === lease.spec?.renewTime
    this.#leases.set(lease.metadata.name, {
      lease,
      holder,
      deleted,
      seenAt: deleted && sameRenewal ? known.seenAt : this.#deps.clock.now(),
      renewed: sameHolder && (known.renewed || !sameRenewal),
    })
  }
}
