/**
 * Finds out whether anything more will happen by itself, so that a test need not sleep for a guessed time.
 *
 * It reads every object, finds that the node and the built-in controllers have no step left and that the operator
 * has seen all of it and is idle, then reads again. If no version moved, that state held throughout.
 */
import type { Client } from '../../client/api.ts'
import { ignoreStatus } from '../../client/errors.ts'
import { NODE_NAME } from '../../cluster/node/objects.ts'
import { podStep } from '../../cluster/node/pods.ts'
import { claimStep, volumeNameOf } from '../../cluster/node/storage.ts'
import { Namespace, Node, PersistentVolume, PersistentVolumeClaim, Pod, ServiceAccount } from '../../kinds/core.ts'
import { DaemonSet, Deployment, Job, ReplicaSet, StatefulSet } from '../../kinds/workloads.ts'
import { type DraftOf, type Kind, resourceName, sameKind } from '../../resource/kind.ts'
import { type AnyObject, formatKey, type KubeObject } from '../../resource/object.ts'
import type { Labels } from '../../resource/selector.ts'
import { realPodIsProgressing } from './real-pods.ts'
import {
  daemonSetIsProgressing,
  deploymentIsProgressing,
  hasEnded,
  jobIsProgressing,
  replicaSetIsProgressing,
  statefulSetIsProgressing,
} from './workload-progress.ts'

/**
 * Says what is still going on, or `undefined` if all is at rest.
 *
 * @param operatorActivity - Lets the operator catch up, and says what it is doing, if anything.
 */
export async function pendingWork(
  client: Client,
  scope: TestScope,
  operatorActivity?: () => Promise<string | undefined>,
): Promise<string | undefined> {
  const before = await objectsIn(client, scope)
  const activity = (await operatorActivity?.()) ?? (await workloadProgress(client, before))
  if (activity) return activity
  const after = await objectsIn(client, scope)
  const changed = missingFrom(before, after) ?? missingFrom(after, before)
  return changed ? `${changed.kind} ${formatKey(changed.metadata)} is still changing` : operatorActivity?.()
}

function missingFrom(these: readonly KubeObject[], others: readonly KubeObject[]): KubeObject | undefined {
  const versions = new Map(these.map(({ metadata }) => [metadata.uid, metadata.resourceVersion]))
  return others.find(({ metadata }) => versions.get(metadata.uid) !== metadata.resourceVersion)
}

const WORKLOADS: readonly Kind[] = [Pod, PersistentVolumeClaim, ReplicaSet, Deployment, StatefulSet, DaemonSet, Job]

/** The objects that belong to a test. The built-in workload kinds are always included. */
export interface TestScope {
  readonly namespaces: readonly string[]
  readonly kinds?: readonly Kind[]
  /** Which objects of cluster-scoped kinds. Default: none. */
  readonly clusterLabels?: Labels
}

/** Every object in the scope. A kind that is not installed has none. */
export async function objectsIn(
  client: Client,
  { namespaces, kinds = [], clusterLabels }: TestScope,
): Promise<KubeObject[]> {
  const distinct = new Map([...kinds, ...WORKLOADS].map((kind) => [resourceName(kind), kind]))
  const lists = [...distinct.values()].flatMap((kind) => {
    if (kind.scope === 'Cluster') return clusterLabels ? [client.list(kind, { labels: clusterLabels })] : []
    return namespaces.map((namespace) => client.list(kind, { namespace }))
  })
  return (await Promise.all(lists.map((list) => list.catch(ignoreStatus(404))))).flatMap((objects) => objects ?? [])
}

