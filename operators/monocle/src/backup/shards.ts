/** Reads how far a restore has come from the shards themselves. Elasticsearch's reply to a restore says nothing of it. */
import { z } from 'zod'
import type { Search } from './search.ts'

const shard = z.object({
  primary: z.boolean(),
  state: z.string(),
  recovery_source: z.object({ type: z.string() }).optional(),
  unassigned_info: z.object({ details: z.string().optional(), allocation_status: z.string() }).optional(),
})

const clusterState = z.object({
  cluster_uuid: z.string(),
  blocks: z.object({ global: z.unknown().optional() }),
  routing_table: z.object({
    indices: z.record(z.string(), z.object({ shards: z.record(z.string(), z.array(shard)) })),
  }),
  restore: z.object({ snapshots: z.array(z.unknown()) }).optional(),
})

export interface Shards {
  /** Tells one data directory from another. */
  readonly server: string
  /** Monocle's indexes, in whatever state. */
  readonly indices: readonly string[]
  readonly areStarted: boolean
  /** Why a shard will never start. */
  readonly failure?: string
}

export function isMonocles(index: string): boolean {
  return index.startsWith('monocle.')
}

/** The last of the nested exceptions is the cause. */
function causeOf({ unassigned_info: info }: z.infer<typeof shard>): string {
  return info?.details?.split('nested: ').at(-1) ?? info?.allocation_status ?? 'a shard is unassigned'
}

/** Gives nothing while Elasticsearch has not yet read its data directory, when it would look empty. */
export async function readShards(search: Search): Promise<Shards | undefined> {
  const state = clusterState.parse(await search('GET', '/_cluster/state/blocks,routing_table,customs'))
  if (state.blocks.global) return undefined
  const indices = Object.entries(state.routing_table.indices).filter(([name]) => isMonocles(name))
  const primaries = indices.flatMap(([, { shards }]) => Object.values(shards).flat()).filter(({ primary }) => primary)
  const isOver = !state.restore?.snapshots.length
  // A restart forgets the restore, and then finds no usable copy of a shard that was half done.
  const lost = primaries.find(
    ({ state, recovery_source: source, unassigned_info: info }) =>
      state === 'UNASSIGNED' && (source?.type === 'SNAPSHOT' || info?.allocation_status === 'no_valid_shard_copy'),
  )
  return {
    server: state.cluster_uuid,
    indices: indices.map(([name]) => name).sort(),
    areStarted: isOver && primaries.every(({ state }) => state === 'STARTED'),
    failure: isOver && lost ? causeOf(lost) : undefined,
  }
}
