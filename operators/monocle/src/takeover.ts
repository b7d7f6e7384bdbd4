/**
 * Takes over what the Go operator made. Each step follows from the live objects, so a reconcile may die anywhere.
 *
 * Selectors are immutable, so each workload is made anew. Elasticsearch's pod is orphaned and adopted. The API's cannot
 * be: another Go instance's Deployment has the same selector, and would adopt its ReplicaSet and scale it to zero.
 * So a second Deployment, the bridge, serves while the first is replaced.
 */
import { type ContextWith, isReady, type Writes } from 'setpoint'
import { ControllerRevision, Job, Pod, type PodSpec } from 'setpoint/kinds'
import { type Condition, stalled, progressing } from './condition.ts'
import { DATA_PATH } from './elasticsearch.ts'
import type { Monocle, MonocleObject } from './monocle.ts'
import { APP, INSTANCE, namesOf } from './names.ts'
import { type Observed, isInherited, isPodReady } from './observe.ts'
import { endOf } from './update-idents.ts'

const GO_JOB = 'update-idents-job'

/** Tells the bridge's pods from the API's own. */
export const BRIDGE: Readonly<Record<string, string>> = { 'monocle.change-metrics.io/takeover': 'bridge' }

export interface Handover {
  /** Whether the bridge should exist. */
  readonly bridged: boolean
  /** Whether the Go operator's API must go on serving, because the bridge is not ready. */
  readonly waiting: boolean
}

/** A plan waits for nothing, so that it shows every step. */
export function handoverOf({ api, bridge, pods }: Observed, dryRun: boolean): Handover {
  const inherited = isInherited(api)
  const isServing = inherited && (Boolean(api?.status?.availableReplicas) || pods.api.some(isPodReady))
  return {
    bridged: isServing || (bridge !== undefined && (inherited || !isReady(api))),
    waiting: isServing && !isReady(bridge) && !api?.metadata.deletionTimestamp && !dryRun,
  }
}

function keepsDataInPod(pod: PodSpec | undefined): boolean {
  const mounts = pod?.containers.flatMap(({ volumeMounts = [] }) => volumeMounts) ?? []
  const data = mounts.find(({ mountPath }) => mountPath === DATA_PATH)
  return pod?.volumes?.some(({ name, emptyDir }) => emptyDir && (!data || name === data.name)) ?? false
}

/** The reason why the takeover must not start yet, if there is one. */
export async function takeoverObstacle(
  { metadata: { name, uid } }: MonocleObject,
  { elastic, pods }: Observed,
  { get }: ContextWith<{ parent: typeof Monocle; reads: typeof Job }>,
): Promise<Condition | undefined> {
  const templates = [elastic?.spec?.template, ...pods.elastic.filter(({ metadata }) => !metadata.deletionTimestamp)]
  if (templates.some((each) => keepsDataInPod(each?.spec)))
    return stalled(
      'EmptyDirStorage',
      'Elasticsearch keeps its data in an emptyDir, and replacing its pod would lose it, so this install is left ' +
        `running as it is. To start over on a claim and crawl again, delete StatefulSet "${name}-elastic".`,
    )
  const job = isInherited(elastic) ? await get(Job, GO_JOB) : undefined
  const isOwn = job?.metadata.ownerReferences?.some((owner) => owner.uid === uid)
  // A Job whose pod was never admitted never ends, so it is not waited for.
  if (!job || !isOwn || endOf(job) || !(job.status?.active || job.status?.failed)) return undefined
  return progressing('WaitingForJob', `The takeover starts when Job "${GO_JOB}" has ended or is deleted.`)
}

type Labeller = ContextWith<{ writes: Writes<typeof Pod | typeof ControllerRevision, 'patch'> }>

/** Gives the Go operator's Elasticsearch pod and revisions the label by which the new StatefulSet adopts them. */
export async function labelElasticsearch(
  name: string,
  { elastic, pods }: Pick<Observed, 'elastic' | 'pods'>,
  { store }: Pick<Labeller, 'store'>,
): Promise<void> {
  const patch = { metadata: { labels: { [INSTANCE]: name } } }
  const revisions = isInherited(elastic) ? await store(ControllerRevision).list({ labels: APP }) : []
  for (const { kind, metadata } of [...revisions, ...pods.elastic]) {
    const owner = metadata.ownerReferences?.[0]
    const isOwn = owner ? owner.uid === elastic?.metadata.uid : metadata.name === `${namesOf(name).elastic}-0`
    if (!isOwn || metadata.labels?.[INSTANCE]) continue
    await (kind === 'Pod' ? store(Pod) : store(ControllerRevision)).patch(metadata.name, patch)
  }
}
