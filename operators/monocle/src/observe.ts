/** Reads an instance's objects before a reconcile changes anything. Someone else's workloads are left out. */
import type { ContextWith, ObjectOf, Watch } from 'setpoint'
import { ConfigMap, Deployment, PersistentVolumeClaim, Pod, StatefulSet } from 'setpoint/kinds'
import type { Monocle, MonocleObject } from './monocle.ts'
import { INSTANCE, namesOf, type Tier } from './names.ts'
import { Route } from './route.ts'

export type Workload = ObjectOf<typeof Deployment> | ObjectOf<typeof StatefulSet>
export type Pods = readonly ObjectOf<typeof Pod>[]

export interface Observed {
  readonly elastic?: ObjectOf<typeof StatefulSet>
  readonly api?: ObjectOf<typeof Deployment>
  readonly bridge?: ObjectOf<typeof Deployment>
  readonly crawler?: ObjectOf<typeof Deployment>
  readonly configMap?: ObjectOf<typeof ConfigMap>
  readonly claim?: ObjectOf<typeof PersistentVolumeClaim>
  readonly route?: ObjectOf<typeof Route>
  readonly routesServed: boolean
  readonly pods: Readonly<Record<Tier, Pods>>
}

type Reader = ContextWith<{
  parent: typeof Monocle
  owns: typeof StatefulSet | typeof Deployment | typeof ConfigMap | typeof Route
  watches: Watch<typeof Pod, 'instance'> | typeof PersistentVolumeClaim
}>

export async function observe(
  { metadata: { name, namespace, uid } }: MonocleObject,
  { get, list, children, served }: Pick<Reader, 'get' | 'list' | 'children' | 'served'>,
): Promise<Observed> {
  const names = namesOf(name)
  const own = <T extends Workload>(workload: T | undefined): T | undefined => {
    const owner = workload?.metadata.ownerReferences?.find(({ controller }) => controller)
    // One that was restored from a backup has its labels and no owner yet.
    return (owner ? owner.uid === uid : workload?.metadata.labels?.[INSTANCE] === name) ? workload : undefined
  }
  const [elastic, api, crawler, configMap, claim, pods] = await Promise.all([
    get(StatefulSet, names.elastic),
    get(Deployment, names.api),
    get(Deployment, names.crawler),
    get(ConfigMap, names.api),
    get(PersistentVolumeClaim, names.claim),
    list(Pod, { namespace, index: { instance: name } }),
  ])
  const podsOf = (tier: Tier): Pods => pods.filter(({ metadata }) => metadata.labels?.tier === tier)
  return {
    elastic: own(elastic),
    api: own(api),
    bridge: children(Deployment).find(({ metadata }) => metadata.name === names.bridge),
    crawler: own(crawler),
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

export function isPodReady({ metadata, status }: ObjectOf<typeof Pod>): boolean {
  const ready = status?.conditions?.some((condition) => condition.type === 'Ready' && condition.status === 'True')
  return ready === true && !metadata.deletionTimestamp
}

export function hasEnded({ status }: ObjectOf<typeof Pod>): boolean {
  return status?.phase === 'Succeeded' || status?.phase === 'Failed'
}

/** Whether the Go operator made it. Its selectors do not name the instance. */
export function isInherited(workload: Workload | undefined): boolean {
  return workload !== undefined && !workload.spec?.selector.matchLabels?.[INSTANCE]
}
