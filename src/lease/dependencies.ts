import type { Clock } from '../resource/clock.ts'
import type { Logger } from '../telemetry/logger.ts'
import type { LeaseNames } from './format.ts'
import type { LeaseTimings } from './timing.ts'
import type { LeaseTransport } from './transport.ts'
import type { RequestErrors } from './errors.ts'

/** What an election gives its parts. Each part picks what it needs, and none can change it. */
export interface Dependencies {
  /** Unique to this run of this process, so a Lease that names it was written by it. */
  readonly identity: string
  readonly names: LeaseNames
  readonly clock: Clock
  readonly timings: LeaseTimings
  readonly transport: LeaseTransport
  readonly log: Logger
  readonly errors: RequestErrors
  /** Fires once the elector has stopped. */
  readonly closed: AbortSignal
  /** Asks for the next decision to be made soon, and never from within the caller. */
  changed(): void
}
