/** Rolls a Deployment out through ReplicaSets, one step for each sync. */
import { Pod } from '../../kinds/core.ts'
import { Deployment, ReplicaSet } from '../../kinds/workloads.ts'
import { timestamp } from '../../resource/conditions.ts'
import { equalJson } from '../../resource/json.ts'
import type { DraftOf } from '../../resource/kind.ts'
import {
  amountOf,
  childrenOf,
  claimChildren,
  type Condition,
  type Context,
  type Controller,
  controllerFor,
  isSame,
  isTerminating,
  referenceTo,
  remove,
  setCondition,
  trueCondition,
} from './controller.ts'
import { hasEnded, templateHash } from './pods.ts'

type DeploymentObject = DraftOf<typeof Deployment>
type SetObject = DraftOf<typeof ReplicaSet>
type Status = NonNullable<DeploymentObject['status']>

const HASH = 'pod-template-hash'
const REVISION = 'deployment.kubernetes.io/revision'

const sizeOf = (set: SetObject | undefined): number => set?.spec?.replicas ?? 0
const availableIn = (set: SetObject | undefined): number => set?.status?.availableReplicas ?? 0
const revisionOf = (set: SetObject | undefined): number => Number(set?.metadata.annotations?.[REVISION]) || 0
const sum = (sets: readonly SetObject[], count: (set: SetObject) => number | undefined): number =>
  sets.reduce((total, set) => total + (count(set) ?? 0), 0)

export const deployments: Controller = controllerFor(
  Deployment,
  { owns: [ReplicaSet], watches: [Pod] },
  async (deployment, context) => {
    const entry = { kind: Deployment, object: deployment }
    const sets = await claimChildren(context, entry, ReplicaSet, deployment.spec?.selector)
    if (!isTerminating(deployment)) await step(deployment, sets, context)
    await report(deployment, childrenOf(context, deployment, ReplicaSet), context)
  },
)

function currentOf({ spec }: DeploymentObject, sets: readonly SetObject[]): SetObject | undefined {
  const withoutHash = (template: NonNullable<SetObject['spec']>['template']): object => ({
    ...template,
    metadata: { ...template?.metadata, labels: { ...template?.metadata?.labels, [HASH]: undefined } },
  })
  return sets.find((set) => equalJson(withoutHash(set.spec?.template), withoutHash(spec?.template)))
}

function limitsOf({ spec }: DeploymentObject): { replicas: number; surge: number; minAvailable: number } {
  const { replicas = 1, strategy } = spec ?? {}
  if (strategy?.type === 'Recreate') return { replicas, surge: 0, minAvailable: replicas }
  const surge = amountOf(strategy?.rollingUpdate?.maxSurge, replicas, Math.ceil)
  const unavailable = amountOf(strategy?.rollingUpdate?.maxUnavailable, replicas, Math.floor) || (surge ? 0 : 1)
  return { replicas, surge, minAvailable: Math.max(replicas - unavailable, 0) }
}

