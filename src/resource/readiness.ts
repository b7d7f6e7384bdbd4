import type { Condition } from './conditions.ts'
import { isJsonObject } from './json.ts'
import type { Kind, ObjectOf } from './kind.ts'
import type { AnyObject } from './object.ts'

/** The fields by which the built-in kinds, and kinds in the kstatus convention, tell how they are doing. */
interface Progress extends AnyObject {
  readonly spec?: {
    replicas?: number
    type?: string
    updateStrategy?: { type?: string; rollingUpdate?: { partition?: number } }
  } | null
  readonly status?: Status | null
}

type Status = Partial<Record<Count, number>> & {
  phase?: unknown
  conditions?: unknown
  loadBalancer?: { ingress?: unknown[] }
}

type Count =
  | 'observedGeneration'
  | `${'updated' | 'ready' | 'available'}Replicas`
  | 'replicas'
  | `${'desired' | 'updated'}NumberScheduled`
  | 'numberAvailable'

/** Kubernetes' own API groups. Other projects use `k8s.io` too, as the Gateway API does. */
const BUILT_IN =
  /^(v1$|[a-z]+\/|(admissionregistration|apiextensions|apiregistration|authentication|authorization|certificates|coordination|discovery|events|flowcontrol\.apiserver|networking|node|rbac\.authorization|resource|scheduling|storage)\.k8s\.io\/)/
/** The first of these conditions that an object has speaks for it. */
const VERDICTS = ['Ready', 'Available', 'Programmed', 'Succeeded']
const GOOD_PHASE = /^(ready|running|active|available|bound|healthy|succeeded|completed?)$/i

// An object names its kind but does not carry the declaration, so these two are kept by `apiVersion` and `kind`.
const expectsStatus = new Map<string, boolean>()
const ownChecks = new Map<string, (object: AnyObject, byDefault: boolean) => boolean>()

function idOf({ apiVersion, kind }: Pick<AnyObject, 'apiVersion' | 'kind'>): string {
  return `${apiVersion} ${kind}`
}

/** Tells `isReady` whether an object of this kind that has no status is waiting for its controller. */
export function declareStatus(kind: Kind, expected: boolean): void {
  expectsStatus.set(idOf(kind), expected)
}

/**
 * Gives a kind its own readiness function, which {@link isReady} then uses for every object of that kind and version.
 * An object that is being deleted, or whose `status.observedGeneration` is behind, is not ready whatever it says.
 *
 * @param ready - Gets the object, and the answer that `isReady` would give without it.
 * @example export const Cluster = readyWhen(ImportedCluster, ({ status }) => status?.health === 'green')
 */
export function readyWhen<K extends Kind>(kind: K, ready: (object: ObjectOf<K>, byDefault: boolean) => boolean): K {
  // It is called only with objects that name this kind.
  ownChecks.set(idOf(kind), ready as (object: AnyObject, byDefault: boolean) => boolean)
  return kind
}

/**
 * Whether an object has reached what its latest spec asks: a workload is rolled out, a Job complete, a claim bound,
 * or a `Ready` condition true. An object that has nothing to wait for, such as a ConfigMap, is ready. A custom object
 * that its controller has not seen yet is not.
 *
 * @example await setStatus({}, { ready: isReady(await apply(Deployment, name, body)) })
 */
export function isReady(object: AnyObject | undefined): boolean {
  if (!object || object.metadata.deletionTimestamp) return false
  const progress: Progress = object
  if (isOutdated(progress.status ?? {}, object)) return false
  const byDefault = isReadyByDefault(progress, progress.status ?? {})
  const ownCheck = ownChecks.get(idOf(object))
  // The types of a kind do not allow for `status: null`.
  const typed: Progress = progress.status === null ? { ...object, status: undefined } : object
  return ownCheck ? ownCheck(typed, byDefault) : byDefault
}

function isOutdated({ observedGeneration }: { observedGeneration?: number }, { metadata }: AnyObject): boolean {
  return (observedGeneration ?? Infinity) < (metadata.generation ?? 0)
}

/** Others write status, so nothing about its shape is assumed. */
function conditionsOf({ conditions }: Status): Partial<Condition>[] {
  return Array.isArray(conditions) ? conditions.filter(isJsonObject) : []
}

function isReadyByDefault(object: Progress, status: Status): boolean {
  const spec = object.spec ?? {}
  const conditions = conditionsOf(status)
  const condition = (type: string): string | undefined => conditions.find((each) => each.type === type)?.status
  const isTroubled = condition('Available') === 'False' || condition('ReplicaFailure') === 'True'
  const isSound = status.observedGeneration !== undefined && !isTroubled
  const wanted = spec.replicas ?? 1
  const { replicas = 0, updatedReplicas = 0, readyReplicas = 0, availableReplicas = 0 } = status
  switch (idOf(object)) {
    case 'apps/v1 Deployment':
      return isSound && replicas === wanted && updatedReplicas === wanted && availableReplicas === wanted
    case 'apps/v1 StatefulSet': {
      const { type, rollingUpdate } = spec.updateStrategy ?? {}
      const toUpdate = type === 'OnDelete' ? 0 : wanted - (rollingUpdate?.partition ?? 0)
      return isSound && replicas === wanted && readyReplicas === wanted && updatedReplicas >= toUpdate
    }
    case 'apps/v1 ReplicaSet':
    case 'v1 ReplicationController':
      return isSound && availableReplicas === wanted
    case 'apps/v1 DaemonSet': {
      const { desiredNumberScheduled: nodes = 0, updatedNumberScheduled = 0, numberAvailable = 0 } = status
      return isSound && updatedNumberScheduled === nodes && numberAvailable === nodes
    }
    case 'batch/v1 Job':
      return condition('Complete') === 'True'
    case 'v1 Pod':
      return condition('Ready') === 'True' || status.phase === 'Succeeded'
    case 'v1 Node':
      return condition('Ready') === 'True'
    case 'v1 PersistentVolumeClaim':
      return status.phase === 'Bound'
    case 'v1 Service':
      return spec.type !== 'LoadBalancer' || Boolean(status.loadBalancer?.ingress?.length)
    case 'apiextensions.k8s.io/v1 CustomResourceDefinition':
      return condition('Established') === 'True'
    case 'apiregistration.k8s.io/v1 APIService':
      return condition('Available') === 'True'
  }
  if (condition('Reconciling') === 'True' || condition('Stalled') === 'True') return false
  const verdict = VERDICTS.map((type) => conditions.find((each) => each.type === type)).find(Boolean)
  if (verdict) return verdict.status === 'True' && !isOutdated(verdict, object)
  if (BUILT_IN.test(object.apiVersion)) return true
  if (isBlank(status)) return expectsStatus.get(idOf(object)) === false
  if (typeof status.phase === 'string') return GOOD_PHASE.test(status.phase)
  // Conditions of other types could mean anything, unless the controller says that it has dealt with this generation.
  return conditions.length === 0 || status.observedGeneration !== undefined
}

/** Controllers and CRD defaults leave empty shells, such as `{ ingress: null }` or `{ atProvider: {} }`. */
function isBlank(value: unknown): boolean {
  return typeof value === 'object' && value !== null ? Object.values(value).every(isBlank) : (value ?? '') === ''
}
