import type { Duration } from '../resource/duration.ts'
import type { Kind } from '../resource/kind.ts'
import type { ServiceOverride } from '../services/service.ts'
import type { TestCluster } from '../testing/cluster.ts'
import type { TestOperator } from '../testing/kit-api.ts'

/** One of the checks of `verify`. */
export type Check = 'crash' | 'stale' | 'quiet' | 'repair' | 'path' | 'exit' | 'copy' | 'restore' | 'orphan' | 'convert'

/** The clock of a run, which stands still between moves. */
export interface StepClock {
  /** The time that the operator's `now()` gives in this run. */
  now(): Date
  /**
   * Moves the clock ahead once the step has settled.
   *
   * @example
   * ```ts
   * defineVerification({ scenarios: { backups: { steps: { 'a day passes': (t) => t.clock.advance('24h') } } } })
   * ```
   */
  advance(duration: Duration): Promise<void>
}

/** What a step can do: act as an administrator in the run's namespace, and give orders to the simulated node. */
export type StepContext = Pick<
  TestOperator,
  'namespace' | 'client' | 'cluster' | 'node' | 'apply' | 'applyFiles' | 'get' | 'find' | 'list' | 'patch' | 'delete'
> & {
  readonly clock: StepClock
}

/** Something that a user does. It runs many times, in several namespaces at once, and must not wait for the operator. */
export type Step = (context: StepContext) => unknown

/**
 * A sequence of user actions that `verify` replays with faults. Everything settles after each part, and at the end the
 * operator's objects are deleted.
 */
export interface Scenario {
  /** Runs before the operator starts, as to set up an install that it takes over. */
  readonly before?: Step
  /** Names of the files in `samples/` to apply once it has started. Default: all, or none if there is a `before`. */
  readonly samples?: readonly string[]
  /** What happens next, in order, by name. */
  readonly steps?: Readonly<Record<string, Step>>
}

/** Objects that a check should make an exception for, and the reason. */
export interface Exception {
  readonly kind: Kind
  /** Default: every object of the kind. */
  readonly name?: string | RegExp
  readonly reason: string
}

/** What `verify` should know about a field of a spec. */
export interface FieldAdvice {
  /** The value to set, in place of one made up from the schema. */
  readonly example?: unknown
  /** Why setting and unsetting it may leave a trace. The field is then not tried. */
  readonly exempt?: string
}

/** What an author may add to the samples. Export it as the default of `src/verify.ts`. */
export interface Verification {
  /** By name, in lower-case letters, digits and dashes. Default: one, `samples`, which applies the samples. */
  readonly scenarios?: Readonly<Record<string, Scenario>>
  /** By kind and path, such as `Site.spec.ingress.host`. */
  readonly fields?: Readonly<Record<string, FieldAdvice>>
  /** What is meant to outlive its parent. */
  readonly stays?: readonly Exception[]
  /** What may differ between runs: whole objects, or the field at `path` and all below it. */
  readonly ignore?: readonly (Exception & { readonly path?: string })[]
  /** Cases not to run, with the reason. A key is a case's name or its first parts, such as `stale/upgrade/skip`. */
  readonly skip?: Readonly<Record<string, string>>
  /**
   * Settings and replacements for services, each of which needs a `name`. It is called once for each run,
   * so a replacement keeps its state across that run's crashes, as an outside system would.
   */
  services?(context: StepContext): readonly ServiceOverride[] | Promise<readonly ServiceOverride[]>
  /**
   * Reads what the operator has made in other systems for this run's namespace, as JSON. It is compared like an object
   * after each step, and after the deletion nothing may have been added to it.
   */
  outside?(context: StepContext): unknown
  /** Runs once, before anything else, as to install the CRDs of other projects. */
  prepare?(cluster: TestCluster): unknown
}

/**
 * Declares what `setpoint verify` should try beyond the samples. Export it as the default of `src/verify.ts`.
 *
 * @example
 * ```ts
 * export default defineVerification({
 *   scenarios: {
 *     scale: { steps: { 'scale up': (t) => t.patch(Site, 'blog', { spec: { replicas: 3 } }) } },
 *   },
 *   stays: [{ kind: PersistentVolumeClaim, reason: 'It holds the uploads.' }],
 * })
 * ```
 */
export function defineVerification(verification: Verification): Verification {
  return verification
}
