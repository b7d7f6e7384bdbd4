/**
 * A stand-in for kube-controller-manager, which Kubernetes releases only for Linux. It runs in this process, and only
 * when no real one is found. conformance.cluster.test.ts holds it to the real one.
 */
import { appendFile } from 'node:fs/promises'
import { join } from 'node:path'
import { connect } from '../../client/connect.ts'
import { isApiError } from '../../client/errors.ts'
import { ClusterRole } from '../../kinds/access.ts'
import * as core from '../../kinds/core.ts'
import { CustomResourceDefinition } from '../../kinds/extension.ts'
import { EndpointSlice } from '../../kinds/networking.ts'
import { servedKind } from '../../kinds/served-kind.ts'
import * as workloads from '../../kinds/workloads.ts'
import { WorkQueue } from '../../queue/work-queue.ts'
import { messageOf } from '../../resource/errors.ts'
import { type Kind, type ObjectOf, sameKind } from '../../resource/kind.ts'
import { formatKey } from '../../resource/object.ts'
import type { Access } from '../credentials.ts'
import { untilNoProblem } from '../poll.ts'
import { aggregatedRoles, tokenSecrets } from './access.ts'
import type { Context, Controller } from './controller.ts'
import { cronJobs } from './cron-jobs.ts'
import { daemonSets } from './daemon-sets.ts'
import { deployments } from './deployments.ts'
import { discoverServer } from './discovery.ts'
import { disruptionBudgets } from './disruption-budgets.ts'
import { leftoverEndpoints, services } from './endpoints.ts'
import { garbageCollector } from './garbage-collector.ts'
import { jobPods, jobs } from './jobs.ts'
import { namespaces } from './namespaces.ts'
import { type Change, Objects } from './objects.ts'
import { quotas } from './quotas.ts'
import { replicaSets } from './replica-sets.ts'
import { statefulSets } from './stateful-sets.ts'
import { claims, ephemeralVolumes, volumes } from './volumes.ts'

const CONTROLLERS: readonly Controller[] = [
  garbageCollector,
  namespaces,
  deployments,
  replicaSets,
  statefulSets,
  daemonSets,
  jobs,
  jobPods,
  cronJobs,
  claims,
  volumes,
  ephemeralVolumes,
  services,
  leftoverEndpoints,
  disruptionBudgets,
  quotas,
  aggregatedRoles,
  tokenSecrets,
]

/** The kinds that a controller reads. Of all others, only the metadata is kept. */
const READ_WHOLE: readonly Kind[] = [
  ClusterRole,
  CustomResourceDefinition,
  EndpointSlice,
  core.Endpoints,
  core.Namespace,
  core.PersistentVolume,
  core.PersistentVolumeClaim,
  core.Pod,
  core.ResourceQuota,
  core.Service,
  ...Object.values(workloads),
]

const FIRST_PAUSE = 10
const LONGEST_PAUSE = 5000

export interface StandIn {
  stop(): Promise<void>
}

/** Resolves once the default namespace takes pods. Failures go to `stand-in.log` in the cluster's folder. */
export async function startStandIn(plane: Access & { readonly folder: string }): Promise<StandIn> {
  const server = await discoverServer(plane)
  // Under the real one's names, so that `managedFields` and webhooks see no difference.
  const kubeconfig = join(plane.folder, 'controller-manager.kubeconfig')
  const own = await connect({ kubeconfig, fieldManager: 'kube-controller-manager' })
  const objects: Objects = new Objects(own, (change) => {
    if (sameKind(change.kind, CustomResourceDefinition)) followCrd(change, objects)
    for (const { controller, queue } of loops)
      for (const uid of controller.affected(change, objects)) queue.add(uid, 0, 'fresh')
  })
  const shared = { client: own.intercept(objects.readOwnWrites), objects, server, ca: plane.ca }
  const log = (line: string): void => void appendFile(join(plane.folder, 'stand-in.log'), `${line}\n`).catch(() => {})
  const loops = CONTROLLERS.map((controller) => ({ controller, queue: queueFor(controller, shared, log) }))
  const stop = async (): Promise<void> => {
    objects.stop()
    await Promise.all([...loops.map(({ queue }) => queue.stop()), own.close()])
  }
  try {
    // Events own nothing, and there are many.
    const watched = server.kinds.filter((kind) => !sameKind(kind, core.Event))
    const isRead = (kind: Kind): boolean => READ_WHOLE.some((each) => sameKind(each, kind))
    const unlisted = new Set(watched)
    for (const kind of watched) void objects.watch(kind, !isRead(kind)).then(() => unlisted.delete(kind))
    await untilNoProblem(async () => [...unlisted].map(({ plural }) => `the local cluster lists no ${plural}`)[0])
    for (const { queue } of loops) queue.start()
    const account = { name: 'default', namespace: 'default' }
    await untilNoProblem(async () =>
      objects.find(core.ServiceAccount, account) ? undefined : 'the local cluster has no default ServiceAccount',
    )
    return { stop }
  } catch (error) {
    await stop()
    throw error
  }
}

function followCrd({ object, deleted }: Change, objects: Objects): void {
  const crd = object as ObjectOf<typeof CustomResourceDefinition>
  const kind = deleted ? undefined : servedKind(crd)
  if (kind) return void objects.watch(kind, true)
  // The objects are still stored if the CRD serves no version, or if its finalizer was taken off by hand.
  const areGone = crd.status?.conditions?.some(({ reason }) => reason === 'InstanceDeletionCompleted') ?? false
  objects.forget(crd.metadata.name, areGone)
}

/** An entry's reason is how long it paused before this attempt, which is 0 after a change. */
function queueFor(
  controller: Controller,
  shared: Omit<Context, 'hasCome'>,
  log: (line: string) => void,
): WorkQueue<number> {
  const queue: WorkQueue<number> = new WorkQueue({
    concurrency: 16,
    merge: () => [0],
    async run(uid, [paused = 0]) {
      queue.cancelAfter(uid)
      const entry = shared.objects.withUid(uid)
      if (!entry) return
      let next = Infinity
      const hasCome = (time: number): boolean => {
        if (!(time > Date.now())) return true
        next = Math.min(next, time)
        return false
      }
      try {
        await controller.sync(entry, { ...shared, hasCome })
        if (next < Infinity) queue.addAfter(uid, new Date(next), 0, 'due')
      } catch (error) {
        const isRoutine = paused === LONGEST_PAUSE || isApiError(error, 409) || isApiError(error, 404)
        if (!isRoutine) log(`${entry.kind.kind} ${formatKey(entry.object.metadata)}: ${messageOf(error)}`)
        const pause = Math.min(paused * 2 || FIRST_PAUSE, LONGEST_PAUSE)
        queue.addAfter(uid, pause, pause, 'due')
      }
    },
  })
  return queue
}
