/** Applies each of an instance's workloads, with the objects around it, when it is its turn. */
import type { BodyOf, ContextWith, ObjectOf, Writes } from 'setpoint'
import { type ControllerRevision, Deployment, type PersistentVolumeClaim, Pod } from 'setpoint/kinds'
import { PodDisruptionBudget, Service, StatefulSet } from 'setpoint/kinds'
import { apiBudget, apiDeployment, apiService, type ApiSettings } from './api.ts'
import { writeHistory } from './claim-record.ts'
import { crawlerDeployment } from './crawler.ts'
import type { Decisions } from './decide.ts'
import {
  elasticService,
  type ElasticSettings,
  elasticStatefulSet,
  runsElasticsearch,
  stuckPods,
} from './elasticsearch.ts'
import type { Monocle, MonocleObject } from './monocle.ts'
import { namesOf } from './names.ts'
import type { Observed } from './observe.ts'
import { BRIDGE, type Handover, labelElasticsearch } from './takeover.ts'
import { inTurn, type Turn } from './turns.ts'

type Applier = ContextWith<{
  parent: typeof Monocle
  owns: typeof StatefulSet | typeof Deployment | typeof Service | typeof PodDisruptionBudget
  writes:
    Writes<typeof Pod, 'patch' | 'delete'> | Writes<typeof PersistentVolumeClaim | typeof ControllerRevision, 'patch'>
}>

type Deployed = ObjectOf<typeof Deployment> | undefined

export interface Settings extends Decisions, Omit<ApiSettings, 'image'>, Omit<ElasticSettings, 'image'> {
  readonly handover: Handover
}

/** Each gives its workload as it then is. */
export interface Workloads {
  elastic(turn: Turn): Promise<ObjectOf<typeof StatefulSet> | undefined>
  api(turn: Turn): Promise<{ readonly api: Deployed; readonly bridge: Deployed }>
  crawler(turn: Turn): Promise<Deployed>
}

export function workloadsOf(
  { metadata: { name }, spec = {} }: MonocleObject,
  observed: Observed,
  settings: Settings,
  context: Applier,
): Workloads {
  const { apply, store } = context
  const { choice, handover, openShift, url, secret, login, config, claim, repositories } = settings
  const { images } = choice
  const names = namesOf(name)
  const deploy = (name: string) => (body: BodyOf<typeof Deployment>) =>
    apply(Deployment, name, body, { recreate: 'cascade' })
  return {
    async elastic(turn) {
      if (!runsElasticsearch(name, spec, observed)) return undefined
      await labelElasticsearch(name, observed, context)
      await writeHistory(observed.claim, choice, context)
      const body = elasticStatefulSet(name, spec, observed, { image: images.elasticsearch, openShift, repositories })
      const elastic = await inTurn(turn, observed.elastic, body, (body) =>
        apply(StatefulSet, names.elastic, body, { recreate: 'orphan' }),
      )
      await apply(Service, names.elastic, elasticService(name))
      for (const pod of stuckPods(observed.pods.elastic, elastic))
        await store(Pod).delete(pod.metadata, { uid: pod.metadata.uid })
      return elastic
    },
    async api(turn) {
      const own = { image: images.api, openShift, url, secret, login, config, claim }
      const bridge = handover.bridged
        ? await inTurn(turn, observed.bridge, apiDeployment(name, spec, own, BRIDGE), deploy(names.bridge))
        : undefined
      await apply(Service, names.api, apiService(name, spec, handover))
      const api = handover.waiting
        ? undefined
        : await inTurn(turn, observed.api, apiDeployment(name, spec, own), deploy(names.api))
      await apply(PodDisruptionBudget, names.api, apiBudget(name))
      return { api, bridge }
    },
    crawler(turn) {
      const body = crawlerDeployment(name, spec, observed, { image: images.crawler, openShift, secret })
      return inTurn(turn, observed.crawler, body, deploy(names.crawler))
    },
  }
}
