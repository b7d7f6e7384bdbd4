import type { IControllerRevision } from 'kubernetes-models/apps/v1/ControllerRevision'
import type { IDaemonSet } from 'kubernetes-models/apps/v1/DaemonSet'
import type { IDeployment } from 'kubernetes-models/apps/v1/Deployment'
import type { IReplicaSet } from 'kubernetes-models/apps/v1/ReplicaSet'
import type { IStatefulSet } from 'kubernetes-models/apps/v1/StatefulSet'
import type { ICronJob } from 'kubernetes-models/batch/v1/CronJob'
import type { IJob } from 'kubernetes-models/batch/v1/Job'
import type { IHorizontalPodAutoscaler } from 'kubernetes-models/autoscaling/v2/HorizontalPodAutoscaler'
import type { IPodDisruptionBudget } from 'kubernetes-models/policy/v1/PodDisruptionBudget'
import type { IPriorityClass } from 'kubernetes-models/scheduling.k8s.io/v1/PriorityClass'
import type { IRuntimeClass } from 'kubernetes-models/node.k8s.io/v1/RuntimeClass'
import type { ExternalKind } from '../resource/kind.ts'
import { clusterScoped, namespaced } from './built-in.ts'

/** `apps/v1` ControllerRevision. */
export const ControllerRevision: ExternalKind<IControllerRevision> = namespaced(
  'apps/v1',
  'ControllerRevision',
  'controllerrevisions',
)

/** `apps/v1` DaemonSet. */
export const DaemonSet: ExternalKind<IDaemonSet> = namespaced('apps/v1', 'DaemonSet', 'daemonsets', 'status')

/** `apps/v1` Deployment. */
export const Deployment: ExternalKind<IDeployment> = namespaced('apps/v1', 'Deployment', 'deployments', 'status')

/** `apps/v1` ReplicaSet. */
export const ReplicaSet: ExternalKind<IReplicaSet> = namespaced('apps/v1', 'ReplicaSet', 'replicasets', 'status')

/** `apps/v1` StatefulSet. */
export const StatefulSet: ExternalKind<IStatefulSet> = namespaced('apps/v1', 'StatefulSet', 'statefulsets', 'status')

/** `batch/v1` CronJob. */
export const CronJob: ExternalKind<ICronJob> = namespaced('batch/v1', 'CronJob', 'cronjobs', 'status')

/** `batch/v1` Job. */
export const Job: ExternalKind<IJob> = namespaced('batch/v1', 'Job', 'jobs', 'status')

/** `autoscaling/v2` HorizontalPodAutoscaler. */
export const HorizontalPodAutoscaler: ExternalKind<IHorizontalPodAutoscaler> = namespaced(
  'autoscaling/v2',
  'HorizontalPodAutoscaler',
  'horizontalpodautoscalers',
  'status',
)

/** `policy/v1` PodDisruptionBudget. */
export const PodDisruptionBudget: ExternalKind<IPodDisruptionBudget> = namespaced(
  'policy/v1',
  'PodDisruptionBudget',
  'poddisruptionbudgets',
  'status',
)

/** `scheduling.k8s.io/v1` PriorityClass. */
export const PriorityClass: ExternalKind<IPriorityClass, 'Cluster'> = clusterScoped(
  'scheduling.k8s.io/v1',
  'PriorityClass',
  'priorityclasses',
)

/** `node.k8s.io/v1` RuntimeClass. */
export const RuntimeClass: ExternalKind<IRuntimeClass, 'Cluster'> = clusterScoped(
  'node.k8s.io/v1',
  'RuntimeClass',
  'runtimeclasses',
)
