/**
 * One Lease and the work that it authorises. Leader election has a single slot.
 *
 * A term is an unbroken time of holding the Lease. It ends for good at the renew deadline, counted from when the last
 * acknowledged write was sent. A guard belongs to one term, so a handler that outlives its term can never write
 * again, even if the Lease comes back. The Lease is released only after every guard, of any term, has been.
 */
import { Roster } from '../resource/roster.ts'
import { type LeaseGuard, sharedController } from './elector.ts'
import type { Dependencies } from './dependencies.ts'
import { HANDOVER_GRACE, isDue, STUCK_AFTER, WRITE_SETTLING } from './timing.ts'
import type { LeaseView } from './view.ts'
import type { LeaseWriter } from './writer.ts'

type SlotDependencies = Pick<Dependencies, 'identity' | 'clock' | 'timings' | 'log' | 'changed'>

/** `hold` takes or keeps the slot. `share` gives it to another replica, unless a handler is stuck. `leave` always gives it up. */
export type DesiredState = 'hold' | 'share' | 'leave'

export interface Term {
  /** `held` until the caches have caught up, `open` while guards are given, then `draining`. */
  phase: 'held' | 'open' | 'draining'
  /** When the phase began. */
  since: number
}

/** Which Lease a slot is, and how it is kept. */
export interface SlotLease {
  readonly name: string
  readonly labels: Record<string, string>
  readonly renewal: number
}

interface Grant {
  revokedAt?: number
}

export class Slot {
  readonly name: string
  readonly #lease: SlotLease
  readonly #deps: SlotDependencies
  readonly #view: LeaseView
  readonly #writer: LeaseWriter
  readonly #grants = new Roster<Grant>()
  /** Shared by the guards given since the last revocation. */
  #revocation = sharedController()
  #desired: DesiredState = 'leave'
  #term: Term | undefined
  #renewedAt = -Infinity
  #lastReleaseAt = -Infinity
  #stuck = false

  constructor(lease: SlotLease, deps: SlotDependencies, view: LeaseView, writer: LeaseWriter) {
    this.name = lease.name
    this.#lease = lease
    this.#deps = deps
    this.#view = view
    this.#writer = writer
  }

  /** The present term, judged at this instant. */
  get term(): Term | undefined {
    const valid =
      this.#term && this.#deps.clock.now() < this.#renewedAt + this.#deps.timings.renewDeadline && this.#named
    return valid ? this.#term : undefined
  }

  /** Whether any handler still holds a guard. */
  get busy(): boolean {
    return this.#grants.size > 0
  }

  /** Whether a handler is running on the slot's objects, or is likely to again. */
  get needed(): boolean {
    return this.#desired === 'hold' || this.#term !== undefined || this.busy
  }

  /** Whether the Lease still has to be released for others to take it at once. */
  get occupied(): boolean {
    return this.#named && !this.#view.get(this.name)?.deleted
  }

  /** Whether it is wanted and not open yet, with no other holder to wait for. */
  get acquiring(): boolean {
    return this.#desired === 'hold' && this.term?.phase !== 'open' && (this.occupied || this.#free)
  }

  get #free(): boolean {
    return !this.#view.isLive(this.#view.get(this.name))
  }

  get #named(): boolean {
    return this.#view.get(this.name)?.holder === this.#deps.identity
  }

  enter(): LeaseGuard | undefined {
    const term = this.term
    if (term?.phase !== 'open') return undefined
    const grant: Grant = {}
    const { signal } = this.#revocation
    this.#grants.add(grant)
    return {
      signal,
      check: () => {
        signal.throwIfAborted()
        if (!this.#grants.has(grant)) throw new Error('Cannot write after the handler has returned: await every call.')
        if (this.term === term) return
        this.#deps.changed()
        throw new Error(`This replica no longer holds Lease "${this.name}".`)
      },
      release: () => {
        if (this.#grants.delete(grant)) this.#lastReleaseAt = this.#deps.clock.now()
      },
    }
  }

  /** Moves one step towards the desired state. */
  step(desired: DesiredState): void {
    this.#desired = desired
    const now = this.#deps.clock.now()
    this.#noticeLoss()
    // One handler that never returns must not stop the whole slot, so the slot stays and works until it does.
    const stuck =
      desired === 'share' && this.#grants.values().some(({ revokedAt = now }) => now - revokedAt >= STUCK_AFTER)
    if (stuck && !this.#stuck && this.#named)
      this.#deps.log.warn({ lease: this.name }, 'Keeping a slot until a handler that ignores its signal returns')
    this.#stuck = stuck
    const keep = desired === 'hold' || stuck

    if (keep && this.#term?.phase === 'draining') {
      this.revoke('was about to be handed over')
      this.#term = { phase: 'held', since: now }
    } else if (!keep && this.#term && this.#term.phase !== 'draining') {
      this.#term.phase = 'draining'
      this.#term.since = now
    }
    if (this.#term?.phase === 'draining' && now - this.#term.since >= HANDOVER_GRACE)
      this.revoke('is being handed over')

    const observed = this.#view.get(this.name)
    if (!this.#named) {
      if (desired === 'hold' && this.#free) this.#hold()
    } else if (!keep && !this.busy && now - this.#lastReleaseAt >= WRITE_SETTLING) {
      this.#term = undefined
      this.#writer.release(this.name)
    } else if (!this.#term || observed?.deleted || isDue(this.#renewedAt, now, this.#lease.renewal)) this.#hold()
  }

  /** Fires the signal of every guard that has not been released. */
  revoke(what: string): void {
    const standing = this.#grants.values().filter(({ revokedAt }) => revokedAt === undefined)
    if (standing.length === 0) return
    for (const grant of standing) grant.revokedAt = this.#deps.clock.now()
    const revocation = this.#revocation
    this.#revocation = sharedController()
    revocation.abort(new Error(`Lease "${this.name}" ${what}.`))
  }

  #hold(): void {
    this.#writer.hold(this.name, this.#deps.identity, this.#lease.labels, (sentAt) => {
      // A reply that comes after the deadline must not revive the old term.
      this.#noticeLoss()
      this.#renewedAt = sentAt
      this.#term ??= { phase: 'held', since: this.#deps.clock.now() }
    })
  }

  #noticeLoss(): void {
    if (!this.#term || this.term) return
    this.#term = undefined
    this.revoke('was lost')
  }
}
