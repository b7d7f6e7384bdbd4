import type { Pod } from '../../kinds/core.ts'
import type { Container } from '../../kinds/parts.ts'
import { timestamp } from '../../resource/conditions.ts'
import type { ObjectOf, StatusOf } from '../../resource/kind.ts'

export type PodStatus = StatusOf<typeof Pod>
type ContainerStatus = NonNullable<PodStatus['containerStatuses']>[number]

/** What all of a pod's containers are doing. */
export interface Activity {
  readonly state: 'ready' | 'unready' | 'waiting' | 'crashing' | 'exited'
  readonly reason?: string
  readonly message?: string
  readonly exitCode?: number
}

/** Longer than the Job controller's longest backoff, which it counts from when a container ended. */
const JOB_BACKOFF = 11 * 60_000

/** The status that a kubelet would report, without addresses. */
export function podStatus(pod: ObjectOf<typeof Pod>, activity: Activity): PodStatus {
  const { state, exitCode = 0 } = activity
  const { containers = [], initContainers, readinessGates = [] } = pod.spec ?? {}
  const old = pod.status ?? {}
  const pending = state === 'waiting' && old.phase !== 'Running'
  const statusOf = (container: Container, doing: Activity): ContainerStatus => {
    const all = [...(old.containerStatuses ?? []), ...(old.initContainerStatuses ?? [])]
    return containerStatus(
      container,
      doing,
      all.find(({ name }) => name === container.name),
    )
  }
  const initActivity = ({ restartPolicy }: Container): Activity => {
    if (pending) return activity
    return { state: restartPolicy === 'Always' && state !== 'exited' ? 'ready' : 'exited' }
  }
  const gatesOpen = readinessGates.every(({ conditionType }) =>
    old.conditions?.some(({ type, status }) => type === conditionType && status === 'True'),
  )
  const notReady = state !== 'exited' ? 'ContainersNotReady' : exitCode ? 'PodFailed' : 'PodCompleted'
  const problems = {
    Initialized: pending && initContainers ? 'ContainersNotInitialized' : undefined,
    Ready: state !== 'ready' ? notReady : gatesOpen ? undefined : 'ReadinessGatesNotReady',
    ContainersReady: state === 'ready' ? undefined : notReady,
    PodScheduled: undefined,
  }
  return {
    phase: state === 'exited' ? (exitCode ? 'Failed' : 'Succeeded') : pending ? 'Pending' : 'Running',
    startTime: old.startTime ?? timestamp(),
    conditions: [
      ...(old.conditions ?? []).filter(({ type }) => !Object.hasOwn(problems, type)),
      ...Object.entries(problems).map(([type, reason]) => {
        const status = reason ? 'False' : 'True'
        const same = old.conditions?.find((each) => each.type === type && each.status === status)
        return { type, status, reason, lastTransitionTime: same?.lastTransitionTime ?? timestamp() }
      }),
    ],
    initContainerStatuses: initContainers?.map((container) => statusOf(container, initActivity(container))),
    containerStatuses: containers.map((container) => statusOf(container, activity)),
  }
}

function containerStatus({ name, image = '' }: Container, activity: Activity, old?: ContainerStatus): ContainerStatus {
  const { state, reason, message, exitCode = 0 } = activity
  const common = { name, image, imageID: '', ready: false, started: false, restartCount: old?.restartCount ?? 0 }
  const ended = timestamp(new Date(Date.now() - (exitCode && state === 'exited' ? JOB_BACKOFF : 0)))
  const terminated = {
    exitCode,
    reason: exitCode ? 'Error' : 'Completed',
    message,
    startedAt: ended,
    finishedAt: ended,
  }
  if (state === 'exited') return { ...common, state: { terminated: old?.state?.terminated ?? terminated } }
  if (state === 'crashing') {
    const restartCount = common.restartCount + (old?.state?.waiting?.reason === 'CrashLoopBackOff' ? 0 : 1)
    const waiting = { reason: 'CrashLoopBackOff', message }
    return { ...common, restartCount, state: { waiting }, lastState: { terminated } }
  }
  const lastState = old?.lastState
  if (state === 'waiting') return { ...common, lastState, state: { waiting: { reason, message } } }
  const running = old?.state?.running ?? { startedAt: timestamp() }
  return { ...common, lastState, ready: state === 'ready', started: true, state: { running } }
}

/** Equal for two statuses that differ only in times and in what the server fills in. */
export function summarize({ phase, conditions = [], containerStatuses = [] }: PodStatus = {}): string {
  return JSON.stringify([
    phase,
    conditions.map(({ type, status }) => `${type}=${status}`).sort(),
    containerStatuses.map(({ image, state }) => [image, state?.waiting?.reason, state?.waiting?.message || null]),
  ])
}
