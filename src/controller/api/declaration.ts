import { fieldSelectorProblem } from '../../resource/definition.ts'
import { type Duration, milliseconds, parseDuration } from '../../resource/duration.ts'
import { ConfigError } from '../../resource/errors.ts'
import type { Kind, ObjectOf } from '../../resource/kind.ts'
import { isDnsLabel } from '../../resource/names.ts'
import type { AnyObject, ObjectKey } from '../../resource/object.ts'
import { formatLabels } from '../../resource/selector.ts'
import type { NoServices, ServiceValues, Uses } from '../../services/service.ts'
import type { Logger } from '../../telemetry/logger.ts'
import { isExternal } from './external.ts'
import type { Middleware, Result } from './middleware.ts'
import type { RuntimeKinds } from './runtime-kinds.ts'
import {
  type Filter,
  type Indexes,
  type Limits,
  limitsProblem,
  type PodAccess,
  type PodRight,
  type Reading,
  type Watch,
  type Writes,
  writesProblem,
} from './uses.ts'

/** `requeueAfter(expiry - Date.now())` must not spin once the time has passed. */
export const SOONEST_REQUEUE = 100

/**
 * Return this from a handler to run it again after a delay of at least 100 ms, or sooner if something changes.
 *
 * @example
 * ```ts
 * const response = await fetch(`https://${site.spec.host}/health`, { signal })
 * await setStatus({}, { ready: response.ok })
 * return requeueAfter('1m')
 * ```
 */
export function requeueAfter(delay: Duration): Result {
  return { outcome: 'requeue', requeueAfter: Math.max(parseDuration(delay), SOONEST_REQUEUE) }
}

/**
 * Return this from a handler to run it again at a time, or sooner if something changes. A time that has passed means in 100 ms.
 *
 * @example
 * ```ts
 * return requeueAt(nextRun('@daily', now()))
 * ```
 */
export function requeueAt(time: Date): Result {
  if (Number.isNaN(time.getTime()))
    throw new TypeError('Cannot requeue at an invalid date. Check what it was made from.')
  return { outcome: 'requeue', requeueAt: time }
}

/** How failures are retried. Delays double, with jitter. */
export interface RetryPolicy {
  /** The delay before the first retry. Default 100 ms. */
  readonly minDelay?: Duration
  /** The longest delay between retries. Default 5 minutes. */
  readonly maxDelay?: Duration
  /**
   * How many times to try before the object is marked `Stalled` and left until it changes. Default: no limit. Cleanup
   * is always retried without limit.
   */
  readonly attempts?: number
}

/** How many objects at a time may restart their pods for a new version of the operator. */
export interface UpgradePolicy {
  /** How many objects may be upgrading at once. */
  readonly concurrency: number
  /** How long one may take to become ready before the upgrade of the others is halted. Default 10 minutes. */
  readonly timeout?: Duration
}

/** What a controller's or watcher's `source` function receives. */
export interface SourceContext<Used extends Uses = NoServices> {
  /** The started services in `uses`. */
  readonly services: ServiceValues<Used>
  /** Queues an object. Does nothing on a replica that does not work on it. */
  trigger(key: ObjectKey): void
  /** Fires when the operator stops. */
  readonly signal: AbortSignal
  readonly log: Logger
}

/** The options that controllers and watchers share. */
export interface LoopOptions<
  T,
  Owned = readonly Kind[],
  Read = readonly Kind[],
  Watched = readonly (Kind | Watch)[],
  Written = readonly Writes[],
  Index extends string = string,
  Used extends Uses = Uses,
  Rights extends PodRight = PodRight,
> extends Filter {
  /** Names it in logs, metrics and its finalizer. Default: the kind, in lower case. */
  readonly name?: string
  /** Names that it had in earlier releases. It takes over their finalizers and children. */
  readonly formerNames?: readonly string[]
  /** Kinds of its children, and a controller's externals. Only this operator's children are watched, and a change to one triggers its parent. */
  readonly owns?: Owned
  /** The kinds that `applyAll` may keep, from `allowKinds`. */
  readonly runtimeKinds?: RuntimeKinds
  /** Kinds that it reads from the API server, with no watch and no memory cost. `reading` narrows one. */
  readonly reads?: Read
  /** Kinds that it caches. A change to an object that a reconcile has read triggers that reconcile again. */
  readonly watches?: Watched
  /** Kinds that it changes through `store` without owning them. */
  readonly writes?: Written
  /** What it may do inside pods, from `podAccess`: exec, logs and port-forward. */
  readonly pods?: PodAccess<Rights>
  /** Services that its handlers get in `context.services`. No handler runs until they have started. */
  readonly uses?: Used
  /** Indexes over its own kind, for `list` and for a watch's `map`. */
  readonly indexes?: Indexes<T, Index>
  /** How many objects are worked on at once. Default 8. */
  readonly concurrency?: number
  /** How long a handler may run before `context.signal` aborts. Default 2 minutes. */
  readonly timeout?: Duration
  /** Also run for each object this long after its last run. Default never. */
  readonly resync?: Duration
  /** How failures are retried. Default: for ever, with delays from 100 ms to 5 minutes. */
  readonly retry?: RetryPolicy
  /**
   * Limits how many objects restart their pods at once because of a new version of the operator. A person's own edit
   * never waits. Default: all at once.
   */
  readonly upgrades?: UpgradePolicy
  /** Whether a change to the object's metadata or status runs it. A new generation and a deletion always do. */
  triggerOn?(old: T, object: T): boolean
  /**
   * The name of its finalizer. Default `<operator>.setpoint.dev/<name>`. It is stored on objects, so never change it.
   */
  readonly finalizer?: string
  /**
   * Whether it keeps `Ready`, `Reconciling`, `Stalled` and `observedGeneration`.
   * Default: true for the operator's first controller or watcher of a kind from `defineKind`.
   */
  readonly conditions?: boolean
  /** Records each evaluation in `status.operatorStates`, under this key or, for `true`, under `<operator>/<name>`. */
  readonly operatorState?: boolean | string
  /** Field managers of an operator that this one replaces. `apply` takes their fields over, so that none is left behind. */
  readonly formerManagers?: readonly string[]
  /** Wraps each of its reconciles, inside the operator's middleware. The first is the outermost. */
  readonly middleware?: readonly Middleware[]
  /** Triggers objects from outside Kubernetes. Runs once the caches are synced, and again if it throws. */
  source?(context: SourceContext<Used>): void | Promise<void>
}

