import type { ICustomResourceDefinition } from 'kubernetes-models/apiextensions.k8s.io/v1/CustomResourceDefinition'
import type { IAPIService } from 'kubernetes-models/apiregistration.k8s.io/v1/APIService'
import type { IMutatingWebhookConfiguration } from 'kubernetes-models/admissionregistration.k8s.io/v1/MutatingWebhookConfiguration'
import type { IValidatingAdmissionPolicy } from 'kubernetes-models/admissionregistration.k8s.io/v1/ValidatingAdmissionPolicy'
import type { IValidatingAdmissionPolicyBinding } from 'kubernetes-models/admissionregistration.k8s.io/v1/ValidatingAdmissionPolicyBinding'
import type { IValidatingWebhookConfiguration } from 'kubernetes-models/admissionregistration.k8s.io/v1/ValidatingWebhookConfiguration'
import type { IFlowSchema } from 'kubernetes-models/flowcontrol.apiserver.k8s.io/v1/FlowSchema'
import type { IPriorityLevelConfiguration } from 'kubernetes-models/flowcontrol.apiserver.k8s.io/v1/PriorityLevelConfiguration'
import type { ExternalKind } from '../resource/kind.ts'
import { clusterScoped } from './built-in.ts'

/** `apiextensions.k8s.io/v1` CustomResourceDefinition. */
export const CustomResourceDefinition: ExternalKind<ICustomResourceDefinition, 'Cluster'> = clusterScoped(
  'apiextensions.k8s.io/v1',
  'CustomResourceDefinition',
  'customresourcedefinitions',
  'status',
)

/** `apiregistration.k8s.io/v1` APIService. */
export const APIService: ExternalKind<IAPIService, 'Cluster'> = clusterScoped(
  'apiregistration.k8s.io/v1',
  'APIService',
  'apiservices',
  'status',
)

/** `admissionregistration.k8s.io/v1` MutatingWebhookConfiguration. */
export const MutatingWebhookConfiguration: ExternalKind<IMutatingWebhookConfiguration, 'Cluster'> = clusterScoped(
  'admissionregistration.k8s.io/v1',
  'MutatingWebhookConfiguration',
  'mutatingwebhookconfigurations',
)

/** `admissionregistration.k8s.io/v1` ValidatingAdmissionPolicy. */
export const ValidatingAdmissionPolicy: ExternalKind<IValidatingAdmissionPolicy, 'Cluster'> = clusterScoped(
  'admissionregistration.k8s.io/v1',
  'ValidatingAdmissionPolicy',
  'validatingadmissionpolicies',
  'status',
)

/** `admissionregistration.k8s.io/v1` ValidatingAdmissionPolicyBinding. */
export const ValidatingAdmissionPolicyBinding: ExternalKind<IValidatingAdmissionPolicyBinding, 'Cluster'> =
  clusterScoped(
    'admissionregistration.k8s.io/v1',
    'ValidatingAdmissionPolicyBinding',
    'validatingadmissionpolicybindings',
  )

/** `admissionregistration.k8s.io/v1` ValidatingWebhookConfiguration. */
export const ValidatingWebhookConfiguration: ExternalKind<IValidatingWebhookConfiguration, 'Cluster'> = clusterScoped(
  'admissionregistration.k8s.io/v1',
  'ValidatingWebhookConfiguration',
  'validatingwebhookconfigurations',
)

/** `flowcontrol.apiserver.k8s.io/v1` FlowSchema. */
export const FlowSchema: ExternalKind<IFlowSchema, 'Cluster'> = clusterScoped(
  'flowcontrol.apiserver.k8s.io/v1',
  'FlowSchema',
  'flowschemas',
  'status',
)

/** `flowcontrol.apiserver.k8s.io/v1` PriorityLevelConfiguration. */
export const PriorityLevelConfiguration: ExternalKind<IPriorityLevelConfiguration, 'Cluster'> = clusterScoped(
  'flowcontrol.apiserver.k8s.io/v1',
  'PriorityLevelConfiguration',
  'prioritylevelconfigurations',
  'status',
)
