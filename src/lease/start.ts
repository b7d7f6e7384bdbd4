import { randomUUID } from 'node:crypto'
import { hostname } from 'node:os'
import { Gauge, type Registry } from 'prom-client'
import type { Client } from '../client/api.ts'
import { realClock } from '../resource/clock.ts'
import { ConfigError } from '../resource/errors.ts'
import { isDnsSubdomain } from '../resource/names.ts'
import type { Logger } from '../telemetry/logger.ts'
import type { LeaderElector, ElectorHooks } from './elector.ts'
import { Election } from './election.ts'
import { type LeaseTimingOptions, leaseTimings } from './timing.ts'
import { leaseTransport } from './transport.ts'

/** The options of {@link startElector}. */
export interface ElectorOptions {
  readonly client: Client
  readonly log: Logger
  readonly registry: Registry
  /** Where the Leases are kept. */
  readonly namespace: string
  /** The name of the election's Lease, and the stem of any others. */
  readonly id: string
  /** The number of slots. Without it, one leader does all the work. */
  readonly shards?: number
  readonly timings?: LeaseTimingOptions
  /** Joins only once this resolves, so that a replica which cannot work yet takes no Lease from one that can. */
  readonly after?: Promise<unknown>
  /** Never called before `startElector` has returned. */
  readonly hooks: ElectorHooks
}

const MAX_SHARDS = 256

/** Joins an election. It throws a `ConfigError` for bad options, and waits through anything else. */
export function startElector({ client, registry, ...options }: ElectorOptions): LeaderElector {
  const { namespace, id, shards } = options
  if (!isDnsSubdomain(id))
    throw new ConfigError(
      `Cannot use ${JSON.stringify(id)} as --leader-election-id: use up to 253 lower-case letters, digits, "-" and ".".`,
    )
  if (!isDnsSubdomain(namespace) || namespace.includes('.') || namespace.length > 63)
    throw new ConfigError(
      `Cannot use ${JSON.stringify(namespace)} as --leader-election-namespace: use up to 63 lower-case letters, digits and "-".`,
    )
  if (shards !== undefined && !(Number.isInteger(shards) && shards >= 1 && shards <= MAX_SHARDS))
    throw new ConfigError(`Cannot use ${shards} as --shards: give a whole number from 1 to ${MAX_SHARDS}.`)
  const timings = leaseTimings(options.timings)

  // Registered first: a name that is taken throws, and must leave nothing running.
  const registers = [registry]
  const status: Gauge = new Gauge({
    name: 'leader_election_master_status',
    help: 'Whether this replica holds the named Lease: 1 if it does, 0 if it stands by.',
    labelNames: ['name'],
    registers,
    collect: () => election.leases().forEach(({ name, mine }) => status.set({ name }, Number(mine))),
  })
  if (shards !== undefined) {
    const labelNames = ['name']
    const help = 'Slots that the work is divided into.'
    new Gauge({ name: 'setpoint_shard_slots', help, labelNames, registers }).set({ name: id }, shards)
    const held: Gauge = new Gauge({
      name: 'setpoint_shard_slots_held',
      help: 'Slots that this replica holds.',
      labelNames,
      registers,
      collect: () => held.set({ name: id }, election.leases().filter(({ mine }) => mine).length),
    })
  }

  const election = new Election({
    ...options,
    identity: `${hostname()}_${randomUUID()}`,
    clock: realClock,
    timings,
    transport: leaseTransport(client, namespace),
  })
  return election
}
