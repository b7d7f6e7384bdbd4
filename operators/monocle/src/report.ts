/** Status and Events. An Event marks a change of status, so a pass that finds nothing new writes nothing. */
import { type Context, type Health, type Outcome, requeueAfter } from 'setpoint'
import { checkExposure } from './exposure.ts'
import { type Finding, fine, underWay } from './finding.ts'
import type { Instance } from './instance.ts'
import type { Monocle, MonocleObject, Status } from './monocle.ts'
import { rolloutOf } from './rollout.ts'
import { boundClaim, CANNOT_GROW } from './storage.ts'
import { type Found, isPodReady, type Workload } from './survey.ts'

type Reporter = Pick<Context<typeof Monocle>, 'setStatus' | 'event'>
type Findings = Readonly<Record<string, Finding | undefined>>

/** What a pass has applied and learned. */
export interface Results {
  readonly elastic?: Workload
  readonly api?: Workload
  readonly crawler: Workload
  readonly storage?: Finding
  readonly secret?: Finding
  readonly idents: Finding
}

function progress(elastic: boolean, api: boolean, crawler: boolean): Partial<Status> {
  const word = (ready: boolean): Status['monocle-api'] => (ready ? 'Ready' : 'In Progress ...')
  return { 'monocle-elastic': word(elastic), 'monocle-api': word(api), 'monocle-crawler': word(crawler) }
}

function announce({ status }: MonocleObject, findings: Findings, { event }: Reporter): void {
  for (const [type, finding] of Object.entries(findings)) {
    const old = status?.conditions?.find((each) => each.type === type)
    // The stored message may be masked or cut, so only the reason of a warning is compared.
    if (!finding || (old?.reason === finding.reason && (finding.severity || old.message === finding.message))) continue
    if (old || finding.severity) event(finding.severity ? 'Warning' : 'Normal', finding.reason, finding.message)
  }
}

/** Stores what the pass has decided, before it acts on it. */
export async function remember({ status = {} }: MonocleObject, instance: Instance, context: Reporter): Promise<void> {
  const { record, images, version, handover, found } = instance
  await context.setStatus({ ...(!status['monocle-api'] && progress(false, false, false)), ...record })
  for (const component of ['elasticsearch', 'api', 'crawler'] as const) {
    const [old, next] = [status.images?.[component], images[component]]
    if (old && old !== next) context.event('Normal', 'Upgrading', `Moving ${component} from ${old} to ${next}.`)
  }
  if (status.version && status.version !== version)
    context.event('Normal', 'Upgraded', `The API has moved from ${status.version} to ${version}.`)
  if (handover.bridged && !found.bridge) context.event('Normal', 'TakingOver', "Taking over the Go operator's objects.")
}

/** Reports an install that is left as it is. Its workloads are not watched, so their pods speak for them. */
export async function reportObstacle(
  monocle: MonocleObject,
  { pods }: Found,
  obstacle: Finding,
  context: Reporter,
): Promise<Awaited<Outcome>> {
  const { reason, message, severity } = obstacle
  const status = progress(pods.elastic.some(isPodReady), pods.api.some(isPodReady), pods.crawler.some(isPodReady))
  await context.setStatus(status, { ready: false, stalled: severity === 'stalled', reason, message })
  announce(monocle, { Ready: obstacle }, context)
  return severity ? undefined : requeueAfter('10s')
}

function healthOf(workloads: readonly Finding[], all: Findings, { handover }: Instance): Health {
  const blocker = Object.values(all).find((finding) => finding?.severity === 'stalled')
  const takingOver = handover.bridged ? underWay('TakingOver', "Replacing the Go operator's workloads.") : undefined
  const cause =
    blocker ?? workloads.find(({ severity }) => severity) ?? takingOver ?? workloads.find(({ status }) => !status)
  const { reason, message } = cause ?? fine('Running', 'Elasticsearch, the API and the crawler are ready.')
  return { ready: !cause, stalled: blocker !== undefined, reason, message, conditions: all }
}

export async function report(
  monocle: MonocleObject,
  instance: Instance,
  results: Results,
  context: Reporter,
): Promise<Awaited<Outcome>> {
  const { names, images, found, findings, url, elasticUrl, migrated } = instance
  const elastic = results.elastic
    ? rolloutOf(names.elastic, images.elasticsearch, results.elastic, found.pods.elastic)
    : fine('External', `Using ${elasticUrl}, which the operator does not check.`)
  const applied = rolloutOf(names.api, images.api, results.api, found.pods.api)
  // If the API became ready during this pass, the crawler has not followed it yet.
  const api = applied.status && !migrated ? rolloutOf(names.api, images.api, undefined, []) : applied
  const crawler = rolloutOf(names.crawler, images.crawler, results.crawler, found.pods.crawler)
  const all: Findings = {
    ...findings,
    SecretValid: results.secret,
    StorageAccepted: results.storage,
    ElasticsearchReady: elastic,
    ApiReady: api,
    CrawlerReady: crawler,
    IdentitiesUpdated: results.idents,
    Exposed: checkExposure(instance),
  }
  const status = { ...progress(elastic.status, api.status, crawler.status), ...boundClaim(found), url }
  await context.setStatus(status, healthOf([elastic, api, crawler], all, instance))
  announce(monocle, all, context)
  // Nothing that is watched changes when a quota is raised or a class allows expansion.
  return results.storage?.reason === CANNOT_GROW ? requeueAfter('5m') : undefined
}
