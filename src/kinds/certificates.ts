// These types are written out, since the `kubernetes-models` that runs on Node 20 is older than the kinds.
import type { Condition } from '../resource/conditions.ts'
import type { ExternalKind } from '../resource/kind.ts'
import { clusterScoped, namespaced } from './built-in.ts'

/** The fields of a {@link ClusterTrustBundle}. */
export interface ClusterTrustBundleFields {
  apiVersion: 'certificates.k8s.io/v1'
  kind: 'ClusterTrustBundle'
  spec: {
    signerName?: string
    /** Certificates in PEM. */
    trustBundle: string
  }
}

/** The fields of a {@link PodCertificateRequest}. */
export interface PodCertificateRequestFields {
  apiVersion: 'certificates.k8s.io/v1'
  kind: 'PodCertificateRequest'
  spec: {
    signerName: string
    podName: string
    podUID: string
    serviceAccountName: string
    serviceAccountUID: string
    nodeName: string
    nodeUID: string
    maxExpirationSeconds?: number
    /** A certificate request that holds the pod's public key, as base64 of its DER. */
    stubPKCS10Request: string
    unverifiedUserAnnotations?: Record<string, string>
  }
  status?: {
    conditions?: Condition[]
    /** Certificates in PEM. */
    certificateChain?: string
    notBefore?: string
    beginRefreshAt?: string
    notAfter?: string
  }
}

/** `certificates.k8s.io/v1` ClusterTrustBundle, from Kubernetes 1.37. */
export const ClusterTrustBundle: ExternalKind<ClusterTrustBundleFields, 'Cluster'> = clusterScoped(
  'certificates.k8s.io/v1',
  'ClusterTrustBundle',
  'clustertrustbundles',
)

/** `certificates.k8s.io/v1` PodCertificateRequest, from Kubernetes 1.37. */
export const PodCertificateRequest: ExternalKind<PodCertificateRequestFields> = namespaced(
  'certificates.k8s.io/v1',
  'PodCertificateRequest',
  'podcertificaterequests',
  'status',
)
