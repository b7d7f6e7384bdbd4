/** Whether a real node is still at work on a pod. Nobody can know that it will succeed, so only a failure is at rest. */
import type { Pod } from '../../kinds/core.ts'
import type { ObjectOf } from '../../resource/kind.ts'
import { hasEnded } from './workload-progress.ts'

const STARTING = ['ContainerCreating', 'PodInitializing']

export function realPodIsProgressing(pod: ObjectOf<typeof Pod>): boolean {
  if (pod.metadata.deletionTimestamp) return !hasEnded(pod) || !pod.metadata.finalizers?.length
  if (hasEnded(pod)) return false
  const { conditions = [], initContainerStatuses = [], containerStatuses = [] } = pod.status ?? {}
  const has = (type: string, status: string): boolean =>
    conditions.some((each) => each.type === type && each.status === status)
  const hasFailed = [...initContainerStatuses, ...containerStatuses].some(
    ({ state, restartCount, ready }) =>
      (restartCount > 0 && !ready) || (state?.waiting && !STARTING.includes(state.waiting.reason ?? '')),
  )
  if (hasFailed || has('PodScheduled', 'False')) return false
  return !has('Ready', 'True') || (pod.metadata.ownerReferences?.some(({ kind }) => kind === 'Job') ?? false)
}
