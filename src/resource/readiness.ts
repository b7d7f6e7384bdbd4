import type { Condition } from './conditions.ts'
import { isJsonObject } from './json.ts'
import { expectsStatus, type Kind, type ObjectOf, typeKey } from './kind.ts'
import type { AnyObject } from './object.ts'
import { parseQuantity } from './quantity.ts'

/** The fields by which the built-in kinds, and kinds in the kstatus convention, tell how they are doing. */
interface Progress extends AnyObject {
  readonly spec?: {
    replicas?: number
    type?: string
    resources?: { requests?: { storage?: string } }
    updateStrategy?: { type?: string; rollingUpdate?: { partition?: number } }
  } | null
  readonly status?: ProgressStatus | null
}

type ProgressStatus = Partial<Record<Count, number>> & {
  phase?: unknown
  state?: unknown
  ready?: unknown
  certificate?: string
  attached?: boolean
  capacity?: { storage?: string }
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
  /^(v1$|[a-z]+\/|(admissionregistration|apiextensions|apiregistration|authentication|authorization|certificates|coordination|discovery|events|flowcontrol\.apiserver|networking|node|rbac\.authorization|resource|scheduling|storage|storagemigration)\.k8s\.io\/)/
/** The first of these conditions that an object has says whether it is ready. */
const SUMMARIES = ['Ready', 'Available', 'Programmed', 'Succeeded']
/** Conditions that are known to mean success when true. Those of any other type could mean anything. */
const GOOD_CONDITIONS = new Set([...SUMMARIES, 'Accepted', 'Admitted', 'ResolvedRefs', 'Synced', 'Established'])
const BAD_CONDITION = /^(Failed|Failure|Error|Degraded|Denied)$/
const GOOD_PHASE = /^(ready|running|active|available|bound|healthy|succeeded|completed?)$/i

export function isBuiltIn({ apiVersion }: Pick<AnyObject, 'apiVersion'>): boolean {
  return BUILT_IN.test(apiVersion)
}

/** The functions given to `readyWhen`, by `typeKey`. */
const ownChecks = new Map<string, (object: AnyObject, byDefault: boolean) => boolean>()

/**
 * Gives a kind its own readiness function, which {@link isReady} then uses for every object of that kind and version.
 * An object that is being deleted, or whose `status.observedGeneration` is behind, is not ready whatever it says.
 *
 * @param ready - Gets the object, and the answer that `isReady` would give without it.
 * @example
 * ```ts
 * // With WaitForFirstConsumer, a claim stays Pending until a pod uses it.
 * const Claim = readyWhen(
 *   PersistentVolumeClaim,
 *   ({ status }, byDefault) => byDefault || status?.phase === 'Pending',
 * )
 * ```
 */
export function readyWhen<K extends Kind>(kind: K, ready: (object: ObjectOf<K>, byDefault: boolean) => boolean): K {
  // It is called only with objects that name this kind.
  ownChecks.set(typeKey(kind), ready as (object: AnyObject, byDefault: boolean) => boolean)
  return kind
}

/**
 * Whether an object has reached what its latest spec asks: a workload is rolled out, a Job complete, a claim bound,
 * or a `Ready` condition true. An object that has nothing to wait for, such as a ConfigMap, is ready. A custom object
 * that its controller has not seen yet is not.
 *
 * @example
 * ```ts
 * const deployment = await apply(Deployment, site.metadata.name, deploymentFor(site))
 * await setStatus({}, { ready: isReady(deployment) })
 * ```
 */
export function isReady(object: AnyObject | undefined): boolean {
  if (!object || object.metadata.deletionTimestamp) return false
  const progress: Progress = object
  if (isOutdated(progress.status ?? {}, object)) return false
  const byDefault = isReadyByDefault(progress, progress.status ?? {})
  const ownCheck = ownChecks.get(typeKey(object))
  // The types of a kind do not allow for `status: null`.
  const typed: Progress = progress.status === null ? { ...object, status: undefined } : object
  return ownCheck ? ownCheck(typed, byDefault) : byDefault
}

function isOutdated({ observedGeneration }: { observedGeneration?: number }, { metadata }: AnyObject): boolean {
  return (observedGeneration ?? Infinity) < (metadata.generation ?? 0)
}

/** Others write status, so nothing about its shape is assumed. */
function conditionsOf({ conditions }: ProgressStatus): Partial<Condition>[] {
  return Array.isArray(conditions) ? conditions.filter(isJsonObject) : []
}

function isReadyByDefault(object: Progress, status: ProgressStatus): boolean {
  const spec = object.spec ?? {}
  const conditions = conditionsOf(status)
  const condition = (type: string): string | undefined => conditions.find((each) => each.type === type)?.status
  const holds = (type: string): boolean => conditions.some((each) => each.type === type && isTrueNow(each, object))
  const isFailing = condition('Available') === 'False' || condition('ReplicaFailure') === 'True'
  const isSound = status.observedGeneration !== undefined && !isFailing
  const wanted = spec.replicas ?? 1
  const { replicas = 0, updatedReplicas = 0, readyReplicas = 0, availableReplicas = 0 } = status
  switch (typeKey(object)) {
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
      return holds('Complete')
    case 'v1 Pod':
      return holds('Ready') || status.phase === 'Succeeded'
    case 'v1 Node':
      return holds('Ready')
    case 'v1 PersistentVolumeClaim': {
      const isGrowing =
        parseQuantity(status.capacity?.storage ?? 0) < parseQuantity(spec.resources?.requests?.storage ?? 0)
      return status.phase === 'Bound' && !isGrowing
    }
    case 'v1 PersistentVolume':
      return status.phase === 'Available' || status.phase === 'Bound'
    case 'v1 Service':
      return spec.type !== 'LoadBalancer' || Boolean(status.loadBalancer?.ingress?.length)
    case 'apiextensions.k8s.io/v1 CustomResourceDefinition':
      return holds('Established')
    case 'apiregistration.k8s.io/v1 APIService':
      return holds('Available')
    case 'certificates.k8s.io/v1 CertificateSigningRequest':
      return Boolean(status.certificate)
    case 'certificates.k8s.io/v1 PodCertificateRequest':
      return holds('Issued')
    case 'storagemigration.k8s.io/v1 StorageVersionMigration':
      return holds('Succeeded')
    case 'storage.k8s.io/v1 VolumeAttachment':
      return status.attached === true
  }
  if (condition('Reconciling') === 'True' || condition('Stalled') === 'True') return false
  const summary = SUMMARIES.find((type) => conditions.some((each) => each.type === type))
  if (summary) return holds(summary)
  const signs = signsOf(object, status)
  if (signs.includes(false)) return false
  if (signs.includes(true) || isBuiltIn(object)) return true
  // Fields that are not understood may say that it failed, so they prove nothing even beside `observedGeneration`.
  const { observedGeneration, ...rest } = status
  return isBlank(rest) && (observedGeneration !== undefined || expectsStatus.get(typeKey(object)) === false)
}

function isTrueNow(condition: Partial<Condition>, object: AnyObject): boolean {
  return condition.status === 'True' && !isOutdated(condition, object)
}

/** What each part of a status that has a known meaning says: true for ready, false for not ready. */
function signsOf(object: AnyObject, status: ProgressStatus): boolean[] {
  // A route has one list of conditions for each gateway or router that serves it.
  const parts = [status, ...Object.values(status).flatMap((field) => (Array.isArray(field) ? field : []))]
  return [
    ...(typeof status.ready === 'boolean' ? [status.ready] : []),
    ...[status.phase, status.state].flatMap((phase) => (typeof phase === 'string' ? [GOOD_PHASE.test(phase)] : [])),
    ...parts
      .filter(isJsonObject)
      .flatMap(conditionsOf)
      .flatMap((each) => {
        const type = String(each.type)
        if (GOOD_CONDITIONS.has(type)) return [isTrueNow(each, object)]
        return BAD_CONDITION.test(type) && each.status !== 'False' ? [false] : []
      }),
  ]
}

/** Controllers and CRD defaults leave empty shells, such as `{ ingress: null }` or `{ atProvider: {} }`. */
function isBlank(value: unknown): boolean {
  return typeof value === 'object' && value !== null ? Object.values(value).every(isBlank) : (value ?? '') === ''
}
