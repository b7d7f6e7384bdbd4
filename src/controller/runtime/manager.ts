import type { Registry } from 'prom-client'
import { type Cluster, createCluster } from '../../cache/cluster.ts'
import { registerCacheMetrics } from '../../cache/metrics.ts'
import type { Client } from '../../client/api.ts'
import { type LeaderElector, type ElectorHooks, soleReplica } from '../../lease/elector.ts'
import { type Clock, realClock } from '../../resource/clock.ts'
import { messageOf } from '../../resource/errors.ts'
import { resourceName } from '../../resource/kind.ts'
import { formatLabels, type Labels } from '../../resource/selector.ts'
import type { ObjectCount } from '../api/count-objects.ts'
import type { Controller } from '../api/define-controller.ts'
import { marksOf } from '../api/marks.ts'
import { EventRecorder } from '../reconcile/events.ts'
import { asReason, type KeptConditions } from '../reconcile/status.ts'
import { EchoFilter } from '../watch/echo-filter.ts'
import { ControllerLoop, type ControllerLoopOptions } from './controller-loop.ts'
import { registerCount } from './count-gauge.ts'
import { createFightCounter, createLoopMetrics } from './metrics.ts'
import { timeoutOf } from './reconcile.ts'
import type { ReportListener } from './reporting.ts'

export interface ManagerOptions extends Pick<
  ControllerLoopOptions,
  'operator' | 'log' | 'tracing' | 'lease' | 'middleware' | 'dryRun' | 'onReconcile' | 'services'
> {
  readonly client: Client
  /** Absent for all. */
  readonly namespaces?: readonly string[]
  readonly namespaceSelector?: Labels
  /** Controllers before watchers: the first of a kind keeps its conditions. */
  readonly controllers: readonly Controller[]
  readonly counts?: readonly ObjectCount[]
  readonly registry: Registry
  readonly pageSize?: number
  readonly sharded?: boolean
  readonly clock?: Clock
}

/** How long a handler may ignore its timeout before only a restart can free its object, or all the workers. */
const STUCK_AFTER = 10 * 60_000
const ALL_STUCK_AFTER = 30_000
/** How long a new Lease holder waits for a lagging watch before it lists afresh. */
const RELIST_AFTER = 500

/** An operator's cluster and controller loops. Nothing touches the network before `start`. */
export class Manager implements Omit<ElectorHooks, 'fatal'> {
  readonly cluster: Cluster
  readonly loops: readonly ControllerLoop[]
  /** Replace it before `start` to work only under a Lease. */
  elector: LeaderElector = soleReplica

  constructor({
    client,
    namespaces,
    namespaceSelector,
    controllers,
    counts = [],
    registry,
    pageSize,
    sharded,
    ...options
  }: ManagerOptions) {
    const { operator, log, onReconcile } = options
    const recovered = (): void => this.loops.forEach((loop) => loop.recovered())
    const joined = (): void => this.loops.forEach((loop) => loop.namespaceJoined())
    this.cluster = createCluster({
      client,
      log,
      namespaces,
      namespaceSelector,
      pageSize,
      sharded,
      recovered,
      joined,
      manager: operator,
    })
    const report: ReportListener = (...args) => {
      try {
        onReconcile?.(...args)
      } catch (error) {
        log.error(`onReconcile threw: ${messageOf(error)}`)
      }
    }
    const shared: ControllerLoopOptions = {
      ...options,
      clock: options.clock ?? realClock,
      cluster: this.cluster,
      namespaceSelector: namespaceSelector && formatLabels(namespaceSelector),
      events: new EventRecorder(operator),
      echoes: new EchoFilter(),
      finalizers: new Set(controllers.flatMap((each) => marksOf(operator, each).finalizers)),
      elector: { owns: (key) => this.elector.owns(key), enter: (key) => this.elector.enter(key) },
      onReconcile: onReconcile && report,
      measure: createLoopMetrics(registry),
      countFight: createFightCounter(registry),
    }
    this.loops = controllers.map((each) => new ControllerLoop(each, conditionsOf(each, controllers), shared))
    for (const count of counts) registerCount(this.cluster.cache, shared.elector.owns, registry, count)
    registerCacheMetrics(this.cluster.cache, registry)
  }

  get idle(): boolean {
    return !this.elector.acquiring && this.loops.every(({ idle }) => idle)
  }

  start(): void {
    this.cluster.cache.start()
    for (const loop of this.loops) loop.start()
  }

  /** Resolves when every handler has settled, which one that ignores its signal may never do. */
  async stopLoops(): Promise<void> {
    await Promise.all(this.loops.map((loop) => loop.stop()))
  }

  catchUp(signal: AbortSignal): Promise<void> {
    return this.cluster.cache.catchUp({ signal, relistAfter: RELIST_AFTER })
  }

  acquired(covers: (key: string) => boolean): void {
    for (const loop of this.loops) loop.acquired(covers)
  }

  released(covers: (key: string) => boolean): void {
    for (const loop of this.loops) loop.released(covers)
  }

  /** What only a restart can mend. */
  stuck(): string[] {
    return this.loops.flatMap((loop) => {
      const overdue = loop.ages().map((age) => age - timeoutOf(loop.controller))
      const isStuck =
        overdue.some((each) => each > STUCK_AFTER) ||
        overdue.filter((each) => each > ALL_STUCK_AFTER).length >= loop.concurrency
      return isStuck ? `A handler of ${loop.name} has not returned, long after its timeout.` : []
    })
  }
}

export function conditionsOf(controller: Controller, all: readonly Controller[]): KeptConditions {
  const ofKind = all.filter(({ kind }) => resourceName(kind) === resourceName(controller.kind))
  const keeper =
    ofKind.find(({ conditions }) => conditions) ??
    ofKind.find(({ conditions, kind }) => conditions !== false && kind.definition)
  if (controller.conditions ?? controller === keeper) return 'standard'
  return controller.kind.definition && `${asReason(controller.name)}Failing`
}
