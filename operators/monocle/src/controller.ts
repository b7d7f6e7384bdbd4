import { type Controller, defineController, isReady, watching } from 'setpoint'
import { ConfigMap, ControllerRevision, Deployment, Ingress, Job, NetworkPolicy } from 'setpoint/kinds'
import { PersistentVolumeClaim, Pod, Secret, Service, StatefulSet } from 'setpoint/kinds'
import { apiDeployment, apiService } from './api.ts'
import { checkConfig, checkSecret, configText, firstConfigMap, firstSecret } from './config.ts'
import { crawlerDeployment } from './crawler.ts'
import { elasticPolicy, elasticService, elasticStatefulSet, runsElasticsearch, stuckPods } from './elasticsearch.ts'
import { apiIngress, apiRoute, checkExposure, ingressOf, publicUrl } from './exposure.ts'
import { chooseImages } from './images.ts'
import { Monocle } from './monocle.ts'
import { APP, instanceOf, namesOf } from './names.ts'
import { observe, type Workload } from './observe.ts'
import { recordDecisions, report, reportObstacle, workloadConditions } from './report.ts'
import { Route } from './route.ts'
import { boundClaim, growClaim } from './storage.ts'
import { BRIDGE, handoverOf, labelElasticsearch, takeoverObstacle } from './takeover.ts'
import { identsJob, noteConfig, updateIdents } from './update-idents.ts'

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
  // Elasticsearch can take minutes to recover its indexes.
  upgrades: { concurrency: 3, timeout: '15m' },

  async reconcile(monocle, context) {
    const { apply, ensure, prune, store } = context
    const {
      metadata: { name },
      spec = {},
      status = {},
    } = monocle
    const names = namesOf(name)
    const observed = await observe(monocle, context)
    const obstacle = await takeoverObstacle(monocle, observed, context)
    if (obstacle) return reportObstacle(monocle, observed, obstacle, context)

    const url = publicUrl(spec, observed)
    const config = await checkConfig(configText(observed.configMap))
    const idents = noteConfig(status.updateIdents, observed, config.status)
    const { condition: imagesAccepted, migrated, ...chosen } = chooseImages(spec, status, observed)
    const { images } = chosen
    const handover = handoverOf(observed, context.dryRun)
    // Decided once, so that pods do not change their user when the Route API comes or goes.
    const isOnOpenShift = status.openShift ?? observed.routesServed
    const openShift = spec.openShift ?? isOnOpenShift
    await recordDecisions(status, { ...chosen, openShift: isOnOpenShift, updateIdents: idents }, context)
    if (handover.bridged && !observed.bridge)
      context.event('Normal', 'TakingOver', "Taking over the Go operator's objects.")

    const secret = await ensure(Secret, names.api, () => firstSecret(name))
    await ensure(ConfigMap, names.api, () => firstConfigMap(name))

    let elastic: Workload | undefined
    if (runsElasticsearch(name, spec, observed)) {
      await labelElasticsearch(name, observed, context)
      const body = elasticStatefulSet(name, spec, observed, { image: images.elasticsearch, openShift })
      elastic = await apply(StatefulSet, names.elastic, body, { recreate: 'orphan' })
      await apply(Service, names.elastic, elasticService(name))
      for (const { metadata } of stuckPods(observed.pods.elastic, elastic))
        await store(Pod).delete(metadata, { uid: metadata.uid })
    }
    const storage = elastic && (await growClaim(observed.claim, spec, context))

    const recreate = { recreate: 'cascade' } as const
    const apiSettings = { image: images.api, openShift, url, secret }
    if (handover.bridged) await apply(Deployment, names.bridge, apiDeployment(name, spec, apiSettings, BRIDGE))
    await apply(Service, names.api, apiService(name, handover))
    const api = handover.waiting
      ? undefined
      : await apply(Deployment, names.api, apiDeployment(name, spec, apiSettings), recreate)
    if (elastic && api) await apply(NetworkPolicy, names.elastic, elasticPolicy(name))
    const crawlerBody = crawlerDeployment(name, spec, observed, { image: images.crawler, openShift, secret })
    const crawler = await apply(Deployment, names.crawler, crawlerBody, recreate)
    const identsUpdated = await updateIdents(
      names.job,
      {
        idents,
        pods: observed.pods['update-idents'],
        mayStart: config.status && isReady(api) && (!elastic || isReady(elastic)),
        jobFor: (run) => identsJob(name, spec, { image: images.api, openShift }, run),
      },
      context,
    )

    if (ingressOf(spec)) await apply(Ingress, names.ingress, apiIngress(name, spec))
    if (spec.route && observed.routesServed) await apply(Route, names.route, apiRoute(name, spec))
    await prune()

    const conditions = {
      ConfigValid: config,
      ImagesAccepted: imagesAccepted,
      SecretValid: checkSecret(secret),
      StorageAccepted: storage,
      ...workloadConditions(monocle, { elastic, api, crawler }, observed.pods, { images, migrated }),
      IdentitiesUpdated: identsUpdated,
      Exposed: checkExposure(spec, observed.routesServed, url),
    }
    return report(monocle, { ...boundClaim(observed), url }, conditions, handover, context)
  },
})
