import type { Registry } from 'prom-client'
import type { Client } from '../client/api.ts'
import type { LeaderElector } from '../lease/elector.ts'
import type { Clock } from '../resource/clock.ts'
import type { Duration } from '../resource/duration.ts'
import type { NoServices, Services, ServiceValues, Uses } from '../services/service.ts'
import type { Logger } from '../telemetry/logger.ts'

/** What a task's `run` function receives. */
export interface TaskContext<Used extends Uses = NoServices> {
  /** The started services in `uses`. */
  readonly services: ServiceValues<Used>
  /** The operator's client, which sends no write once the Lease has lapsed. More rights go in the operator's `permissions`. */
  readonly client: Client
  /** Fires when this replica loses the Lease or stops, and when the task has thrown. */
  readonly signal: AbortSignal
  readonly log: Logger
  /** The time on the operator's clock, which a test can move. */
  now(): Date
}

/** The options of {@link defineTask}. */
export interface TaskOptions<Used extends Uses = Uses> {
  /** Names it in logs and metrics. */
  readonly name: string
  /** Services that it gets in `context.services`. It does not run until they have started. */
  readonly uses?: Used
  /** Run it again this long after it returns. Default: once each time that the Lease is gained. */
  readonly every?: Duration
  /** May go on until `signal` fires. If it throws, it is run again with backoff. */
  run(context: TaskContext<Used>): unknown
}

/** A task from {@link defineTask}, for an operator's `tasks`. */
export interface Task extends TaskOptions {
  /** Reached through the declaration, so that an operator without tasks bundles none of this. @internal */
  runAll(tasks: readonly Task[], host: TaskHost): () => Promise<void>
}

/** What the operator gives its tasks. @internal */
export interface TaskHost {
  readonly elector: Pick<LeaderElector, 'enter'>
  readonly services: Services
  readonly client: Client
  readonly log: Logger
  readonly registry: Registry
  /** Times `every` and `now()`. */
  readonly clock?: Clock
  /** The tasks with `every` that are in a run. Any other may never return, so nobody waits for it. */
  readonly busy: Set<Task>
}
