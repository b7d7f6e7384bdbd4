/** The condition of a workload. Where a pod reports a problem, the condition quotes it. */
import type { ObjectOf } from 'setpoint'
import type { Pod } from 'setpoint/kinds'
import { type Condition, ok, stalled, progressing, warning } from './condition.ts'
import { imageOf } from './images.ts'
import { isUp, type Pods, type Workload } from './observe.ts'

function sentence(...parts: (string | undefined)[]): string {
  return `${parts.filter(Boolean).join(': ').trim().replace(/\.$/, '')}.`
}

function problemOf({ metadata, status = {} }: ObjectOf<typeof Pod>, quote: boolean): Condition | undefined {
  const pod = `Pod ${metadata.name}`
  const scheduling = status.conditions?.find(({ type }) => type === 'PodScheduled')
  if (scheduling?.status === 'False') {
    const { reason = 'Unschedulable', message = '' } = scheduling
    // Every new Elasticsearch waits for its claim.
    return (/persistentvolumeclaim/i.test(message) ? progressing : warning)(reason, sentence(pod, reason, message))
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
export function podProblem(pods: Pods, brevity?: 'without messages'): Condition | undefined {
  return pods
    .filter(({ metadata }) => !metadata.deletionTimestamp)
    .map((pod) => problemOf(pod, !brevity))
    .find(Boolean)
}

export function rolloutOf(name: string, workload: Workload | undefined, pods: Pods): Condition {
  // Pods that were evicted earlier stay around, and say nothing about this rollout.
  const ofPods = podProblem(pods.filter(({ status }) => status?.phase !== 'Failed'))
  if (!workload || workload.spec?.replicas === 0)
    return ofPods ?? progressing('NotStarted', `${name} waits for its turn to start.`)
  const image = imageOf(workload)
  if (isUp(workload)) return ok('RolledOut', `${name} is ready with ${image}.`)
  const isCurrent = workload.status?.observedGeneration === workload.metadata.generation
  const conditions = (isCurrent && workload.status?.conditions) || []
  const refused = conditions.find(({ type, status }) => type === 'ReplicaFailure' && status === 'True')
  const overdue = conditions.find(({ reason }) => reason === 'ProgressDeadlineExceeded')
  const problem = ofPods ?? (refused && warning(refused.reason ?? 'ReplicaFailure', sentence(name, refused.message)))
  if (overdue)
    return stalled(problem?.reason ?? 'ProgressDeadlineExceeded', problem?.message ?? sentence(name, overdue.message))
  return problem ?? rollingOut(name, image)
}

export function rollingOut(name: string, image: string | undefined): Condition {
  return progressing('RollingOut', `${name} is rolling out with ${image}.`)
}
