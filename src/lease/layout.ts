/**
 * How the work is divided: all to one leader, or among N slots. Replicas with different layouts never work at once.
 *
 * The election's own Lease says which layout is in force: a leader holds it alone, and sharded replicas hold it
 * together. Before working, a replica first writes its own Lease and then lists all of them. Of two replicas with
 * different layouts at least one therefore sees the other, and waits.
 */
import type { SlotLease, Wish } from './slot.ts'
import type { Surroundings } from './surroundings.ts'
import { LEADER_RENEWAL, SHARD_RENEWAL } from './timing.ts'
import type { LeaseView } from './view.ts'
import type { LeaseWriter } from './writer.ts'

export interface Layout {
  readonly slots: readonly SlotLease[]
  /** Looks after any Leases besides the slots, and says what this replica wants of each slot. */
  step(stopping: boolean): Wish[]
  /** Whether, going by a view that is complete up to `at`, no replica with another layout can be working. */
  isClear(at: number): boolean
  problems(): string[]
  /** Releases any Leases besides the slots, once this replica has released those. */
  leave(): Promise<void>
}

/** Whether a slot of any other number of shards was held at the moment `at`. */
export function hasForeignSlots({ names }: Surroundings, view: LeaseView, at: number, shards?: number): boolean {
  return view.all().some((each) => (names.shardsOf(each.lease, 'slot') ?? shards) !== shards && view.isLive(each, at))
}

/** Deletes the Leases of members that died, and the slots of any other number of shards. */
export function sweep({ names, clock }: Surroundings, view: LeaseView, writer: LeaseWriter, shards?: number): void {
  for (const sighting of view.all()) {
    if (sighting.deleted || view.isLive(sighting)) continue
    const { lease, holder, seenAt } = sighting
    if (names.shardsOf(lease, 'member') !== undefined) writer.remove(lease.metadata.name)
    else if ((names.shardsOf(lease, 'slot') ?? shards) === shards) continue
    // Others would wait out a slot that vanished with a holder, so they are first given time to see it empty.
    else if (holder) writer.vacate(lease.metadata.name)
    else if (clock.now() - seenAt >= SHARD_RENEWAL) writer.remove(lease.metadata.name)
  }
}

/** Leader election: one slot, which is the election's own Lease. */
export function leaderLayout(around: Surroundings, view: LeaseView, writer: LeaseWriter): Layout {
  const { names, identity } = around
  return {
    slots: [{ name: names.id, labels: {}, renewal: LEADER_RENEWAL }],
    step(stopping) {
      if (stopping) return ['leave']
      if (view.get(names.id)?.holder === identity) sweep(around, view, writer)
      return ['hold']
    },
    isClear: (at) => !hasForeignSlots(around, view, at),
    problems: () => [],
    leave: () => Promise.resolve(),
  }
}
