/** Status and Events. An Event marks a change of status, so a reconcile that finds nothing new writes nothing. */
import { type ContextWith, type Health, type Outcome, parseDuration, requeueAfter } from 'setpoint'
import { type Condition, ok, progressing } from './condition.ts'
import { ABSENT } from './config.ts'
import type { ImageChoice } from './images.ts'
import type { Monocle, MonocleObject, Status } from './monocle.ts'
import { elasticUrlOf, labelsOf, namesOf } from './names.ts'
import { hasStarted, isPodReady, type Observed, type Pods, type Workload } from './observe.ts'
import { rollingOut, rolloutOf } from './rollout.ts'
import { boundClaim, CANNOT_GROW } from './storage.ts'
import type { Handover } from './takeover.ts'
import { hasStopped } from './turns.ts'

type Reporter = Pick<ContextWith<{ parent: typeof Monocle }>, 'setStatus' | 'event'>
type Conditions = Readonly<Record<string, Condition | undefined>>
type WorkloadConditions = Readonly<Record<'ElasticsearchReady' | 'ApiReady' | 'CrawlerReady', Condition>> & Conditions

/** The workloads as they were applied. One that is left out is external, or waits for its turn. */
interface Workloads {
  readonly elastic?: Workload
  readonly api?: Workload
  readonly crawler?: Workload
}

function progress(elastic: boolean, api: boolean, crawler: boolean): Partial<Status> {
  const word = (ready: boolean): Status['monocle-api'] => (ready ? 'Ready' : 'In Progress ...')
  return { 'monocle-elastic': word(elastic), 'monocle-api': word(api), 'monocle-crawler': word(crawler) }
}

function announce({ status }: MonocleObject, conditions: Conditions, { event }: Reporter): void {
  for (const [type, condition] of Object.entries(conditions)) {
    const old = status?.conditions?.find((each) => each.type === type)
    // The stored message may be masked or cut, so only the reason of a warning is compared.
    if (!condition || (old?.reason === condition.reason && (condition.severity || old.message === condition.message)))
      continue
    if (old || condition.severity) event(condition.severity ? 'Warning' : 'Normal', condition.reason, condition.message)
  }
}

/** Stores decisions in status before acting on them, because the writes that follow change what they were based on. */
export async function recordDecisions(
  status: Partial<Status>,
  decisions: Partial<Status> & Pick<ImageChoice, 'images'>,
  context: Reporter,
): Promise<void> {
  const { images, version } = decisions
  await context.setStatus({ ...(!status['monocle-api'] && progress(false, false, false)), ...decisions })
  for (const component of ['elasticsearch', 'api', 'crawler'] as const) {
    const [old, next] = [status.images?.[component], images[component]]
    if (old && old !== next) context.event('Normal', 'Upgrading', `Moving ${component} from ${old} to ${next}.`)
  }
  if (status.version && status.version !== version)
    context.event('Normal', 'Upgraded', `The API has moved from ${status.version} to ${version}.`)
}

/** Reports an install that is left as it is. Its workloads are not watched, so their state is read from their pods. */
export async function reportObstacle(
  monocle: MonocleObject,
  { pods }: Observed,
  obstacle: Condition,
  context: Reporter,
): Promise<Awaited<Outcome>> {
  const { reason, message, severity } = obstacle
  const status = progress(pods.elastic.some(isPodReady), pods.api.some(isPodReady), pods.crawler.some(isPodReady))
  await context.setStatus(status, { ready: false, stalled: severity === 'stalled', reason, message })
  announce(monocle, { Ready: obstacle }, context)
  return severity ? undefined : requeueAfter('10s')
}

function healthOf(workloads: readonly Condition[], all: Conditions, bridged: boolean): Health {
  const blocker = Object.values(all).find((condition) => condition?.severity === 'stalled')
  const takingOver = bridged ? progressing('TakingOver', "Replacing the Go operator's workloads.") : undefined
  const cause =
    blocker ??
    all.Suspended ??
    (all.Restored?.status === false && !all.Restored.severity
      ? (workloads.find(({ severity }) => severity) ?? all.Restored)
      : undefined) ??
    (all.SecretValid?.status ? undefined : all.SecretValid) ??
    workloads.find(({ severity }) => severity) ??
    takingOver ??
    workloads.find(({ status }) => !status)
  const { reason, message } = cause ?? ok('Running', 'Elasticsearch, the API and the crawler are ready.')
  return { ready: !cause, stalled: blocker !== undefined, reason, message, conditions: all }
}

