/** Reads an instance's objects before a reconcile changes anything. Someone else's workloads are left out. */
import { type ContextWith, isReady, type ObjectOf, type Watch } from 'setpoint'
import { ConfigMap, Deployment, PersistentVolumeClaim, Pod, Secret, StatefulSet } from 'setpoint/kinds'
import { inheritedRestore } from './backup/restore-record.ts'
import { wantsRestore } from './backup/restore-source.ts'
import { hasBeenUsed } from './claim-record.ts'
import type { Monocle, MonocleObject, Status } from './monocle.ts'
import { INSTANCE, namesOf, secretNameOf, type Tier } from './names.ts'
import { Route } from './route.ts'
import { wasInstalled } from './user-data.ts'

export type Workload = ObjectOf<typeof Deployment> | ObjectOf<typeof StatefulSet>
export type Pods = readonly ObjectOf<typeof Pod>[]

export interface Observed {
  /** Whether nothing shows that the instance has had a Secret and a config. */
  readonly isNew: boolean
  /** Whether a restore is still to finish. None is once there is an API, which makes and writes the indexes. */
  readonly awaitsRestore: boolean
  /** The record of the restore, from status or else from the claim. */
  readonly restore?: Status['restore']
  readonly elastic?: ObjectOf<typeof StatefulSet>
  readonly api?: ObjectOf<typeof Deployment>
  readonly bridge?: ObjectOf<typeof Deployment>
  readonly crawler?: ObjectOf<typeof Deployment>
  readonly secret?: ObjectOf<typeof Secret>
  readonly configMap?: ObjectOf<typeof ConfigMap>
  readonly claim?: ObjectOf<typeof PersistentVolumeClaim>
  readonly route?: ObjectOf<typeof Route>
  readonly routesServed: boolean
  readonly pods: Readonly<Record<Tier, Pods>>
}

type Reader = ContextWith<{
  parent: typeof Monocle
  owns: typeof StatefulSet | typeof Deployment | typeof Secret | typeof ConfigMap | typeof Route
  watches: Watch<typeof Pod, 'instance'> | typeof PersistentVolumeClaim
}>

export async function observe(
  monocle: MonocleObject,
  { get, list, children, served }: Pick<Reader, 'get' | 'list' | 'children' | 'served'>,
): Promise<Observed> {
  const { name, namespace, uid } = monocle.metadata
  const names = namesOf(name)
  const own = <T extends Workload>(workload: T | undefined): T | undefined => {
    const owner = workload?.metadata.ownerReferences?.find(({ controller }) => controller)
    // One that was restored from a backup has its labels and no owner yet.
    return (owner ? owner.uid === uid : workload?.metadata.labels?.[INSTANCE] === name) ? workload : undefined
  }
  const [elastic, api, crawler, secret, configMap, claim, pods] = await Promise.all([
    get(StatefulSet, names.elastic),
    get(Deployment, names.api),
    get(Deployment, names.crawler),
    get(Secret, secretNameOf(name, monocle.spec ?? {})),
    get(ConfigMap, names.api),
    get(PersistentVolumeClaim, names.claim),
    list(Pod, { namespace, index: { instance: name } }),
  ])
  const podsOf = (tier: Tier): Pods => pods.filter(({ metadata }) => metadata.labels?.tier === tier)
  const restore = monocle.status?.restore ?? (own(api) ? undefined : inheritedRestore(monocle, claim))
  return {
    isNew: !wasInstalled(monocle) && !hasBeenUsed(claim) && ![elastic, api, crawler].some(own),
    awaitsRestore: wantsRestore(monocle, restore) && !own(api),
    restore,
    elastic: own(elastic),
    api: own(api),
    bridge: children(Deployment).find(({ metadata }) => metadata.name === names.bridge),
    crawler: own(crawler),
    secret,
    configMap,
    claim,
    route: children(Route)[0],
    routesServed: served(Route),
    pods: {
      elastic: podsOf('elastic'),
      api: podsOf('api'),
      crawler: podsOf('crawler'),
      'update-idents': podsOf('update-idents'),
    },
  }
}

/** `isReady` also holds for a workload that is scaled to zero. */
export function isUp(workload: Workload | undefined): boolean {
  return isReady(workload) && workload?.spec?.replicas !== 0
}

export function isPodReady({ metadata, status }: ObjectOf<typeof Pod>): boolean {
  const ready = status?.conditions?.some((condition) => condition.type === 'Ready' && condition.status === 'True')
  return ready === true && !metadata.deletionTimestamp
}

/** Whether it has passed its startup probe. */
export function hasStarted({ metadata, status }: ObjectOf<typeof Pod>): boolean {
  return !metadata.deletionTimestamp && (status?.containerStatuses?.every(({ started }) => started) ?? false)
}

export function hasEnded({ status }: ObjectOf<typeof Pod>): boolean {
  return status?.phase === 'Succeeded' || status?.phase === 'Failed'
}

/** Whether the Go operator made it. Its selectors do not name the instance. */
export function isInherited(workload: Workload | undefined): boolean {
  return workload !== undefined && !workload.spec?.selector.matchLabels?.[INSTANCE]
}
