import { type Controller, defineController, nextStep, podAccess, reading, watching } from 'setpoint'
import { ConfigMap, ControllerRevision, Deployment, Ingress, Job, NetworkPolicy } from 'setpoint/kinds'
import { PersistentVolumeClaim, Pod, PodDisruptionBudget, Secret, Service, StatefulSet } from 'setpoint/kinds'
import { loginSecret } from './api.ts'
import { attachRepositories } from './backup/attachments.ts'
import { MonocleBackup } from './backup/kind.ts'
import { restore } from './backup/restore.ts'
import { checkSecret } from './config.ts'
import { decide } from './decide.ts'
import { elasticPolicy } from './elasticsearch.ts'
import { apiIngress, apiRoute, checkExposure, ingressOf, publicUrl } from './exposure.ts'
import { checkSpec } from './limits.ts'
import { Monocle } from './monocle.ts'
import { APP, instanceOf, namesOf } from './names.ts'
import { isInherited, observe } from './observe.ts'
import { report, reportObstacle, workloadConditions } from './report.ts'
import { Route } from './route.ts'
import { growClaim } from './storage.ts'
import { handoverOf, takeoverObstacle } from './takeover.ts'
import { turnsOf } from './turns.ts'
import { identsJob, updateIdents } from './update-idents.ts'
import { awaitsFirstStatus, keepUserData } from './user-data.ts'
import { workloadsOf } from './workloads.ts'

export const monocleController: Controller<typeof Monocle> = defineController(Monocle, {
  owns: [Secret, ConfigMap, Service, StatefulSet, Deployment, PodDisruptionBudget, Job, NetworkPolicy, Ingress, Route],
  watches: [
    watching(Pod, { labels: APP, indexes: { instance: instanceOf } }),
    watching(PersistentVolumeClaim, { labels: APP }),
  ],
  reads: [reading(MonocleBackup, { verbs: ['get'] })],
  writes: [
    { kind: Monocle, verbs: ['patch'] },
    { kind: Pod, verbs: ['patch', 'delete'] },
    { kind: ConfigMap, verbs: ['patch'] },
    { kind: PersistentVolumeClaim, verbs: ['patch'] },
    { kind: ControllerRevision, verbs: ['patch'] },
  ],
  pods: podAccess({ portForward: true }),
  formerManagers: ['manager'],
  // Elasticsearch can take minutes to recover its indexes.
  upgrades: { concurrency: 3, timeout: '15m' },

  async reconcile(monocle, context) {
    const { apply, ensure, prune, dryRun } = context
    const { metadata, spec = {} } = monocle
    const { name } = metadata
    const names = namesOf(name)
    const observed = await observe(monocle, context)
    const decisions = await decide(monocle, observed, context)
    const { config, idents, choice, claim, openShift } = decisions

    const secret = await keepUserData(monocle, observed, context)
    const obstacle = await takeoverObstacle(monocle, observed, context)
    if (obstacle) return reportObstacle(monocle, observed, obstacle, context)
    const login = await ensure(Secret, names.login, () => loginSecret(name))
    const { repositories, RepositoryAttached, source } = await attachRepositories(monocle, observed, context)

    const [url, handover, image] = [publicUrl(spec, observed), handoverOf(observed, dryRun), choice.images.api]
    const SecretValid = checkSecret(name, spec, secret, config, observed)
    const inputs = { SpecValid: checkSpec(spec), ConfigValid: config.condition, SecretValid }
    const turns = turnsOf(spec, observed, { inputs, isIndexLost: claim.loss !== undefined, dryRun })
    const run = workloadsOf(monocle, observed, { ...decisions, url, secret, login, handover, repositories }, context)

    const elastic = await run.elastic(turns.elastic)
    const storage = elastic && (await growClaim(observed.claim, spec, context))
    const { api, bridge } = await run.api(turns.api(elastic))
    if (elastic && !handover.waiting && !isInherited(api))
      await apply(NetworkPolicy, names.elastic, elasticPolicy(name))
    const crawler = await run.crawler(turns.crawler(api))
    const jobFor = identsJob(name, spec, { image, openShift })
    const job = { idents, jobFor, pods: observed.pods['update-idents'], mayStart: turns.mayRunJob(elastic, api) }
    const IdentitiesUpdated = await updateIdents(names.job, job, context)
    if (ingressOf(spec)) await apply(Ingress, names.ingress, apiIngress(name, spec))
    if (spec.route && observed.routesServed) await apply(Route, names.route, apiRoute(name, spec))
    await prune({ keep: [elastic, bridge, api, crawler] })

    const conditions = {
      ...inputs,
      ImagesAccepted: choice.condition,
      StorageAccepted: claim.loss ?? storage,
      Restored: await restore(monocle, observed, { source, image }, context),
      RepositoryAttached,
      ...workloadConditions(monocle, { elastic, api, crawler }, observed.pods, choice),
      IdentitiesUpdated,
      Exposed: checkExposure(spec, observed.routesServed, url),
    }
    const next = await report(monocle, observed, { url, conditions, handover }, context)
    return !dryRun && awaitsFirstStatus(monocle, observed) ? nextStep() : next
  },
})
