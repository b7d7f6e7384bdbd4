import { type BodyOf, type Controller, defineController, watching } from 'setpoint'
import { ConfigMap, ControllerRevision, Deployment, Ingress, Job, NetworkPolicy } from 'setpoint/kinds'
import { PersistentVolumeClaim, Pod, PodDisruptionBudget, Secret, Service, StatefulSet } from 'setpoint/kinds'
import { apiBudget, apiDeployment, apiService, loginSecret } from './api.ts'
import { writeHistory } from './claim-record.ts'
import { checkSecret } from './config.ts'
import { crawlerDeployment } from './crawler.ts'
import { decide } from './decide.ts'
import { elasticPolicy, elasticService, elasticStatefulSet, runsElasticsearch, stuckPods } from './elasticsearch.ts'
import { apiIngress, apiRoute, checkExposure, ingressOf, publicUrl } from './exposure.ts'
import { checkSpec } from './limits.ts'
import { Monocle } from './monocle.ts'
import { APP, instanceOf, namesOf } from './names.ts'
import { isInherited, observe } from './observe.ts'
import { report, reportObstacle, workloadConditions } from './report.ts'
import { Route } from './route.ts'
import { growClaim } from './storage.ts'
import { BRIDGE, handoverOf, labelElasticsearch, takeoverObstacle } from './takeover.ts'
import { inTurn, turnsOf } from './turns.ts'
import { identsJob, updateIdents } from './update-idents.ts'
import { keepUserData } from './user-data.ts'

export const monocleController: Controller<typeof Monocle> = defineController(Monocle, {
  owns: [Secret, ConfigMap, Service, StatefulSet, Deployment, PodDisruptionBudget, Job, NetworkPolicy, Ingress, Route],
  watches: [
    watching(Pod, { labels: APP, indexes: { instance: instanceOf } }),
    watching(PersistentVolumeClaim, { labels: APP }),
  ],
  writes: [
    { kind: Monocle, verbs: ['patch'] },
    { kind: Pod, verbs: ['patch', 'delete'] },
    { kind: PersistentVolumeClaim, verbs: ['patch'] },
    { kind: ControllerRevision, verbs: ['patch'] },
  ],
  formerManagers: ['manager'],
  // Elasticsearch can take minutes to recover its indexes.
  upgrades: { concurrency: 3, timeout: '15m' },

  async reconcile(monocle, context) {
    const { apply, ensure, prune, store, dryRun } = context
    const { metadata, spec = {} } = monocle
    const { name } = metadata
    const names = namesOf(name)
    const observed = await observe(monocle, context)
    const { config, idents, choice, claim, openShift } = await decide(monocle, observed, context)
    const { images } = choice

    const secret = await keepUserData(monocle, observed, context)
    const obstacle = await takeoverObstacle(monocle, observed, context)
    if (obstacle) return reportObstacle(monocle, observed, obstacle, context)
    const login = await ensure(Secret, names.login, () => loginSecret(name))

    const url = publicUrl(spec, observed)
    const handover = handoverOf(observed, dryRun)
    const secretValid = checkSecret(name, spec, secret, config, observed)
    const inputs = { SpecValid: checkSpec(spec), ConfigValid: config.condition, SecretValid: secretValid }
    const turns = turnsOf(spec, observed, { inputs, isIndexLost: claim.loss !== undefined, dryRun })

    let elastic: typeof observed.elastic
    if (runsElasticsearch(name, spec, observed)) {
      await labelElasticsearch(name, observed, context)
      await writeHistory(observed.claim, choice, context)
      const body = elasticStatefulSet(name, spec, observed, { image: images.elasticsearch, openShift })
      elastic = await inTurn(turns.elastic, observed.elastic, body, (body) =>
        apply(StatefulSet, names.elastic, body, { recreate: 'orphan' }),
      )
      await apply(Service, names.elastic, elasticService(name))
      for (const pod of stuckPods(observed.pods.elastic, elastic))
        await store(Pod).delete(pod.metadata, { uid: pod.metadata.uid })
    }
    const storage = elastic && (await growClaim(observed.claim, spec, context))

    const deploy = (name: string) => (body: BodyOf<typeof Deployment>) =>
      apply(Deployment, name, body, { recreate: 'cascade' })
    const settings = { image: images.api, openShift, url, secret, login, config, claim }
    const apiTurn = turns.api(elastic)
    const bridge = handover.bridged
      ? await inTurn(apiTurn, observed.bridge, apiDeployment(name, spec, settings, BRIDGE), deploy(names.bridge))
      : undefined
    await apply(Service, names.api, apiService(name, spec, handover))
    const api = handover.waiting
      ? undefined
      : await inTurn(apiTurn, observed.api, apiDeployment(name, spec, settings), deploy(names.api))
    await apply(PodDisruptionBudget, names.api, apiBudget(name))
    if (elastic && !handover.waiting && !isInherited(api))
      await apply(NetworkPolicy, names.elastic, elasticPolicy(name))
    const crawlerBody = crawlerDeployment(name, spec, observed, { image: images.crawler, openShift, secret })
    const crawler = await inTurn(turns.crawler(api), observed.crawler, crawlerBody, deploy(names.crawler))
    const jobFor = identsJob(name, spec, { image: images.api, openShift })
    const job = { idents, jobFor, pods: observed.pods['update-idents'], mayStart: turns.mayRunJob(elastic, api) }
    const identsUpdated = await updateIdents(names.job, job, context)

    if (ingressOf(spec)) await apply(Ingress, names.ingress, apiIngress(name, spec))
    if (spec.route && observed.routesServed) await apply(Route, names.route, apiRoute(name, spec))
    await prune({ keep: [elastic, bridge, api, crawler] })

    const conditions = {
      ...inputs,
      ImagesAccepted: choice.condition,
      StorageAccepted: claim.loss ?? storage,
      ...workloadConditions(monocle, { elastic, api, crawler }, observed.pods, choice),
      IdentitiesUpdated: identsUpdated,
      Exposed: checkExposure(spec, observed.routesServed, url),
    }
    return report(monocle, observed, { url, conditions, handover }, context)
  },
})
