import type { IBinding } from 'kubernetes-models/v1/Binding'
import type { IComponentStatus } from 'kubernetes-models/v1/ComponentStatus'
import type { IConfigMap } from 'kubernetes-models/v1/ConfigMap'
import type { IEndpoints } from 'kubernetes-models/v1/Endpoints'
import type { IEvent } from 'kubernetes-models/v1/Event'
import type { ILimitRange } from 'kubernetes-models/v1/LimitRange'
import type { INamespace } from 'kubernetes-models/v1/Namespace'
import type { INode } from 'kubernetes-models/v1/Node'
import type { IPersistentVolume } from 'kubernetes-models/v1/PersistentVolume'
import type { IPersistentVolumeClaim } from 'kubernetes-models/v1/PersistentVolumeClaim'
import type { IPod } from 'kubernetes-models/v1/Pod'
import type { IPodTemplate } from 'kubernetes-models/v1/PodTemplate'
import type { IReplicationController } from 'kubernetes-models/v1/ReplicationController'
import type { IResourceQuota } from 'kubernetes-models/v1/ResourceQuota'
import type { ISecret } from 'kubernetes-models/v1/Secret'
import type { IService } from 'kubernetes-models/v1/Service'
import type { IServiceAccount } from 'kubernetes-models/v1/ServiceAccount'
import type { IEvent as IEventsV1Event } from 'kubernetes-models/events.k8s.io/v1/Event'
import type { ILease } from 'kubernetes-models/coordination.k8s.io/v1/Lease'
import type { ExternalKind } from '../resource/kind.ts'
import { clusterScoped, namespaced } from './built-in.ts'

/** `v1` Binding. */
export const Binding: ExternalKind<IBinding> = namespaced('v1', 'Binding', 'bindings')

/** `v1` ComponentStatus. */
export const ComponentStatus: ExternalKind<IComponentStatus, 'Cluster'> = clusterScoped(
  'v1',
  'ComponentStatus',
  'componentstatuses',
)

/** `v1` ConfigMap. */
export const ConfigMap: ExternalKind<IConfigMap> = namespaced('v1', 'ConfigMap', 'configmaps')

/** `v1` Endpoints. */
export const Endpoints: ExternalKind<IEndpoints> = namespaced('v1', 'Endpoints', 'endpoints')

/** `v1` Event. */
export const Event: ExternalKind<IEvent> = namespaced('v1', 'Event', 'events')

/** `v1` LimitRange. */
export const LimitRange: ExternalKind<ILimitRange> = namespaced('v1', 'LimitRange', 'limitranges')

/** `v1` Namespace. */
export const Namespace: ExternalKind<INamespace, 'Cluster'> = clusterScoped('v1', 'Namespace', 'namespaces', 'status')

/** `v1` Node. */
export const Node: ExternalKind<INode, 'Cluster'> = clusterScoped('v1', 'Node', 'nodes', 'status')

/** `v1` PersistentVolume. */
export const PersistentVolume: ExternalKind<IPersistentVolume, 'Cluster'> = clusterScoped(
  'v1',
  'PersistentVolume',
  'persistentvolumes',
  'status',
)

/** `v1` PersistentVolumeClaim. */
export const PersistentVolumeClaim: ExternalKind<IPersistentVolumeClaim> = namespaced(
  'v1',
  'PersistentVolumeClaim',
  'persistentvolumeclaims',
  'status',
)

/** `v1` Pod. */
export const Pod: ExternalKind<IPod> = namespaced('v1', 'Pod', 'pods', 'status')

/** `v1` PodTemplate. */
export const PodTemplate: ExternalKind<IPodTemplate> = namespaced('v1', 'PodTemplate', 'podtemplates')

/** `v1` ReplicationController. */
export const ReplicationController: ExternalKind<IReplicationController> = namespaced(
  'v1',
  'ReplicationController',
  'replicationcontrollers',
  'status',
)

/** `v1` ResourceQuota. */
export const ResourceQuota: ExternalKind<IResourceQuota> = namespaced('v1', 'ResourceQuota', 'resourcequotas', 'status')

/** `v1` Secret. */
export const Secret: ExternalKind<ISecret> = namespaced('v1', 'Secret', 'secrets')

/** `v1` Service. */
export const Service: ExternalKind<IService> = namespaced('v1', 'Service', 'services', 'status')

/** `v1` ServiceAccount. */
export const ServiceAccount: ExternalKind<IServiceAccount> = namespaced('v1', 'ServiceAccount', 'serviceaccounts')

/** `events.k8s.io/v1` Event. */
export const EventsV1Event: ExternalKind<IEventsV1Event> = namespaced('events.k8s.io/v1', 'Event', 'events')

/** `coordination.k8s.io/v1` Lease. */
export const Lease: ExternalKind<ILease> = namespaced('coordination.k8s.io/v1', 'Lease', 'leases')
