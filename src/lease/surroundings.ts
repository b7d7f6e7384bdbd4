import type { Logger } from '../telemetry/logger.ts'
import type { LeaseNames } from './format.ts'
import type { Clock } from './timing.ts'
import type { LeaseTransport } from './transport.ts'
import type { Troubles } from './troubles.ts'

/** What every part of one replica's election shares. */
export interface Surroundings {
  /** Unique to this run of this process, so a Lease that names it was written by it. */
  readonly identity: string
  readonly names: LeaseNames
  readonly clock: Clock
  readonly transport: LeaseTransport
  readonly log: Logger
  readonly troubles: Troubles
  /** Fires once the elector has stopped. */
  readonly closed: AbortSignal
  /** Asks for the next decision to be made soon, and never from within the caller. */
  changed(): void
}
