/**
 * How the work is divided: all to one leader, or among N slots. Replicas with different layouts never work at once.
 *
 * The election's own Lease says which layout is in force: a leader holds it alone, and sharded replicas hold it
 * together. Before working, a replica first writes its own Lease and then lists all of them. Of two replicas with
 * different layouts at least one therefore sees the other, and waits.
 */
import type { SlotLease, DesiredState } from './slot.ts'
import type { Dependencies } from './dependencies.ts'
import type { LeaseView } from './view.ts'
import type { LeaseWriter } from './writer.ts'

export type LayoutDependencies = Pick<Dependencies, 'identity' | 'names' | 'clock' | 'timings'>

export interface Layout {
  readonly slots: readonly SlotLease[]
  /** Looks after any Leases besides the slots, and says what this replica wants of each slot. */
  step(stopping: boolean): DesiredState[]
  /** Whether, going by a view that is complete up to `at`, no replica with another layout can be working. */
  isClear(at: number): boolean
  problems(): string[]
  /** Releases any Leases besides the slots, once this replica has released those. */
  leave(): Promise<void>
}

/** Whether a slot of any other number of shards was held at the moment `at`. */
export function hasForeignSlots({ names }: LayoutDependencies, view: LeaseView, at: number, shards?: number): boolean {
  return view.all().some((each) => (names.shardsOf(each.lease, 'slot') ?? shards) !== shards && view.isLive(each, at))
}

/** Deletes the Leases of members that died, and the slots of any other number of shards. */
export function sweep(
  { names, clock, timings }: LayoutDependencies,
  view: LeaseView,
  writer: LeaseWriter,
  shards?: number,
): void {
  for (const observed of view.all()) {
    if (observed.deleted || view.isLive(observed)) continue
    const { lease, holder, seenAt } = observed
    if (names.shardsOf(lease, 'member') !== undefined) writer.remove(lease.metadata.name)
    else if ((names.shardsOf(lease, 'slot') ?? shards) === shards) continue
    // Others would wait out a slot that vanished with a holder, so they are first given time to see it empty.
    else if (holder) writer.release(lease.metadata.name)
    else if (clock.now() - seenAt >= timings.shardRenewal) writer.remove(lease.metadata.name)
  }
}

/** Leader election: one slot, which is the election's own Lease. */
export function leaderLayout(deps: LayoutDependencies, view: LeaseView, writer: LeaseWriter): Layout {
  const { names, identity } = deps
  return {
    slots: [{ name: names.id, labels: {}, renewal: deps.timings.retryPeriod }],
    step(stopping) {
      if (stopping) return ['leave']
      if (view.get(names.id)?.holder === identity) sweep(deps, view, writer)
      return ['hold']
    },
    isClear: (at) => !hasForeignSlots(deps, view, at),
    problems: () => [],
    leave: () => Promise.resolve(),
  }
}
