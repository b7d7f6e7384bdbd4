import type { IClusterRole } from 'kubernetes-models/rbac.authorization.k8s.io/v1/ClusterRole'
import type { IClusterRoleBinding } from 'kubernetes-models/rbac.authorization.k8s.io/v1/ClusterRoleBinding'
import type { IRole } from 'kubernetes-models/rbac.authorization.k8s.io/v1/Role'
import type { IRoleBinding } from 'kubernetes-models/rbac.authorization.k8s.io/v1/RoleBinding'
import type { ISelfSubjectReview } from 'kubernetes-models/authentication.k8s.io/v1/SelfSubjectReview'
import type { ITokenReview } from 'kubernetes-models/authentication.k8s.io/v1/TokenReview'
import type { ILocalSubjectAccessReview } from 'kubernetes-models/authorization.k8s.io/v1/LocalSubjectAccessReview'
import type { ISelfSubjectAccessReview } from 'kubernetes-models/authorization.k8s.io/v1/SelfSubjectAccessReview'
import type { ISelfSubjectRulesReview } from 'kubernetes-models/authorization.k8s.io/v1/SelfSubjectRulesReview'
import type { ISubjectAccessReview } from 'kubernetes-models/authorization.k8s.io/v1/SubjectAccessReview'
import type { ICertificateSigningRequest } from 'kubernetes-models/certificates.k8s.io/v1/CertificateSigningRequest'
import type { ExternalKind } from '../resource/kind.ts'
import { clusterScoped, namespaced } from './built-in.ts'

/** `rbac.authorization.k8s.io/v1` ClusterRole. */
export const ClusterRole: ExternalKind<IClusterRole, 'Cluster'> = clusterScoped(
  'rbac.authorization.k8s.io/v1',
  'ClusterRole',
  'clusterroles',
)

/** `rbac.authorization.k8s.io/v1` ClusterRoleBinding. */
export const ClusterRoleBinding: ExternalKind<IClusterRoleBinding, 'Cluster'> = clusterScoped(
  'rbac.authorization.k8s.io/v1',
  'ClusterRoleBinding',
  'clusterrolebindings',
)

/** `rbac.authorization.k8s.io/v1` Role. */
export const Role: ExternalKind<IRole> = namespaced('rbac.authorization.k8s.io/v1', 'Role', 'roles')

/** `rbac.authorization.k8s.io/v1` RoleBinding. */
export const RoleBinding: ExternalKind<IRoleBinding> = namespaced(
  'rbac.authorization.k8s.io/v1',
  'RoleBinding',
  'rolebindings',
)

/** `authentication.k8s.io/v1` SelfSubjectReview. */
export const SelfSubjectReview: ExternalKind<ISelfSubjectReview, 'Cluster'> = clusterScoped(
  'authentication.k8s.io/v1',
  'SelfSubjectReview',
  'selfsubjectreviews',
)

/** `authentication.k8s.io/v1` TokenReview. */
export const TokenReview: ExternalKind<ITokenReview, 'Cluster'> = clusterScoped(
  'authentication.k8s.io/v1',
  'TokenReview',
  'tokenreviews',
)

/** `authorization.k8s.io/v1` LocalSubjectAccessReview. */
export const LocalSubjectAccessReview: ExternalKind<ILocalSubjectAccessReview> = namespaced(
  'authorization.k8s.io/v1',
  'LocalSubjectAccessReview',
  'localsubjectaccessreviews',
)

/** `authorization.k8s.io/v1` SelfSubjectAccessReview. */
export const SelfSubjectAccessReview: ExternalKind<ISelfSubjectAccessReview, 'Cluster'> = clusterScoped(
  'authorization.k8s.io/v1',
  'SelfSubjectAccessReview',
  'selfsubjectaccessreviews',
)

/** `authorization.k8s.io/v1` SelfSubjectRulesReview. */
export const SelfSubjectRulesReview: ExternalKind<ISelfSubjectRulesReview, 'Cluster'> = clusterScoped(
  'authorization.k8s.io/v1',
  'SelfSubjectRulesReview',
  'selfsubjectrulesreviews',
)

/** `authorization.k8s.io/v1` SubjectAccessReview. */
export const SubjectAccessReview: ExternalKind<ISubjectAccessReview, 'Cluster'> = clusterScoped(
  'authorization.k8s.io/v1',
  'SubjectAccessReview',
  'subjectaccessreviews',
)

/** `certificates.k8s.io/v1` CertificateSigningRequest. */
export const CertificateSigningRequest: ExternalKind<ICertificateSigningRequest, 'Cluster'> = clusterScoped(
  'certificates.k8s.io/v1',
  'CertificateSigningRequest',
  'certificatesigningrequests',
  'status',
)
