import type { Condition } from '../resource/conditions.ts'
import type { ExternalKind } from '../resource/kind.ts'
import { clusterScoped } from './built-in.ts'

/** The fields of a {@link StorageVersionMigration}. */
export interface StorageVersionMigrationFields {
  apiVersion: 'storagemigration.k8s.io/v1'
  kind: 'StorageVersionMigration'
  spec: { resource: { group: string; resource: string } }
  status?: { conditions?: Condition[]; resourceVersion?: string }
}

/** `storagemigration.k8s.io/v1` StorageVersionMigration, from Kubernetes 1.37. */
export const StorageVersionMigration: ExternalKind<StorageVersionMigrationFields, 'Cluster'> = clusterScoped(
  'storagemigration.k8s.io/v1',
  'StorageVersionMigration',
  'storageversionmigrations',
  'status',
)
