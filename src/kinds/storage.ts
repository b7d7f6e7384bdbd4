import type { ICSIDriver } from 'kubernetes-models/storage.k8s.io/v1/CSIDriver'
import type { ICSINode } from 'kubernetes-models/storage.k8s.io/v1/CSINode'
import type { ICSIStorageCapacity } from 'kubernetes-models/storage.k8s.io/v1/CSIStorageCapacity'
import type { IStorageClass } from 'kubernetes-models/storage.k8s.io/v1/StorageClass'
import type { IVolumeAttachment } from 'kubernetes-models/storage.k8s.io/v1/VolumeAttachment'
import type { ExternalKind } from '../resource/kind.ts'
import { clusterScoped, namespaced } from './built-in.ts'

/**
 * The fields of a VolumeAttributesClass. They are declared here because `kubernetes-models` has them only in releases
 * that need Node 22.
 */
export interface VolumeAttributesClassFields {
  apiVersion: 'storage.k8s.io/v1'
  kind: 'VolumeAttributesClass'
  driverName: string
  parameters?: Record<string, string>
}

/** `storage.k8s.io/v1` CSIDriver. */
export const CSIDriver: ExternalKind<ICSIDriver, 'Cluster'> = clusterScoped(
  'storage.k8s.io/v1',
  'CSIDriver',
  'csidrivers',
)

/** `storage.k8s.io/v1` CSINode. */
export const CSINode: ExternalKind<ICSINode, 'Cluster'> = clusterScoped('storage.k8s.io/v1', 'CSINode', 'csinodes')

/** `storage.k8s.io/v1` CSIStorageCapacity. */
export const CSIStorageCapacity: ExternalKind<ICSIStorageCapacity> = namespaced(
  'storage.k8s.io/v1',
  'CSIStorageCapacity',
  'csistoragecapacities',
)

/** `storage.k8s.io/v1` StorageClass. */
export const StorageClass: ExternalKind<IStorageClass, 'Cluster'> = clusterScoped(
  'storage.k8s.io/v1',
  'StorageClass',
  'storageclasses',
)

/** `storage.k8s.io/v1` VolumeAttachment. */
export const VolumeAttachment: ExternalKind<IVolumeAttachment, 'Cluster'> = clusterScoped(
  'storage.k8s.io/v1',
  'VolumeAttachment',
  'volumeattachments',
  'status',
)

/** `storage.k8s.io/v1` VolumeAttributesClass, from Kubernetes 1.34. */
export const VolumeAttributesClass: ExternalKind<VolumeAttributesClassFields, 'Cluster'> = clusterScoped(
  'storage.k8s.io/v1',
  'VolumeAttributesClass',
  'volumeattributesclasses',
)
