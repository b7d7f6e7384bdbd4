import { ConfigError } from '../resource/errors.ts'
import { balance } from './balance.ts'
import { groupHolder, shardsOfHolder } from './format.ts'
import { hasForeignSlots, type Layout, type LayoutDependencies, sweep } from './layout.ts'
import type { SlotLease, DesiredState } from './slot.ts'
import { isDue } from './timing.ts'
import type { LeaseView } from './view.ts'
import type { LeaseWriter } from './writer.ts'

/**
 * N slots, shared among the members. A member's own Lease only says that it wants a share; it authorises nothing.
 * The members keep the election's Lease renewed between them, which holds off leaders, client-go's included.
 */
export class ShardLayout implements Layout {
  readonly slots: readonly SlotLease[]
  readonly #shards: number
  readonly #group: string
  readonly #memberName: string
  readonly #deps: LayoutDependencies
  readonly #view: LeaseView
  readonly #writer: LeaseWriter
  readonly #refuse: (error: Error) => void
  #admitted = false
  #refusal: ConfigError | undefined
  #announcedAt = -Infinity

  constructor(
    shards: number,
    deps: LayoutDependencies,
    view: LeaseView,
    writer: LeaseWriter,
    refuse: (error: Error) => void,
  ) {
    this.#shards = shards
    this.#group = groupHolder(shards)
    this.#memberName = deps.names.member(deps.identity)
    this.#deps = deps
    this.#view = view
    this.#writer = writer
    this.#refuse = refuse
    const labels = deps.names.labels('slot', shards)
    this.slots = Array.from({ length: shards }, (_, index) => ({
      name: deps.names.slot(index, shards),
      labels,
      renewal: this.#deps.timings.shardRenewal,
    }))
  }

  step(stopping: boolean): DesiredState[] {
    const { identity, names, clock } = this.#deps
    const election = this.#view.get(names.id)
    if (election?.holder) this.#admitted = election.holder === this.#group
    if (!stopping && election?.renewed) this.#refuseOtherCount()
    const leaving = stopping || this.#refusal !== undefined

    const members = [...new Set([identity, ...this.#holders('member')])].sort()
    const holders = this.slots.map(({ name }) => this.#view.get(name)?.holder)
    const first = members[0] === identity
    if (election?.holder === this.#group) {
      // The first member renews it, and the others step in when it does not.
      const due = election.deleted || clock.now() - election.seenAt >= this.#deps.timings.retryPeriod * (first ? 1 : 2)
      if (due && (!leaving || holders.includes(identity))) this.#writer.hold(names.id, this.#group, {})
    } else if (!leaving && !this.#view.isLive(election)) this.#writer.hold(names.id, this.#group, {})

    if (leaving || !this.#admitted) {
      this.#writer.remove(this.#memberName)
      return this.slots.map(() => 'leave')
    }
    this.#announce()
    if (first) sweep(this.#deps, this.#view, this.#writer, this.#shards)
    return balance(holders, members).map((member) => (member === identity ? 'hold' : 'share'))
  }

  isClear(at: number): boolean {
    const inForce = this.#view.get(this.#deps.names.id)?.holder === this.#group
    return inForce && !hasForeignSlots(this.#deps, this.#view, at, this.#shards)
  }

  problems(): string[] {
    if (this.#refusal) return [this.#refusal.message]
    // Were it ready meanwhile, a rolling update would replace a working replica with one that is about to be refused.
    const other = this.#otherCount()
    if (other === undefined) return []
    return [`Lease "${this.#deps.names.id}" was last held with --shards ${other}: waiting to see whether it expires.`]
  }

  async leave(): Promise<void> {
    const { id } = this.#deps.names
    if (this.#view.get(id)?.holder !== this.#group || !this.#admitted) return
    // Of several that leave at once, the last to read sees that the others have gone.
    await this.#view.refresh()
    const last = this.#holders('member').length + this.#holders('slot').length === 0
    if (last && this.#view.get(id)?.holder === this.#group) this.#writer.release(id)
  }

  #announce(): void {
    const { clock, identity, names } = this.#deps
    const own = this.#view.get(this.#memberName)
    if (own && !own.deleted && !isDue(this.#announcedAt, clock.now(), this.#deps.timings.shardRenewal)) return
    this.#writer.hold(this.#memberName, identity, names.labels('member', this.#shards), (sentAt) => {
      this.#announcedAt = sentAt
    })
  }

  #holders(role: 'member' | 'slot'): string[] {
    return this.#view
      .all()
      .filter((each) => !each.deleted && this.#view.isLive(each))
      .filter(({ lease }) => this.#deps.names.shardsOf(lease, role) === this.#shards)
      .flatMap(({ holder }) => holder ?? [])
  }

  #otherCount(): number | undefined {
    const election = this.#view.get(this.#deps.names.id)
    const shards = this.#view.isLive(election) ? shardsOfHolder(election?.holder) : undefined
    return shards === this.#shards ? undefined : shards
  }

  #refuseOtherCount(): void {
    const other = this.#otherCount()
    if (other === undefined || this.#refusal) return
    this.#refusal = new ConfigError(
      `Cannot start with --shards ${this.#shards}: other replicas are running with --shards ${other} ` +
        `(Lease "${this.#deps.names.id}"). To join them, use --shards ${other}. To change the number, stop them all ` +
        `first: scale the Deployment to 0, then back up with --shards ${this.#shards}.`,
    )
    this.#refuse(this.#refusal)
  }
}
