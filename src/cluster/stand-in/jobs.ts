/**
 * Runs a Job's pods until it completes or fails, and deletes it after its time to live.
 *
 * Each pod is counted once, even if it is deleted: it holds a finalizer until its UID is in the Job's status.
 */
import { Pod } from '../../kinds/core.ts'
import { Job } from '../../kinds/workloads.ts'
import { timestamp } from '../../resource/conditions.ts'
import type { DraftOf } from '../../resource/kind.ts'
import {
  childrenOf,
  type Condition,
  type Context,
  type Controller,
  controllerFor,
  controllerOf,
  dropFinalizer,
  isTerminating,
  remove,
  setCondition,
  trueCondition,
  uidsOf,
  writeStatus,
} from './controller.ts'
import { createPod, hasEnded, isActive, isReady, leastUsefulFirst, type PodObject } from './pods.ts'

type JobObject = DraftOf<typeof Job>

const TRACKING = 'batch.kubernetes.io/job-tracking'
const INDEX = 'batch.kubernetes.io/job-completion-index'
const FIRST_BACKOFF = 10_000
const LONGEST_BACKOFF = 600_000

const isTracked = ({ metadata }: PodObject): boolean => metadata.finalizers?.includes(TRACKING) ?? false
const hasSucceeded = ({ status }: PodObject): boolean => status?.phase === 'Succeeded'
const indexOf = ({ metadata }: PodObject): number => Number(metadata.annotations?.[INDEX])
const release = (context: Context, object: PodObject): Promise<void> =>
  dropFinalizer(context, { kind: Pod, object }, TRACKING)

export function endOf({ status }: JobObject): Condition | undefined {
  return trueCondition(status?.conditions, 'Complete') ?? trueCondition(status?.conditions, 'Failed')
}

export const jobs: Controller = controllerFor(Job, { owns: [Pod] }, async (job, context) => {
  const { managedBy = 'kubernetes.io/job-controller', ttlSecondsAfterFinished: ttl } = job.spec ?? {}
  if (isTerminating(job)) return
  const end = endOf(job)
  if (!end) return managedBy === 'kubernetes.io/job-controller' && run(await count(job, context), context)
  // The version guards a Job whose time to live has just been extended.
  const { uid, resourceVersion } = job.metadata
  if (ttl !== undefined && context.hasCome(Date.parse(end.lastTransitionTime ?? '') + ttl * 1000))
    await context.client.delete(Job, job.metadata, { uid, resourceVersion, propagation: 'Foreground' })
})

/** Lets go of the pods that no Job will count any more. */
export const jobPods: Controller = {
  ...controllerFor(Pod, {}, async (pod, context) => {
    if (!isTracked(pod)) return
    const owner = controllerOf(pod)
    const key = { name: owner?.name ?? '', namespace: pod.metadata.namespace }
    const counts = (job?: JobObject): boolean =>
      !!job && job.metadata.uid === owner?.uid && !isTerminating(job) && !endOf(job)
    if (owner && (counts(context.objects.find(Job, key)) || counts(await context.client.find(Job, key)))) return
    await release(context, pod)
  }),
  affected({ kind, object: { metadata } }, objects) {
    if (kind.kind === 'Job') return objects.dependentsOf(metadata.uid).map(({ object }) => object.metadata.uid)
    return metadata.finalizers?.includes(TRACKING) ? [metadata.uid] : []
  },
}

