import type { Condition } from './conditions.ts'
import type { AnyObject } from './object.ts'

/** The fields by which the built-in kinds, and kinds in the kstatus convention, tell how they are doing. */
interface Progress extends AnyObject {
  readonly spec?: {
    replicas?: number
    type?: string
    updateStrategy?: { type?: string; rollingUpdate?: { partition?: number } }
  }
  readonly status?: Partial<Record<Count, number>> & {
    phase?: string
    conditions?: Condition[]
    loadBalancer?: { ingress?: unknown[] }
  }
}

type Count =
  | 'observedGeneration'
  | `${'updated' | 'ready' | 'available'}Replicas`
  | 'replicas'
  | `${'desired' | 'updated'}NumberScheduled`
  | 'numberAvailable'

/**
 * Whether an object has reached what its latest spec asks: a workload is rolled out, a Job complete, a claim bound,
 * or a `Ready` condition true. An object that has nothing to wait for, such as a ConfigMap, is ready.
 */
export function isReady(object: AnyObject | undefined): boolean {
  if (!object || object.metadata.deletionTimestamp) return false
  const { apiVersion, kind, metadata, spec = {}, status = {} } = object as Progress
  if ((status.observedGeneration ?? Infinity) < (metadata.generation ?? 0)) return false
  const condition = (type: string): string | undefined => status.conditions?.find((each) => each.type === type)?.status
  const observed = status.observedGeneration !== undefined
  const wanted = spec.replicas ?? 1
  const { replicas = 0, updatedReplicas = 0, readyReplicas = 0, availableReplicas = 0 } = status
  switch (`${apiVersion} ${kind}`) {
    case 'apps/v1 Deployment':
      return observed && replicas === wanted && updatedReplicas === wanted && availableReplicas === wanted
    case 'apps/v1 StatefulSet': {
      const { type, rollingUpdate } = spec.updateStrategy ?? {}
      const toUpdate = type === 'OnDelete' ? 0 : wanted - (rollingUpdate?.partition ?? 0)
      return observed && replicas === wanted && readyReplicas === wanted && updatedReplicas >= toUpdate
    }
    case 'apps/v1 ReplicaSet':
      return observed && availableReplicas === wanted
    case 'apps/v1 DaemonSet': {
      const { desiredNumberScheduled: nodes = 0, updatedNumberScheduled = 0, numberAvailable = 0 } = status
      return observed && updatedNumberScheduled === nodes && numberAvailable === nodes
    }
    case 'batch/v1 Job':
      return condition('Complete') === 'True'
    case 'v1 Pod':
      return condition('Ready') === 'True' || status.phase === 'Succeeded'
    case 'v1 PersistentVolumeClaim':
      return status.phase === 'Bound'
    case 'v1 Service':
      return spec.type !== 'LoadBalancer' || Boolean(status.loadBalancer?.ingress?.length)
    case 'apiextensions.k8s.io/v1 CustomResourceDefinition':
      return condition('Established') === 'True'
    default:
      return (
        (condition('Ready') ?? 'True') === 'True' &&
        condition('Reconciling') !== 'True' &&
        condition('Stalled') !== 'True'
      )
  }
}