/** An Elasticsearch that answers and is not ready has failed its health check, whose output is only in an Event. */
function elasticCondition(name: string, elastic: Workload, pods: Pods): Condition {
  const rollout = rolloutOf(name, elastic, pods)
  const unready = pods.find((pod) => hasStarted(pod) && !isPodReady(pod))
  if (rollout.reason !== 'RollingOut' || !unready) return rollout
  return progressing(
    'Unhealthy',
    `Pod ${unready.metadata.name} is still recovering, has a red index, or has filled its disk. ` +
      'Its Events say which. For a full disk, raise spec.storageSize.',
  )
}

/** The condition of each workload, by type, and with `spec.suspend` whether they have all stopped. */
export function workloadConditions(
  { metadata: { name }, spec = {} }: MonocleObject,
  { elastic, api, crawler }: Workloads,
  pods: Observed['pods'],
  { images, migrated }: Pick<ImageChoice, 'images' | 'migrated'>,
): WorkloadConditions {
  const names = namesOf(name)
  const stopped = (workload: Workload | undefined): Condition | undefined =>
    spec.suspend && !workload?.spec?.replicas ? progressing('Suspended', 'spec.suspend is true.') : undefined
  const running = [
    [names.crawler, hasStopped(crawler, pods.crawler)],
    [names.job, hasStopped(undefined, pods['update-idents'])],
    [names.api, hasStopped(api, pods.api)],
    [names.elastic, hasStopped(elastic, pods.elastic)],
  ].find(([, isStopped]) => !isStopped)?.[0]
  const suspension = running
    ? progressing('Suspending', `Waiting for the pods of ${running} to end.`)
    : ok('Suspended', 'Every pod has stopped, and the data is kept.')
  const applied = rolloutOf(names.api, api, pods.api)
  return {
    ElasticsearchReady: elastic
      ? (stopped(elastic) ?? elasticCondition(names.elastic, elastic, pods.elastic))
      : ok('External', `Using ${elasticUrlOf(name, spec)}, which the operator does not check.`),
    // If the API became ready during this reconcile, the crawler has not followed it yet.
    ApiReady: stopped(api) ?? (applied.status && !migrated ? rollingOut(names.api, images.api) : applied),
    CrawlerReady: stopped(crawler) ?? rolloutOf(names.crawler, crawler, pods.crawler),
    Suspended: spec.suspend ? suspension : undefined,
  }
}

interface Result {
  readonly url: string
  readonly conditions: Conditions & WorkloadConditions
  readonly handover: Handover
}

/** Writes `status` and the conditions, works out `Ready` from them, and emits an Event for each that changed. */
export async function report(
  monocle: MonocleObject,
  observed: Observed,
  { url, conditions, handover }: Result,
  context: Reporter,
): Promise<Awaited<Outcome>> {
  const { ElasticsearchReady: elastic, ApiReady: api, CrawlerReady: crawler } = conditions
  const health = healthOf([elastic, api, crawler], conditions, handover.bridged)
  const labels = Object.entries(labelsOf(monocle.metadata.name, 'api'))
  const scale = { replicas: observed.api?.status?.replicas ?? 0, selector: labels.map((pair) => pair.join('=')).join() }
  const status = { ...progress(elastic.status, api.status, crawler.status), ...boundClaim(observed), url, api: scale }
  await context.setStatus(status, health)
  announce(monocle, conditions, context)
  if (health.reason === 'TakingOver' && !monocle.status?.conditions?.some(({ reason }) => reason === 'TakingOver'))
    context.event('Normal', 'TakingOver', "Taking over the Go operator's objects.")
  const delays = Object.values(conditions).flatMap((each) => (each?.recheck ? [parseDuration(each.recheck)] : []))
  if (delays.length > 0) return requeueAfter(Math.min(...delays))
  if (Object.values(conditions).some((each) => each && ABSENT.includes(each.reason))) return requeueAfter('10s')
  // Nothing that is watched changes when a quota is raised or a class allows expansion.
  return conditions.StorageAccepted?.reason === CANNOT_GROW ? requeueAfter('5m') : undefined
}