/** What a controller and a watcher have in common, with defaults filled in. */
export interface LoopDeclaration<K extends Kind = Kind> extends LoopOptions<AnyObject> {
  readonly kind: K
  readonly name: string
  readonly owns: readonly Kind[]
  readonly reads: readonly Reading[]
  readonly watches: readonly Watch[]
  readonly writes: readonly Writes[]
}

export function hasChildren({ owns, runtimeKinds }: Pick<LoopDeclaration, 'owns' | 'runtimeKinds'>): boolean {
  return owns.length > 0 || runtimeKinds !== undefined
}

export function declareLoop<K extends Kind>(kind: K, typed: LoopOptions<ObjectOf<K>>): LoopDeclaration<K> {
  // The engine calls the author's functions only with objects of this kind.
  const options = typed as LoopOptions<unknown>
  const { name = kind.kind.toLowerCase().slice(0, 55), owns = [], reads = [], watches = [], writes = [] } = options
  const refuse = (problem: string): never => {
    throw new ConfigError(`Cannot define ${JSON.stringify(name)} for ${kind.kind}: ${problem}.`)
  }
  if ([name, ...(options.formerNames ?? [])].some((each) => !isDnsLabel(each) || each.length > 55))
    refuse('its name must be up to 55 lower-case letters, digits and dashes')
  if (owns.some(isExternal)) refuse('only a controller can own an external')
  const { concurrency, upgrades } = options
  const counts = {
    concurrency,
    attempts: options.retry?.attempts,
    'upgrades.concurrency': upgrades && (upgrades.concurrency ?? 0),
  }
  for (const [option, value] of Object.entries(counts))
    if (value !== undefined && !(value >= 1)) refuse(`${option} must be at least 1`)
  const { timeout, resync, retry: { minDelay, maxDelay } = {} } = options
  for (const [option, value] of Object.entries({
    timeout,
    resync,
    minDelay,
    maxDelay,
    'upgrades.timeout': upgrades?.timeout,
  }))
    if (value !== undefined && milliseconds(value) === 0) refuse(`${option} must be above zero, or left out`)
  if (options.operatorState && !kind.hasStatus) refuse('operatorState needs a kind with a status subresource')
  if (upgrades && !(hasChildren({ ...options, owns }) && (options.conditions ?? kind.definition)))
    refuse('upgrades needs children, and a controller that keeps the conditions')
  if (options.conditions && !kind.hasStatus) refuse('conditions needs a kind with a status subresource')
  const declared = watches.map((entry): Watch => ({
    ...('watched' in entry ? entry : { watched: entry }),
    unconfined: true,
  }))
  for (const filter of [options, ...declared]) formatLabels(filter.labels)
  const checkLimits = (where: string, limited: Kind, limits: Limits & Filter = {}): void => {
    const problem = limitsProblem(limited, limits) ?? fieldSelectorProblem(limited, limits.fields)
    if (problem) refuse(`${where}${problem}`)
  }
  const others: readonly Reading[] = [
    kind,
    ...owns,
    ...declared.map(({ watched }) => watched),
    ...writes.map((each) => each.kind),
  ]
  if (others.some(({ reading }) => reading)) refuse('reading() narrows only an entry of "reads"')
  if ('namespace' in options) refuse('there is no option "namespace". Give a list as "namespaces"')
  if (options.pods && !options.pods.access) refuse('"pods" must come from podAccess()')
  checkLimits('', kind, options)
  for (const watch of declared) checkLimits(`in its watch of ${watch.watched.kind}, `, watch.watched, watch)
  for (const write of writes) {
    const problem = writesProblem(write)
    if (problem) refuse(`in its writes of ${write.kind.kind}, ${problem}`)
  }
  return { ...options, kind, name, owns, reads, writes, watches: declared }
}
