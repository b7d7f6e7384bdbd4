/**
 * Whether a built-in controller still has a step to take, judged from objects alone and so with no waiting.
 * A workload that is stuck, as on a pod that is held unready, is at rest.
 */
import type { Pod } from '../../kinds/core.ts'
import type { DaemonSet, Deployment, Job, ReplicaSet, StatefulSet } from '../../kinds/workloads.ts'
import { equalJson } from '../../resource/json.ts'
import type { ObjectOf } from '../../resource/kind.ts'
import type { AnyObject } from '../../resource/object.ts'

type Pods = readonly ObjectOf<typeof Pod>[]
type WithConditions = { readonly status?: { readonly conditions?: readonly { type: string; status: string }[] } }

function has({ status }: WithConditions, ...types: string[]): boolean {
  return status?.conditions?.some((each) => types.includes(each.type) && each.status === 'True') ?? false
}

export function hasEnded({ status }: Pods[number]): boolean {
  return status?.phase === 'Succeeded' || status?.phase === 'Failed'
}

const isTerminating = ({ metadata }: AnyObject): boolean => metadata.deletionTimestamp !== undefined
const isReady = (pod: Pods[number]): boolean => has(pod, 'Ready')
const active = (pods: Pods): Pods => pods.filter((pod) => !isTerminating(pod) && !hasEnded(pod))
const differs = (reported: number | undefined, actual: number): boolean => (reported ?? 0) !== actual

function isUnobserved({ metadata, status }: AnyObject & { status?: { observedGeneration?: number } }): boolean {
  return status?.observedGeneration !== metadata.generation
}

export function replicaSetIsProgressing(set: ObjectOf<typeof ReplicaSet>, owned: Pods): boolean {
  const pods = active(owned)
  const ready = pods.filter(isReady).length
  const { replicas, readyReplicas, availableReplicas } = set.status ?? {}
  if (isUnobserved(set) || differs(replicas, pods.length)) return true
  if (differs(readyReplicas, ready) || differs(availableReplicas, ready)) return true
  return differs(set.spec?.replicas, pods.length) && !has(set, 'ReplicaFailure')
}

export function deploymentIsProgressing(
  deployment: ObjectOf<typeof Deployment>,
  sets: readonly ObjectOf<typeof ReplicaSet>[],
  pods: Pods,
): boolean {
  const { replicas = 1, strategy, paused, template } = deployment.spec ?? {}
  const sum = (count: (set: (typeof sets)[number]) => number | undefined): number =>
    sets.reduce((total, set) => total + (count(set) ?? 0), 0)
  const counts = ['replicas', 'readyReplicas', 'availableReplicas'] as const
  const isStale = (key: (typeof counts)[number]): boolean =>
    (deployment.status?.[key] ?? 0) !== sum((set) => set.status?.[key])
  if (isUnobserved(deployment) || counts.some(isStale)) return true
  if (paused) return false
  if (has(deployment, 'ReplicaFailure') !== sets.some((set) => has(set, 'ReplicaFailure'))) return true

  const current = sets.find(({ spec }) => {
    const { 'pod-template-hash': _, ...labels } = spec?.template?.metadata?.labels ?? {}
    return equalJson({ ...spec?.template, metadata: { ...spec?.template?.metadata, labels } }, template)
  })
  const [total, updated] = [sum((set) => set.spec?.replicas), current?.spec?.replicas ?? 0]
  if (differs(deployment.status?.updatedReplicas, current?.status?.replicas ?? 0)) return true
  if (strategy?.type === 'Recreate')
    return total > updated || (!(current && updated === replicas) && !pods.some(isTerminating))
  if (!current || updated > replicas) return true

  const amount = (value: string | number = 0, round: (value: number) => number): number =>
    typeof value === 'number' ? value : round((parseInt(value) * replicas) / 100)
  const surge = amount(strategy?.rollingUpdate?.maxSurge, Math.ceil)
  const unavailable = Math.min(amount(strategy?.rollingUpdate?.maxUnavailable, Math.floor) || (surge ? 0 : 1), replicas)
  const canGrow = updated < replicas && total < replicas + surge
  const canShrink =
    total > updated && total - updated + (current.status?.availableReplicas ?? 0) > replicas - unavailable
  return canGrow || canShrink
}

export function statefulSetIsProgressing(set: ObjectOf<typeof StatefulSet>, pods: Pods): boolean {
  const { replicas = 1, podManagementPolicy, updateStrategy, ordinals } = set.spec ?? {}
  const { updateRevision, readyReplicas, availableReplicas, updatedReplicas } = set.status ?? {}
  const isUpdated = (pod: Pods[number]): boolean => pod.metadata.labels?.['controller-revision-hash'] === updateRevision
  const ready = pods.filter(isReady).length
  if (isUnobserved(set) || differs(set.status?.replicas, pods.length)) return true
  if (differs(readyReplicas, ready) || differs(availableReplicas, ready)) return true
  if (pods.some(isTerminating)) return false
  if (differs(updatedReplicas, pods.filter(isUpdated).length)) return true

  const members: Pods[number][] = []
  for (let index = 0; index < replicas; index++) {
    const pod = pods.find(({ metadata }) => metadata.name === `${set.metadata.name}-${index + (ordinals?.start ?? 0)}`)
    if (!pod || hasEnded(pod)) return true
    if (!isReady(pod) && podManagementPolicy !== 'Parallel') return false
    members.push(pod)
  }
  if (pods.length > replicas) return true
  if (updateStrategy?.type === 'OnDelete') return false
  const next = members
    .slice(updateStrategy?.rollingUpdate?.partition)
    .findLast((pod) => !isUpdated(pod) || !isReady(pod))
  return next !== undefined && !isUpdated(next)
}

export function daemonSetIsProgressing(set: ObjectOf<typeof DaemonSet>, pods: Pods): boolean {
  const { desiredNumberScheduled = 0, numberReady, updatedNumberScheduled } = set.status ?? {}
  if (isUnobserved(set)) return true
  if (pods.some(isTerminating)) return false
  // A node has two pods only during a surge, which rests while the new one is unready.
  if (pods.length > Math.max(desiredNumberScheduled, 1)) return pods.every(isReady)
  if (differs(desiredNumberScheduled, pods.length) || differs(numberReady, pods.filter(isReady).length)) return true
  return set.spec?.updateStrategy?.type !== 'OnDelete' && differs(updatedNumberScheduled, pods.length)
}

export function jobIsProgressing(job: ObjectOf<typeof Job>, owned: Pods): boolean {
  const { parallelism = 1, completions, suspend, managedBy, ttlSecondsAfterFinished } = job.spec ?? {}
  const { succeeded = 0, ready, uncountedTerminatedPods: uncounted } = job.status ?? {}
  if (managedBy && managedBy !== 'kubernetes.io/job-controller') return false
  if (has(job, 'Complete', 'Failed')) return ttlSecondsAfterFinished === 0
  const pods = active(owned)
  if (differs(job.status?.active, pods.length) || differs(ready, pods.filter(isReady).length)) return true
  if (uncounted?.failed?.length || uncounted?.succeeded?.length) return true
  if (suspend) return !has(job, 'Suspended')
  if (parallelism === 0 || owned.some(isTerminating)) return false
  const wanted = completions === undefined ? (succeeded ? 1 : parallelism) : completions - succeeded
  return pods.length < Math.max(Math.min(parallelism, wanted), 1)
}