async function step(deployment: DeploymentObject, sets: readonly SetObject[], context: Context): Promise<void> {
  const { paused, strategy, revisionHistoryLimit = 10 } = deployment.spec ?? {}
  const { replicas, surge, minAvailable } = limitsOf(deployment)
  const current = currentOf(deployment, sets)
  const old = sets.filter((set) => set !== current).sort((a, b) => revisionOf(a) - revisionOf(b))
  const scale = async (set: SetObject, size: number): Promise<void> => {
    if (size !== sizeOf(set))
      await context.client.update(ReplicaSet, { ...set, spec: set.spec && { ...set.spec, replicas: size } })
  }

  if (paused) {
    const [only = current ?? old.at(-1), second] = sets.filter(sizeOf)
    return only && !second ? scale(only, replicas) : undefined
  }
  if (strategy?.type === 'Recreate') {
    for (const set of old) await scale(set, 0)
    const isRunning = (set: SetObject): boolean =>
      sizeOf(set) > 0 || !isObserved(set) || !childrenOf(context, set, Pod).every(hasEnded)
    if (old.some(isRunning)) return
  }
  const room = Math.max(replicas + surge - sum(sets, sizeOf), 0)
  const revision = Math.max(revisionOf(current), ...old.map((set) => revisionOf(set) + 1), 1)
  if (await keepCurrent(deployment, current, Math.min(sizeOf(current) + room, replicas), revision, context)) return

  // Old pods that are unavailable go first, since that costs no availability.
  let spare = sum(old, sizeOf) + Math.min(availableIn(current), sizeOf(current)) - minAvailable
  const healthyIn = (set: SetObject): number => Math.min(availableIn(set), sizeOf(set))
  const sizes = new Map(old.map((set) => [set, sizeOf(set)]))
  for (const floorOf of [healthyIn, () => 0])
    for (const [set, size] of sizes) {
      const cut = Math.max(Math.min(size - floorOf(set), spare), 0)
      sizes.set(set, size - cut)
      spare -= cut
    }
  for (const [set, size] of sizes) await scale(set, size)

  // History is trimmed only after a rollout has succeeded, so that one which is stuck can still be undone.
  if (availableIn(current) !== replicas || sum(old, (set) => sizeOf(set) + (set.status?.replicas ?? 0)) > 0) return
  const history = old.filter((set) => !isTerminating(set))
  for (const set of history.slice(0, Math.max(history.length - revisionHistoryLimit, 0)))
    if (isObserved(set)) await remove(context, ReplicaSet, set)
}

function isObserved({ metadata, status }: SetObject): boolean {
  return status?.observedGeneration === metadata.generation
}

/** Creates or updates the ReplicaSet of the Deployment's template. Resolves with whether it had to. */
async function keepCurrent(
  deployment: DeploymentObject,
  current: SetObject | undefined,
  replicas: number,
  revision: number,
  { client, objects }: Context,
): Promise<boolean> {
  const { name, namespace } = deployment.metadata
  const { template, selector, minReadySeconds } = deployment.spec ?? {}
  const { 'kubectl.kubernetes.io/last-applied-configuration': _, ...inherited } = deployment.metadata.annotations ?? {}
  const annotations = { ...current?.metadata.annotations, ...inherited, [REVISION]: String(revision) }
  if (current?.spec) {
    const spec = { ...current.spec, replicas, minReadySeconds }
    const next = { ...current, metadata: { ...current.metadata, annotations }, spec }
    if (isSame(current, next)) return false
    await client.update(ReplicaSet, next)
    return true
  }
  const nameFor = (hash: string): string => `${name.slice(0, 242)}-${hash}`
  let hash = templateHash(template)
  // A ReplicaSet that was edited by hand, or that belongs to an earlier Deployment of this name, may hold the name.
  while (objects.find(ReplicaSet, { name: nameFor(hash), namespace }))
    hash = templateHash({ metadata: { labels: { hash } } })
  const labels = { ...template?.metadata?.labels, [HASH]: hash }
  await client.create(ReplicaSet, {
    metadata: { name: nameFor(hash), namespace, labels, annotations, ownerReferences: [referenceTo(deployment)] },
    spec: {
      replicas,
      minReadySeconds,
      selector: { ...selector, matchLabels: { ...selector?.matchLabels, [HASH]: hash } },
      template: { ...template, metadata: { ...template?.metadata, labels } },
    },
  })
  return true
}

