import type { ExternalKind } from '../resource/kind.ts'
import { clusterScoped, namespaced } from './built-in.ts'

/**
 * The fields of a `resource.k8s.io/v1` object. Its `spec` and `status` are untyped, because `kubernetes-models` has
 * their types only in releases that need Node 22.
 */
export interface UntypedDeviceFields<Name extends string> {
  apiVersion: 'resource.k8s.io/v1'
  kind: Name
  spec: Record<string, unknown>
  status?: Record<string, unknown>
}

/** `resource.k8s.io/v1` DeviceClass, from Kubernetes 1.34. */
export const DeviceClass: ExternalKind<UntypedDeviceFields<'DeviceClass'>, 'Cluster'> = clusterScoped(
  'resource.k8s.io/v1',
  'DeviceClass',
  'deviceclasses',
)

/** `resource.k8s.io/v1` ResourceClaim, from Kubernetes 1.34. */
export const ResourceClaim: ExternalKind<UntypedDeviceFields<'ResourceClaim'>> = namespaced(
  'resource.k8s.io/v1',
  'ResourceClaim',
  'resourceclaims',
  'status',
)

/** `resource.k8s.io/v1` ResourceClaimTemplate, from Kubernetes 1.34. */
export const ResourceClaimTemplate: ExternalKind<UntypedDeviceFields<'ResourceClaimTemplate'>> = namespaced(
  'resource.k8s.io/v1',
  'ResourceClaimTemplate',
  'resourceclaimtemplates',
)

/** `resource.k8s.io/v1` ResourceSlice, from Kubernetes 1.34. */
export const ResourceSlice: ExternalKind<UntypedDeviceFields<'ResourceSlice'>, 'Cluster'> = clusterScoped(
  'resource.k8s.io/v1',
  'ResourceSlice',
  'resourceslices',
)

/** `resource.k8s.io/v1` DeviceTaintRule, from Kubernetes 1.37. */
export const DeviceTaintRule: ExternalKind<UntypedDeviceFields<'DeviceTaintRule'>, 'Cluster'> = clusterScoped(
  'resource.k8s.io/v1',
  'DeviceTaintRule',
  'devicetaintrules',
  'status',
)
