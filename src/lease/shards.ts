import { ConfigError } from '../resource/errors.ts'
import { balance } from './balance.ts'
import { groupHolder, shardsOfHolder } from './format.ts'
import { hasForeignSlots, type Layout, sweep } from './layout.ts'
import type { SlotLease, Wish } from './slot.ts'
import type { Surroundings } from './surroundings.ts'
import { isDue, LEADER_RENEWAL, SHARD_RENEWAL } from './timing.ts'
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
  readonly #around: Surroundings
  readonly #view: LeaseView
  readonly #writer: LeaseWriter
  readonly #refuse: (error: Error) => void
  #admitted = false
  #refusal: ConfigError | undefined
  #announcedAt = -Infinity

  constructor(
    shards: number,
    around: Surroundings,
    view: LeaseView,
    writer: LeaseWriter,
    refuse: (error: Error) => void,
  ) {
    this.#shards = shards
    this.#group = groupHolder(shards)
    this.#memberName = around.names.member(around.identity)
    this.#around = around
    this.#view = view
    this.#writer = writer
    this.#refuse = refuse
    const labels = around.names.labels('slot', shards)
    this.slots = Array.from({ length: shards }, (_, index) => ({
      name: around.names.slot(index, shards),
      labels,
      renewal: SHARD_RENEWAL,
    }))
  }

  step(stopping: boolean): Wish[] {
    const { identity, names, clock } = this.#around
    const election = this.#view.get(names.id)
    if (election?.holder) this.#admitted = election.holder === this.#group
    if (!stopping && election?.renewed) this.#refuseOtherCount()
    const leaving = stopping || this.#refusal !== undefined

    const members = [...new Set([identity, ...this.#holders('member')])].sort()
    const holders = this.slots.map(({ name }) => this.#view.get(name)?.holder)
    const first = members[0] === identity
    if (election?.holder === this.#group) {
      // The first member renews it, and the others step in when it does not.
      const due = election.deleted || clock.now() - election.seenAt >= LEADER_RENEWAL * (first ? 1 : 2)
      if (due && (!leaving || holders.includes(identity))) this.#writer.hold(names.id, this.#group, {})
    } else if (!leaving && !this.#view.isLive(election)) this.#writer.hold(names.id, this.#group, {})

    if (leaving || !this.#admitted) {
      this.#writer.remove(this.#memberName)
      return this.slots.map(() => 'leave')
    }
    this.#announce()
    if (first) sweep(this.#around, this.#view, this.#writer, this.#shards)
    return balance(holders, members).map((member) => (member === identity ? 'hold' : 'share'))
  }

  isClear(at: number): boolean {
    const inForce = this.#view.get(this.#around.names.id)?.holder === this.#group
    return inForce && !hasForeignSlots(this.#around, this.#view, at, this.#shards)
  }

  problems(): string[] {
    if (this.#refusal) return [this.#refusal.message]
    // Were it ready meanwhile, a rolling update would replace a working replica with one that is about to be refused.
    const other = this.#otherCount()
    if (other === undefined) return []
    return [`Lease "${this.#around.names.id}" was last held with --shards ${other}: waiting to see whether it expires.`]
  }

  async leave(): Promise<void> {
    const { id } = this.#around.names
    if (this.#view.get(id)?.holder !== this.#group || !this.#admitted) return
    // Of several that leave at once, the last to read sees that the others have gone.
    await this.#view.refresh()
    const last = this.#holders('member').length + this.#holders('slot').length === 0
    if (last && this.#view.get(id)?.holder === this.#group) this.#writer.vacate(id)
  }

  #announce(): void {
    const { clock, identity, names } = this.#around
    const own = this.#view.get(this.#memberName)
    if (own && !own.deleted && !isDue(this.#announcedAt, clock.now(), SHARD_RENEWAL)) return
    this.#writer.hold(this.#memberName, identity, names.labels('member', this.#shards), (sentAt) => {
      this.#announcedAt = sentAt
    })
  }

  #holders(role: 'member' | 'slot'): string[] {
    return this.#view
      .all()
      .filter((each) => !each.deleted && this.#view.isLive(each))
      .filter(({ lease }) => this.#around.names.shardsOf(lease, role) === this.#shards)
      .flatMap(({ holder }) => holder ?? [])
  }

  #otherCount(): number | undefined {
    const election = this.#view.get(this.#around.names.id)
    const shards = this.#view.isLive(election) ? shardsOfHolder(election?.holder) : undefined
    return shards === this.#shards ? undefined : shards
  }

  #refuseOtherCount(): void {
    const other = this.#otherCount()
    if (other === undefined || this.#refusal) return
    this.#refusal = new ConfigError(
      `Cannot start with --shards ${this.#shards}: other replicas are running with --shards ${other} ` +
        `(Lease "${this.#around.names.id}"). To join them, use --shards ${other}. To change the number, stop them all ` +
        `first: scale the Deployment to 0, then back up with --shards ${this.#shards}.`,
    )
    this.#refuse(this.#refusal)
  }
}