async function report(deployment: DeploymentObject, sets: readonly SetObject[], context: Context): Promise<void> {
  const { metadata } = deployment
  const current = currentOf(deployment, sets)
  const counts = {
    observedGeneration: metadata.generation,
    replicas: sum(sets, (set) => set.status?.replicas),
    updatedReplicas: current?.status?.replicas ?? 0,
    readyReplicas: sum(sets, (set) => set.status?.readyReplicas),
    availableReplicas: sum(sets, availableIn),
    unavailableReplicas: Math.max(sum(sets, sizeOf) - sum(sets, availableIn), 0),
  }
  const isAvailable = counts.availableReplicas >= limitsOf(deployment).minAvailable
  const failure = sets.map((set) => trueCondition(set.status?.conditions, 'ReplicaFailure')).find(Boolean)
  const revision = revisionOf(current) ? String(revisionOf(current)) : metadata.annotations?.[REVISION]
  const wanted: (Condition | undefined)[] = [
    {
      type: 'Available',
      status: isAvailable ? 'True' : 'False',
      reason: isAvailable ? 'MinimumReplicasAvailable' : 'MinimumReplicasUnavailable',
      message: `Deployment ${isAvailable ? 'has' : 'does not have'} minimum availability.`,
    },
    progressOf(deployment, counts, current, context),
    failure,
  ]
  let conditions: Condition[] = deployment.status?.conditions ?? []
  if (!failure) conditions = conditions.filter(({ type }) => type !== 'ReplicaFailure')
  for (const next of wanted.filter((each) => each !== undefined)) {
    const same = conditions.find(({ type, message }) => type === next.type && message === next.message)
    conditions = setCondition(conditions, { lastUpdateTime: same?.lastUpdateTime ?? timestamp(), ...next })
  }
  const status = { ...counts, conditions }
  if (isSame(status, deployment.status) && revision === metadata.annotations?.[REVISION]) return
  // Through the status subresource, a new annotation does not raise the Deployment's generation.
  const annotations = { ...metadata.annotations, ...(revision && { [REVISION]: revision }) }
  const next = { ...deployment, metadata: { ...metadata, annotations }, status }
  await context.client.update(Deployment, next, { subresource: 'status' })
}

/** The Progressing condition. Its `lastUpdateTime` is when the rollout last advanced. */
function progressOf(
  { metadata, spec, status: old = {} }: DeploymentObject,
  counts: Status,
  current: SetObject | undefined,
  { hasCome }: Context,
): Condition {
  const { replicas = 1, paused, progressDeadlineSeconds = 600 } = spec ?? {}
  const before = old.conditions?.find(({ type }) => type === 'Progressing')
  const subject = current ? `ReplicaSet "${current.metadata.name}"` : `Deployment "${metadata.name}"`
  const condition = (status: string, reason: string, words: string): Condition => ({
    type: 'Progressing',
    status,
    reason,
    message: `${subject} ${words}.`,
  })
  if (paused) return condition('Unknown', 'DeploymentPaused', 'is paused')
  const complete = condition('True', 'NewReplicaSetAvailable', 'has successfully progressed')
  // A rollout that has finished stays finished, even if its pods fail later.
  const wasComplete = before?.message === complete.message && counts.replicas === counts.updatedReplicas
  const isComplete = [counts.replicas, counts.updatedReplicas, counts.availableReplicas].every((n) => n === replicas)
  if (current && (wasComplete || isComplete)) return complete

  const stale = ({ replicas = 0, updatedReplicas = 0 }: Status): number => replicas - updatedReplicas
  const grew = (key: 'updatedReplicas' | 'readyReplicas' | 'availableReplicas'): boolean =>
    (counts[key] ?? 0) > (old[key] ?? 0)
  const progressing = condition('True', 'ReplicaSetUpdated', 'is progressing')
  const timedOut = condition('False', 'ProgressDeadlineExceeded', 'has timed out progressing')
  const hasAdvanced =
    ![progressing.message, timedOut.message].includes(before?.message) ||
    stale(counts) < stale(old) ||
    (['updatedReplicas', 'readyReplicas', 'availableReplicas'] as const).some(grew)
  if (!hasAdvanced && before?.message === timedOut.message) return timedOut
  const lastUpdateTime = (!hasAdvanced && before?.lastUpdateTime) || timestamp()
  return hasCome(Date.parse(lastUpdateTime) + (progressDeadlineSeconds + 1) * 1000)
    ? timedOut
    : { ...progressing, lastUpdateTime }
}