/** Records the pods that have ended, releases them, and then adds them to the totals. */
async function count(job: JobObject, context: Context): Promise<JobObject> {
  const status = job.status ?? {}
  const ended = childrenOf(context, job, Pod).filter((pod) => isTracked(pod) && hasEnded(pod))
  const failures = ended.filter((pod) => !hasSucceeded(pod) && actionOn(job, pod) !== 'Ignore')
  const isIndexed = job.spec?.completionMode === 'Indexed'
  const { succeeded: good = [], failed: bad = [] } = status.uncountedTerminatedPods ?? {}
  const succeeded = [...new Set([...good, ...uidsOf(isIndexed ? [] : ended.filter(hasSucceeded))])]
  const failed = [...new Set([...bad, ...uidsOf(failures)])]
  if (ended.length + succeeded.length + failed.length === 0) return job

  const fatal = failures.find((pod) => actionOn(job, pod) === 'FailJob')
  const conditions =
    fatal && !verdictIn(status.conditions)
      ? setCondition(
          status.conditions,
          failure('PodFailurePolicy', `Pod ${fatal.metadata.name} matched a FailJob rule`),
        )
      : status.conditions
  const indexes = new Set([...indexesIn(job), ...ended.filter(hasSucceeded).map(indexOf)])
  const completed = [...indexes].filter((index) => index < (job.spec?.completions ?? 0)).sort((a, b) => a - b)
  const recorded = await writeStatus(context, Job, job, {
    ...status,
    ...(isIndexed && { completedIndexes: formatIndexes(completed), succeeded: completed.length }),
    conditions,
    uncountedTerminatedPods: { succeeded, failed },
  })
  for (const pod of ended) await release(context, pod)
  return writeStatus(context, Job, recorded, {
    ...recorded.status,
    succeeded: (recorded.status?.succeeded ?? 0) + succeeded.length,
    failed: (status.failed ?? 0) + failed.length,
    uncountedTerminatedPods: {},
  })
}

async function run(job: JobObject, context: Context): Promise<void> {
  const { suspend, parallelism = 1, completions, podReplacementPolicy } = job.spec ?? {}
  const { succeeded = 0, conditions: before } = job.status ?? {}
  const startTime = suspend ? undefined : (job.status?.startTime ?? timestamp())
  const found = childrenOf(context, job, Pod)
  // A pod that has ended since the count comes first, and its change has already asked for another sync.
  if (found.some((pod) => isTracked(pod) && hasEnded(pod))) return
  const active = found.filter(isActive)
  const verdict = verdictIn(before) ?? judge(job, active, startTime, context)
  const left = completions === undefined ? (succeeded ? active.length : parallelism) : completions - succeeded
  const wanted = verdict || suspend ? 0 : Math.min(parallelism, left)
  try {
    for (const pod of leastUsefulFirst(active).slice(0, Math.max(active.length - wanted, 0))) {
      // Only the pods of a Job that fails count as failures when they are stopped.
      if (verdict?.type !== 'FailureTarget') await release(context, pod)
      await remove(context, Pod, pod)
    }
    const holding = podReplacementPolicy === 'Failed' ? found.filter((pod) => !hasEnded(pod)) : active
    if (holding.length < wanted && context.hasCome(backoffEnd(found)))
      await createPods(job, wanted - holding.length, holding, context)
  } finally {
    const pods = childrenOf(context, job, Pod)
    const isOver = verdict && pods.every((pod) => hasEnded(pod) && !isTracked(pod))
    const isComplete = isOver && verdict.type !== 'FailureTarget'
    let conditions: Condition[] | undefined = before
    // Kubernetes 1.30 allows SuccessCriteriaMet only with a success policy.
    if (verdict && (verdict.type === 'FailureTarget' || context.server.minor > 30))
      conditions = setCondition(conditions, verdict)
    if (isOver) conditions = setCondition(conditions, { ...verdict, type: isComplete ? 'Complete' : 'Failed' })
    if (!verdict && (suspend || trueCondition(conditions, 'Suspended'))) {
      const [status, reason] = suspend ? ['True', 'JobSuspended'] : ['False', 'JobResumed']
      conditions = setCondition(conditions, { type: 'Suspended', status, reason })
    }
    await writeStatus(context, Job, job, {
      ...job.status,
      conditions,
      startTime: verdict ? (job.status?.startTime ?? timestamp()) : startTime,
      completionTime: isComplete ? timestamp() : undefined,
      active: pods.filter(isActive).length,
      ready: pods.filter(isActive).filter(isReady).length,
      terminating: pods.filter((pod) => isTerminating(pod) && !hasEnded(pod)).length,
      uncountedTerminatedPods: {},
    })
  }
}

function verdictIn(conditions: readonly Condition[] | undefined): Condition | undefined {
  return trueCondition(conditions, 'FailureTarget') ?? trueCondition(conditions, 'SuccessCriteriaMet')
}

