/**
 * Says which workloads may change now.
 *
 * No pod of Monocle's is replaced unless its successor can start with authentication on. Elasticsearch and the API
 * never roll together, since a starting API migrates the index. Workloads stop from the crawler down and start from
 * Elasticsearch up, so that none writes to one that is gone.
 */
import { isReady, type ObjectOf } from 'setpoint'
import type { StatefulSet } from 'setpoint/kinds'
import type { Condition } from './condition.ts'
import type { Spec } from './monocle.ts'
import { hasEnded, hasStarted, isInherited, isUp, type Observed, type Pods, type Workload } from './observe.ts'
import { rolloutOf } from './rollout.ts'

/** `run` applies the workload, `stop` applies it with no replicas, and `wait` leaves it as it is. */
export type Turn = 'run' | 'stop' | 'wait'

export interface Circumstances {
  /** The checks of what Monocle starts from. A warning among them holds nothing up. */
  readonly inputs: Readonly<Record<string, Condition | undefined>>
  /** Whether the index is gone, and nobody has yet agreed to start over. */
  readonly isIndexLost: boolean
  /** A plan waits for no rollout, so that it shows every step. */
  readonly dryRun: boolean
}

export interface Turns {
  readonly elastic: Turn
  api(elastic: ObjectOf<typeof StatefulSet> | undefined): Turn
  crawler(api: Workload | undefined): Turn
  mayRunJob(elastic: Workload | undefined, api: Workload | undefined): boolean
}

function isScaledDown(workload: Workload | undefined): boolean {
  return workload?.spec?.replicas === 0
}

export function hasStopped(workload: Workload | undefined, pods: Pods): boolean {
  return (!workload || (isScaledDown(workload) && isReady(workload))) && pods.every(hasEnded)
}

/** A rollout that has met a problem does not count, because a change to Elasticsearch may be its remedy. */
function isApiRolling({ api, pods }: Observed): boolean {
  if (!api || isInherited(api) || isScaledDown(api)) return false
  const { observedGeneration, replicas = 0, updatedReplicas = 0 } = api.status ?? {}
  const hasOldPods = observedGeneration === api.metadata.generation ? replicas > updatedReplicas : replicas > 0
  return hasOldPods && !rolloutOf(api.metadata.name, api, pods.api).severity
}

/** One that has started and is then unhealthy does not count, so that a full disk keeps no `auth` from taking effect. */
function isElasticStarting(elastic: ObjectOf<typeof StatefulSet>, pods: Pods): boolean {
  const { observedGeneration, currentRevision, updateRevision } = elastic.status ?? {}
  const isCurrent = observedGeneration === elastic.metadata.generation && currentRevision === updateRevision
  const updated = pods.filter(({ metadata }) => metadata.labels?.['controller-revision-hash'] === updateRevision)
  return !isUp(elastic) && !(isCurrent && updated.some(hasStarted))
}

export function turnsOf(spec: Spec, observed: Observed, { inputs, isIndexLost, dryRun }: Circumstances): Turns {
  const { suspend = false } = spec
  const { pods } = observed
  const canStart = Object.values(inputs).every((each) => !each || each.status || each.severity === 'warning')
  // A stopped workload takes its changes when it starts again.
  const stop = (workload: Workload | undefined): Turn => (isScaledDown(workload) ? 'wait' : 'stop')
  const stopsAfter = (othersHaveStopped: boolean, workload: Workload | undefined): boolean =>
    suspend && (othersHaveStopped || isScaledDown(workload) || dryRun)
  const writersHaveStopped = hasStopped(observed.crawler, [...pods.crawler, ...pods['update-idents']])
  const elasticWaits = !dryRun && isUp(observed.elastic) && isApiRolling(observed)
  return {
    elastic: stopsAfter(writersHaveStopped && hasStopped(observed.api, pods.api), observed.elastic)
      ? stop(observed.elastic)
      : elasticWaits
        ? 'wait'
        : 'run',
    api(elastic) {
      if (observed.awaitsRestore) return 'wait'
      if (stopsAfter(writersHaveStopped, observed.api)) return stop(observed.api)
      // Elasticsearch restarts after a restore, to let go of the repository.
      const needsElastic = elastic && (observed.api ?? spec.restoreFrom) && !spec.elasticsearch?.url && !dryRun
      const isEarly =
        needsElastic && (isScaledDown(observed.api) ? !isUp(elastic) : isElasticStarting(elastic, pods.elastic))
      return !canStart || isEarly ? 'wait' : 'run'
    },
    crawler(api) {
      if (observed.awaitsRestore || (spec.restoreFrom && !api && !observed.crawler)) return 'wait'
      if (suspend || isIndexLost) return stop(observed.crawler)
      return !canStart || (isScaledDown(observed.crawler) && !isUp(api) && !dryRun) ? 'wait' : 'run'
    },
    mayRunJob: (elastic, api) => canStart && !suspend && !isIndexLost && isUp(api) && (!elastic || isUp(elastic)),
  }
}

/** Applies a workload's body if it is its turn. Gives the workload as it then is. */
export async function inTurn<Live extends Workload, Body extends { readonly spec?: object }>(
  turn: Turn,
  live: Live | undefined,
  body: Body,
  apply: (body: Body) => Promise<Live>,
): Promise<Live | undefined> {
  if (turn === 'wait') return live
  return apply(turn === 'stop' ? { ...body, spec: { ...body.spec, replicas: 0 } } : body)
}
