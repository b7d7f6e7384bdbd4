import { type Controller, defineController, isReady, watching } from 'setpoint'
import { ConfigMap, ControllerRevision, Deployment, Ingress, Job, NetworkPolicy } from 'setpoint/kinds'
import { PersistentVolumeClaim, Pod, Secret, Service, StatefulSet } from 'setpoint/kinds'
import { apiDeployment, apiService } from './api.ts'
import { checkSecret, firstConfigMap, firstSecret } from './config.ts'
import { crawlerDeployment } from './crawler.ts'
import { elasticPolicy, elasticService, elasticStatefulSet, runsElasticsearch, stuckPods } from './elasticsearch.ts'
import { apiIngress, apiRoute, ingressOf } from './exposure.ts'
import { decide } from './instance.ts'
import { Monocle } from './monocle.ts'
import { APP, instanceOf } from './names.ts'
import { remember, report, reportObstacle } from './report.ts'
import { Route } from './route.ts'
import { growClaim } from './storage.ts'
import { survey, type Workload } from './survey.ts'
import { BRIDGE, labelElasticsearch, takeoverObstacle } from './takeover.ts'
import { updateIdents } from './update-idents.ts'

export const monocleController: Controller<typeof Monocle> = defineController(Monocle, {
  owns: [Secret, ConfigMap, Service, StatefulSet, Deployment, Job, NetworkPolicy, Ingress, Route],
  watches: [
    watching(Pod, { labels: APP, indexes: { instance: instanceOf } }),
    watching(PersistentVolumeClaim, { labels: APP }),
  ],
  writes: [
    { kind: Pod, verbs: ['patch', 'delete'] },
    { kind: PersistentVolumeClaim, verbs: ['patch'] },
    { kind: ControllerRevision, verbs: ['patch'] },
  ],
  formerManagers: ['manager'],

  async reconcile(monocle, context) {
    const { apply, ensure, prune, store } = context
    const found = await survey(monocle, context)
    const obstacle = await takeoverObstacle(monocle, found, context)
    if (obstacle) return reportObstacle(monocle, found, obstacle, context)
    const instance = await decide(monocle, found, context.dryRun)
    const { name, names, spec, handover } = instance
    await remember(monocle, instance, context)

    const secret = await ensure(Secret, names.api, () => firstSecret(name))
    await ensure(ConfigMap, names.api, () => firstConfigMap(name))

    let elastic: Workload | undefined
    if (runsElasticsearch(instance)) {
      await labelElasticsearch(instance, context)
      elastic = await apply(StatefulSet, names.elastic, elasticStatefulSet(instance), { recreate: 'orphan' })
      await apply(Service, names.elastic, elasticService(instance))
      for (const { metadata } of stuckPods(instance, elastic)) await store(Pod).delete(metadata, { uid: metadata.uid })
    }
    const storage = elastic && (await growClaim(instance, context))

    const anew = { recreate: 'cascade' } as const
    if (handover.bridged) await apply(Deployment, names.bridge, apiDeployment(instance, secret, BRIDGE))
    await apply(Service, names.api, apiService(instance))
    const api = handover.waiting ? undefined : await apply(Deployment, names.api, apiDeployment(instance, secret), anew)
    if (elastic && api) await apply(NetworkPolicy, names.elastic, elasticPolicy(instance))
    const crawler = await apply(Deployment, names.crawler, crawlerDeployment(instance, secret), anew)
    const idents = await updateIdents(instance, isReady(api) && (!elastic || isReady(elastic)), context)

    if (ingressOf(spec)) await apply(Ingress, names.ingress, apiIngress(instance))
    if (spec.route && found.routesServed) await apply(Route, names.route, apiRoute(instance))
    await prune()
    return report(monocle, instance, { elastic, api, crawler, storage, idents, secret: checkSecret(secret) }, context)
  },
})