function failure(reason: string, message: string): Condition {
  return { type: 'FailureTarget', status: 'True', reason, message }
}

/** How the Job ends, once that is certain. */
function judge(
  { spec, status }: JobObject,
  active: readonly PodObject[],
  startTime: string | undefined,
  { hasCome }: Context,
): Condition | undefined {
  const { backoffLimit = 6, activeDeadlineSeconds: deadline, completions } = spec ?? {}
  const { succeeded = 0, failed = 0 } = status ?? {}
  const restarts = active
    .flatMap((pod) => pod.status?.containerStatuses ?? [])
    .reduce((n, each) => n + each.restartCount, 0)
  if (failed > backoffLimit || restarts >= Math.max(backoffLimit, 1))
    return failure('BackoffLimitExceeded', 'Job has reached the specified backoff limit')
  if (startTime && deadline !== undefined && hasCome(Date.parse(startTime) + deadline * 1000))
    return failure('DeadlineExceeded', 'Job was active longer than specified deadline')
  if (active.length > 0 || succeeded < (completions ?? 1)) return undefined
  const message = 'Reached expected number of succeeded pods'
  return { type: 'SuccessCriteriaMet', status: 'True', reason: 'CompletionsReached', message }
}

/** What the Job's `podFailurePolicy` says about a failed pod. */
function actionOn({ spec }: JobObject, { status }: PodObject): string | undefined {
  const containers = [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])]
  return spec?.podFailurePolicy?.rules.find(({ onExitCodes: codes, onPodConditions = [] }) => {
    if (!codes)
      return onPodConditions.some((pattern) =>
        status?.conditions?.some((each) => each.type === pattern.type && each.status === pattern.status),
      )
    return containers.some(({ name, state }) => {
      const code = state?.terminated?.exitCode
      return code && (codes.containerName ?? name) === name && codes.values.includes(code) === (codes.operator === 'In')
    })
  })?.action
}

/** When the next pod may start. The delay doubles with each failure since the last success. */
function backoffEnd(pods: readonly PodObject[]): number {
  const endedAt = ({ status }: PodObject): number =>
    Date.parse(status?.containerStatuses?.[0]?.state?.terminated?.finishedAt ?? '') || 0
  const lastSuccess = Math.max(0, ...pods.filter(hasSucceeded).map(endedAt))
  const failures = pods.filter((pod) => pod.status?.phase === 'Failed' && endedAt(pod) >= lastSuccess).map(endedAt)
  return Math.max(0, ...failures) + Math.min(FIRST_BACKOFF * 2 ** (failures.length - 1), LONGEST_BACKOFF)
}

async function createPods(
  job: JobObject,
  amount: number,
  running: readonly PodObject[],
  context: Context,
): Promise<void> {
  const { template, completionMode } = job.spec ?? {}
  const taken = new Set([...indexesIn(job), ...running.map(indexOf)])
  for (let index = 0, made = 0; made < amount; index++) {
    if (taken.has(index)) continue
    made++
    const marks = { [INDEX]: String(index) }
    const indexed = { generateName: `${job.metadata.name}-${index}-`, labels: marks, annotations: marks }
    await createPod(context, job, template, { finalizers: [TRACKING], ...(completionMode === 'Indexed' && indexed) })
  }
}

/** Reads `completedIndexes`, such as `0,2-4`. */
function indexesIn({ status }: JobObject): number[] {
  return (status?.completedIndexes?.split(',') ?? []).flatMap((range) => {
    const [first = 0, last = first] = range.split('-').map(Number)
    return Array.from({ length: last - first + 1 }, (_, offset) => first + offset)
  })
}

function formatIndexes(sorted: readonly number[]): string {
  const all = new Set(sorted)
  const ranges = sorted
    .filter((index) => !all.has(index - 1))
    .map((first) => {
      let last = first
      while (all.has(last + 1)) last++
      return last === first ? `${first}` : `${first}${last === first + 1 ? ',' : '-'}${last}`
    })
  return ranges.join(',')
}
