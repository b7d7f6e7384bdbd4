/**
 * The election's Leases as last seen, each with the moment at which this replica saw it change.
 *
 * A holder is timed from that moment on the local monotonic clock, so wall clocks never matter. A late view only
 * makes a Lease look expired at an old version, which no write can replace. A deleted Lease keeps its holder until it
 * would have expired, since the holder may not know yet.
 */
import { isApiError } from '../client/errors.ts'
import { equalJson } from '../resource/json.ts'
import { compareVersions } from '../resource/version.ts'
import type { Surroundings } from './surroundings.ts'
import { inTime, LEASE_DURATION, RETRY_DELAY, sleep } from './timing.ts'
import type { StoredLease } from './transport.ts'

/** One Lease, as last seen. */
export interface Sighting {
  readonly lease: StoredLease
  readonly holder: string | undefined
  readonly seenAt: number
  readonly deleted: boolean
  /** Whether it was absent from the last list. */
  readonly unlisted?: boolean
  /** Whether this replica has seen the present holder renew it, and so knows that it is no leftover. */
  readonly renewed: boolean
}

/** After an outage nobody could renew, so holders get this long to do so before their Leases count as expired. */
const OUTAGE_GRACE = 4_000
/** Shorter outages earn no grace, or a connection that kept breaking would put off a takeover for ever. */
const LONG_OUTAGE = 3_000

function isAfter(version: string, other: string): boolean {
  return (compareVersions(version, other) ?? 1) > 0
}

export class LeaseView {
  readonly #around: Surroundings
  readonly #sightings = new Map<string, Sighting>()
  /** The version of the last list. */
  #listed: string | undefined
  #lastList: Promise<unknown> = Promise.resolve()
  #nextList: Promise<number> | undefined
  #failingSince: number | undefined
  /** The start of the last long outage, and the end of the grace that it earned. */
  #grace = { from: Infinity, until: -Infinity }
  #watching: AbortController | undefined

  constructor(around: Surroundings) {
    this.#around = around
    around.closed.addEventListener('abort', () => this.#watching?.abort())
  }

  get loaded(): boolean {
    return this.#listed !== undefined
  }

  get(name: string): Sighting | undefined {
    return this.#sightings.get(name)
  }

  all(): Sighting[] {
    return [...this.#sightings.values()]
  }

  /** Whether the Lease's holder may still have been working at the moment `at`. */
  isLive(sighting: Sighting | undefined, at: number = this.#around.clock.now()): boolean {
    if (!sighting?.holder) return false
    const duration = (sighting.lease.spec?.leaseDurationSeconds ?? LEASE_DURATION / 1000) * 1000
    const expiry = sighting.seenAt + duration
    // Silence says nothing about a holder while this replica cannot hear. One that had already expired stays so.
    const unheard = expiry > (this.#failingSince ?? Infinity) || (expiry > this.#grace.from && at < this.#grace.until)
    return at < expiry || unheard
  }

  /** Takes in a watch event or the reply to a write, unless something newer is known. */
  record(lease: StoredLease, deleted: boolean = false): void {
    const { name, resourceVersion } = lease.metadata
    if (!this.#around.names.covers(name)) return
    const sighting = this.get(name)
    // The version of a Lease that a list did not find may be from before a restore, and far ahead of the server.
    const known = [this.#listed, sighting?.unlisted ? undefined : sighting?.lease.metadata.resourceVersion]
    if (known.some((version) => version !== undefined && !isAfter(resourceVersion, version))) return
    this.#store(lease, deleted)
    this.#around.changed()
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
  async follow(): Promise<void> {
    const { clock, closed } = this.#around
    while (!closed.aborted) {
      const began = clock.now()
      await this.refresh().then(
        () => this.#watch(),
        () => {},
      )
      await sleep(clock, Math.max(0, began + RETRY_DELAY - clock.now()), closed)
    }
  }

  /** Drops deleted Leases that nobody can be relying on, so that members that come and go leave nothing behind. */
  prune(): void {
    const longAgo = this.#around.clock.now() - LEASE_DURATION
    for (const [name, sighting] of this.#sightings)
      if (sighting.deleted && sighting.seenAt < longAgo && !this.isLive(sighting)) this.#sightings.delete(name)
  }

  async #watch(): Promise<void> {
    const { transport, troubles, closed } = this.#around
    if (closed.aborted) return
    this.#watching = new AbortController()
    try {
      for await (const { type, object } of transport.watch(this.#listed ?? '', this.#watching.signal)) {
        troubles.succeeded('watch')
        if (type !== 'BOOKMARK') this.record(object, type === 'DELETED')
      }
    } catch (error) {
      // The list that follows tells whether any other failure matters.
      if (isApiError(error, 403)) troubles.failed('watch', error)
    }
  }

  async #list(): Promise<number> {
    const { clock, closed, names, transport, troubles } = this.#around
    const began = clock.now()
    const before = new Map(this.#sightings)
    const found = new Map<string, StoredLease>()
    const keep = (lease: StoredLease): void => {
      if (names.covers(lease.metadata.name)) found.set(lease.metadata.name, lease)
    }
    try {
      this.#listed = await inTime(clock, closed, (signal) => transport.list(keep, signal))
    } catch (error) {
      this.#failingSince ??= began
      // Sends `follow` back to listing, which it keeps up until a list succeeds.
      this.#watching?.abort()
      if (!closed.aborted) troubles.failed('list', error)
      throw error
    }
    troubles.succeeded('list')
    const from = this.#failingSince ?? began
    if (began - from >= LONG_OUTAGE) this.#grace = { from, until: clock.now() + OUTAGE_GRACE }
    this.#failingSince = undefined

    for (const name of new Set([...this.#sightings.keys(), ...found.keys()])) {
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
        this.#sightings.set(name, { ...known, deleted: true, unlisted: true, seenAt })
      }
    }
    this.#around.changed()
    return began
  }

  #store(lease: StoredLease, deleted: boolean): void {
    const known = this.get(lease.metadata.name)
    const holder = lease.spec?.holderIdentity || undefined
    const sameHolder = known !== undefined && known.holder === holder
    const sameRenewal = sameHolder && known.lease.spec?.renewTime === lease.spec?.renewTime
    this.#sightings.set(lease.metadata.name, {
      lease,
      holder,
      deleted,
      seenAt: deleted && sameRenewal ? known.seenAt : this.#around.clock.now(),
      renewed: sameHolder && (known.renewed || !sameRenewal),
    })
  }
}
