// The `kubernetes-models` that runs on Node 20 is older than these kinds. They share most fields with the validating ones.
import type { IValidatingAdmissionPolicyBindingSpec } from 'kubernetes-models/admissionregistration.k8s.io/v1/ValidatingAdmissionPolicyBindingSpec'
import type { IValidatingAdmissionPolicySpec } from 'kubernetes-models/admissionregistration.k8s.io/v1/ValidatingAdmissionPolicySpec'
import type { ExternalKind } from '../resource/kind.ts'
import { clusterScoped } from './built-in.ts'

/** The fields of a {@link MutatingAdmissionPolicy}. */
export interface MutatingAdmissionPolicyFields {
  apiVersion: 'admissionregistration.k8s.io/v1'
  kind: 'MutatingAdmissionPolicy'
  spec: Omit<IValidatingAdmissionPolicySpec, 'validations' | 'auditAnnotations'> & {
    mutations: (
      | { patchType: 'ApplyConfiguration'; applyConfiguration: { expression: string } }
      | { patchType: 'JSONPatch'; jsonPatch: { expression: string } }
    )[]
    reinvocationPolicy: 'Never' | 'IfNeeded'
  }
}

/** The fields of a {@link MutatingAdmissionPolicyBinding}. */
export interface MutatingAdmissionPolicyBindingFields {
  apiVersion: 'admissionregistration.k8s.io/v1'
  kind: 'MutatingAdmissionPolicyBinding'
  spec: Omit<IValidatingAdmissionPolicyBindingSpec, 'validationActions'>
}

/** `admissionregistration.k8s.io/v1` MutatingAdmissionPolicy, from Kubernetes 1.36. */
export const MutatingAdmissionPolicy: ExternalKind<MutatingAdmissionPolicyFields, 'Cluster'> = clusterScoped(
  'admissionregistration.k8s.io/v1',
  'MutatingAdmissionPolicy',
  'mutatingadmissionpolicies',
)

/** `admissionregistration.k8s.io/v1` MutatingAdmissionPolicyBinding, from Kubernetes 1.36. */
export const MutatingAdmissionPolicyBinding: ExternalKind<MutatingAdmissionPolicyBindingFields, 'Cluster'> =
  clusterScoped('admissionregistration.k8s.io/v1', 'MutatingAdmissionPolicyBinding', 'mutatingadmissionpolicybindings')
