/**
 * What is stored in the cluster: Lease names, labels, the shards' holder and the slot hash.
 *
 * Two releases of an operator run side by side in a rolling update and must agree on all of it, so none may change.
 */
import { createHash } from 'node:crypto'
import type { StoredLease } from './transport.ts'

const ELECTION = 'setpoint.dev/election'
const ROLE = 'setpoint.dev/lease-role'
const SHARDS = 'setpoint.dev/shards'

export type Role = 'slot' | 'member'

function shortHash(text: string): string {
  return createHash('sha256').update(text).digest('hex').slice(0, 10)
}

/** The names and labels of one election's Leases. */
export class LeaseNames {
  readonly id: string
  /** The id, shortened if need be to fit a label. */
  readonly #stem: string

  constructor(id: string) {
    this.id = id
    this.#stem = id.length <= 63 ? id : `${id.slice(0, 52).replace(/[-.]+$/, '')}-${shortHash(id)}`
  }

  slot(index: number, shards: number): string {
    return `${this.#stem}-shard-${index}-of-${shards}`
  }

  member(identity: string): string {
    return `${this.#stem}-member-${shortHash(identity)}`
  }

  /** Whether a Lease of this name may belong to the election. */
  covers(name: string): boolean {
    return name === this.id || name.startsWith(`${this.#stem}-`)
  }

  labels(role: Role, shards: number): Record<string, string> {
    return { [ELECTION]: this.#stem, [ROLE]: role, [SHARDS]: String(shards) }
  }

  /** The number of shards that a Lease was made for, if it has this role in this election. */
  shardsOf(lease: StoredLease, role: Role): number | undefined {
    const labels = lease.metadata.labels ?? {}
    return labels[ELECTION] === this.#stem && labels[ROLE] === role ? Number(labels[SHARDS]) : undefined
  }
}

/** The identity under which sharded replicas hold the election's Lease together. */
export function groupHolder(shards: number): string {
  return `setpoint.dev/shards=${shards}`
}

export function shardsOfHolder(holder: string | undefined): number | undefined {
  const digits = /^setpoint\.dev\/shards=(\d+)$/.exec(holder ?? '')?.[1]
  return digits === undefined ? undefined : Number(digits)
}

/** The slot of `namespace/name`: 32-bit FNV-1a over its UTF-16 code units, MurmurHash3's finalizer, then the remainder. */
export function slotOf(key: string, shards: number): number {
  if (shards === 1) return 0
  let hash = 0x811c9dc5
  for (let index = 0; index < key.length; index++) hash = Math.imul(hash ^ key.charCodeAt(index), 0x01000193)
  // FNV's low bits depend only on the characters' low bits, which would show with a power of two.
  hash = Math.imul(hash ^ (hash >>> 16), 0x85ebca6b)
  hash = Math.imul(hash ^ (hash >>> 13), 0xc2b2ae35)
  return ((hash ^ (hash >>> 16)) >>> 0) % shards
}

/** A time with the six fractional digits that the API server demands of a Lease. */
export function microTime(milliseconds: number): string {
  return new Date(milliseconds).toISOString().replace('Z', '000Z')
}