/** Names an object that the simulated node, a workload controller or the garbage collector is about to change. */
export async function workloadProgress(client: Client, objects: readonly KubeObject[]): Promise<string | undefined> {
  const all = <K extends Kind>(kind: K, owner?: AnyObject): DraftOf<K>[] =>
    objects.filter(
      (object) =>
        object.kind === kind.kind &&
        object.apiVersion === kind.apiVersion &&
        (!owner || object.metadata.ownerReferences?.some(({ uid }) => uid === owner.metadata.uid)),
    )
  const first = async <K extends Kind>(
    kind: K,
    isProgressing: (object: DraftOf<K>) => unknown,
  ): Promise<AnyObject | undefined> => {
    for (const object of all(kind)) {
      const isTerminating =
        object.metadata.deletionTimestamp && !sameKind(kind, Pod) && !sameKind(kind, PersistentVolumeClaim)
      if (!isTerminating && (await isProgressing(object))) return object
    }
    return undefined
  }
  const namespaces = new Map<string, KubeObject>()
  const namespaceOf = async ({ metadata: { namespace: name = '' } }: AnyObject): Promise<KubeObject> => {
    const namespace = namespaces.get(name) ?? (await client.get(Namespace, { name }))
    namespaces.set(name, namespace)
    return namespace
  }
  // Only kube-controller-manager or its stand-in makes this ServiceAccount.
  const hasControllers = await client.find(ServiceAccount, { name: 'default', namespace: 'default' })
  const needsNode = all(Pod).length + all(PersistentVolumeClaim).length > 0
  const isReal = needsNode && !(await client.find(Node, { name: NODE_NAME }, { metadataOnly: true }))
  const controlled = async (): Promise<AnyObject | undefined> =>
    (await first(ReplicaSet, (set) => replicaSetIsProgressing(set, all(Pod, set)))) ??
    (await first(Deployment, (deployment) => {
      const sets = all(ReplicaSet, deployment)
      return deploymentIsProgressing(
        deployment,
        sets,
        sets.flatMap((set) => all(Pod, set)),
      )
    })) ??
    (await first(StatefulSet, (set) => statefulSetIsProgressing(set, all(Pod, set)))) ??
    (await first(DaemonSet, (set) => daemonSetIsProgressing(set, all(Pod, set)))) ??
    (await first(Job, (job) => jobIsProgressing(job, all(Pod, job)))) ??
    (await first(
      Pod,
      (pod) => hasEnded(pod) && pod.metadata.finalizers?.includes('batch.kubernetes.io/job-tracking'),
    )) ??
    (await first(
      PersistentVolumeClaim,
      async (claim) =>
        (!isReal || claim.metadata.deletionTimestamp) &&
        claimIsProgressing(client, await namespaceOf(claim), claim, all(Pod)),
    )) ??
    (await garbageAmong(client, objects))
  const progressing =
    (hasControllers && (await controlled())) ??
    (await first(Pod, async (pod) =>
      isReal ? realPodIsProgressing(pod) : (await podStep(client, await namespaceOf(pod), pod)).act,
    ))
  return progressing && `${progressing.kind} ${progressing.metadata.name} is still changing`
}

async function claimIsProgressing(
  client: Client,
  namespace: AnyObject,
  claim: DraftOf<typeof PersistentVolumeClaim>,
  pods: readonly DraftOf<typeof Pod>[],
): Promise<boolean> {
  const { name, deletionTimestamp, finalizers } = claim.metadata
  if (deletionTimestamp) {
    const used = pods.some(({ spec }) => spec?.volumes?.some((each) => each.persistentVolumeClaim?.claimName === name))
    return !used && finalizers?.includes('kubernetes.io/pvc-protection') === true
  }
  if ((await claimStep(client, namespace, claim)).act) return true
  return claim.status?.phase === 'Pending' && !!(await client.find(PersistentVolume, { name: volumeNameOf(claim) }))
}

/** An object whose owners are all gone, or whose deletion waits only for the garbage collector. */
async function garbageAmong(client: Client, objects: readonly KubeObject[]): Promise<AnyObject | undefined> {
  const present = new Set(objects.map(({ metadata }) => metadata.uid))
  for (const object of objects) {
    const { uid: own, namespace, ownerReferences = [], deletionTimestamp, finalizers = [] } = object.metadata
    if (deletionTimestamp) {
      const held = objects.some(
        ({ metadata }) =>
          metadata.deletionTimestamp &&
          metadata.ownerReferences?.some(({ uid, blockOwnerDeletion }) => uid === own && blockOwnerDeletion),
      )
      if (finalizers.includes('orphan') || (finalizers.includes('foregroundDeletion') && !held)) return object
      continue
    }
    for (const { uid, name, apiVersion, kind } of ownerReferences) {
      if (present.has(uid)) continue
      const ownerKind = await client.discover(apiVersion, kind)
      if (!ownerKind) continue
      const key = { name, namespace: ownerKind.scope === 'Cluster' ? undefined : namespace }
      if ((await client.find(ownerKind, key, { metadataOnly: true }))?.metadata.uid === uid) present.add(uid)
      else if (await isCollectable(client, object)) return object
    }
  }
  return undefined
}

/** The garbage collector leaves an object alone if it cannot follow even one of its owner references. */
async function isCollectable(client: Client, { metadata }: KubeObject): Promise<boolean> {
  const references = metadata.ownerReferences ?? []
  const kinds = await Promise.all(references.map(({ apiVersion, kind }) => client.discover(apiVersion, kind)))
  return kinds.every((kind) => kind && (kind.scope === 'Cluster' || metadata.namespace))
}
