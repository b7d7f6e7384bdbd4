import type { ExternalKind } from '../resource/kind.ts'
import { clusterScoped, namespaced } from './built-in.ts'

/** `kubernetes-models` has this group's types only in releases that need Node 22. */
export interface UntypedDeviceFields<Name extends string> {
  apiVersion: 'resource.k8s.io/v1'
  kind: Name
  spec: Record<string, unknown>
  status?: Record<string, unknown>
}

/** `resource.k8s.io/v1` DeviceClass. */
export const DeviceClass: ExternalKind<UntypedDeviceFields<'DeviceClass'>, 'Cluster'> = clusterScoped(
  'resource.k8s.io/v1',
  'DeviceClass',
  'deviceclasses',
)

/** `resource.k8s.io/v1` ResourceClaim. */
export const ResourceClaim: ExternalKind<UntypedDeviceFields<'ResourceClaim'>> = namespaced(
  'resource.k8s.io/v1',
  'ResourceClaim',
  'resourceclaims',
  'status',
)

/** `resource.k8s.io/v1` ResourceClaimTemplate. */
export const ResourceClaimTemplate: ExternalKind<UntypedDeviceFields<'ResourceClaimTemplate'>> = namespaced(
  'resource.k8s.io/v1',
  'ResourceClaimTemplate',
  'resourceclaimtemplates',
)

/** `resource.k8s.io/v1` ResourceSlice. */
export const ResourceSlice: ExternalKind<UntypedDeviceFields<'ResourceSlice'>, 'Cluster'> = clusterScoped(
  'resource.k8s.io/v1',
  'ResourceSlice',
  'resourceslices',
)
