import { randomUUID } from 'node:crypto'
import { hostname } from 'node:os'
import { Gauge, type Registry } from 'prom-client'
import type { Client } from '../client/api.ts'
import { realClock } from '../resource/clock.ts'
import { ConfigError } from '../resource/errors.ts'
import { isDnsSubdomain, isNamespaceName } from '../resource/names.ts'
import { Election, type ElectionOptions } from './election.ts'
import type { LeaderElector } from './elector.ts'
import { type LeaseTimingOptions, leaseTimings } from './timing.ts'
import { leaseTransport } from './transport.ts'

/** The options of {@link startElector}. */
export interface ElectorOptions extends Omit<ElectionOptions, 'identity' | 'clock' | 'timings' | 'transport'> {
  readonly client: Client
  readonly registry: Registry
  readonly timings?: LeaseTimingOptions
}

const MAX_SHARDS = 256

/** Joins an election. It throws a `ConfigError` for bad options, and waits through anything else. */
export function startElector({ client, registry, ...options }: ElectorOptions): LeaderElector {
  const { namespace, id, shards } = options
  if (!isDnsSubdomain(id))
    throw new ConfigError(
      `Cannot use ${JSON.stringify(id)} as --leader-election-id: use up to 253 lower-case letters, digits, "-" and ".".`,
    )
  if (!isNamespaceName(namespace))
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
