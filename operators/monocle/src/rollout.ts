/** How a workload is doing, in its pods' own words where they have any. */
import { isReady, type ObjectOf } from 'setpoint'
import type { Pod } from 'setpoint/kinds'
import { type Finding, fine, stalled, underWay, warning } from './finding.ts'
import type { Pods, Workload } from './survey.ts'

function sentence(...parts: (string | undefined)[]): string {
  return `${parts.filter(Boolean).join(': ').trim().replace(/\.$/, '')}.`
}

function troubleOf({ metadata, status = {} }: ObjectOf<typeof Pod>, quote: boolean): Finding | undefined {
  const pod = `Pod ${metadata.name}`
  const scheduling = status.conditions?.find(({ type }) => type === 'PodScheduled')
  if (scheduling?.status === 'False') {
    const { reason = 'Unschedulable', message = '' } = scheduling
    // Every new Elasticsearch waits for its claim.
    return (/persistentvolumeclaim/i.test(message) ? underWay : warning)(reason, sentence(pod, reason, message))
  }
  for (const { state, lastState } of [...(status.initContainerStatuses ?? []), ...(status.containerStatuses ?? [])]) {
    const { waiting, terminated } = state ?? {}
    const exit = terminated ?? lastState?.terminated
    const isRoutine = !waiting?.message && ['ContainerCreating', 'PodInitializing'].includes(waiting?.reason ?? '')
    const reason = terminated?.exitCode ? (terminated.reason ?? 'Error') : isRoutine ? undefined : waiting?.reason
    if (!reason) continue
    const ended =
      exit && `exit code ${exit.exitCode}${exit.reason && exit.reason !== reason ? ` (${exit.reason})` : ''}`
    return warning(reason, sentence(pod, reason, ended, quote ? exit?.message || waiting?.message : undefined))
  }
  return undefined
}

/** Only conditions and Events are masked, so text for any other field must leave out what a container wrote. */
export function podTrouble(pods: Pods, brevity?: 'without messages'): Finding | undefined {
  return pods
    .filter(({ metadata }) => !metadata.deletionTimestamp)
    .map((pod) => troubleOf(pod, !brevity))
    .find(Boolean)
}

export function rolloutOf(name: string, image: string, workload: Workload | undefined, pods: Pods): Finding {
  if (isReady(workload) && workload?.spec?.replicas) return fine('RolledOut', `${name} is ready with ${image}.`)
  const isCurrent = workload?.status?.observedGeneration === workload?.metadata.generation
  const conditions = (isCurrent && workload?.status?.conditions) || []
  const refused = conditions.find(({ type, status }) => type === 'ReplicaFailure' && status === 'True')
  const overdue = conditions.find(({ reason }) => reason === 'ProgressDeadlineExceeded')
  // Pods that were evicted earlier stay around, and say nothing about this rollout.
  const trouble =
    podTrouble(pods.filter(({ status }) => status?.phase !== 'Failed')) ??
    (refused && warning(refused.reason ?? 'ReplicaFailure', sentence(name, refused.message)))
  if (overdue)
    return stalled(trouble?.reason ?? 'ProgressDeadlineExceeded', trouble?.message ?? sentence(name, overdue.message))
  return trouble ?? underWay('RollingOut', `${name} is rolling out with ${image}.`)
}
