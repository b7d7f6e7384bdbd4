import type { IIPAddress } from 'kubernetes-models/networking.k8s.io/v1/IPAddress'
import type { IIngress } from 'kubernetes-models/networking.k8s.io/v1/Ingress'
import type { IIngressClass } from 'kubernetes-models/networking.k8s.io/v1/IngressClass'
import type { INetworkPolicy } from 'kubernetes-models/networking.k8s.io/v1/NetworkPolicy'
import type { IServiceCIDR } from 'kubernetes-models/networking.k8s.io/v1/ServiceCIDR'
import type { IEndpointSlice } from 'kubernetes-models/discovery.k8s.io/v1/EndpointSlice'
import type { ExternalKind } from '../resource/kind.ts'
import { clusterScoped, namespaced } from './built-in.ts'

/** `networking.k8s.io/v1` IPAddress, from Kubernetes 1.33. */
export const IPAddress: ExternalKind<IIPAddress, 'Cluster'> = clusterScoped(
  'networking.k8s.io/v1',
  'IPAddress',
  'ipaddresses',
)

/** `networking.k8s.io/v1` Ingress. */
export const Ingress: ExternalKind<IIngress> = namespaced('networking.k8s.io/v1', 'Ingress', 'ingresses', 'status')

/** `networking.k8s.io/v1` IngressClass. */
export const IngressClass: ExternalKind<IIngressClass, 'Cluster'> = clusterScoped(
  'networking.k8s.io/v1',
  'IngressClass',
  'ingressclasses',
)

/** `networking.k8s.io/v1` NetworkPolicy. */
export const NetworkPolicy: ExternalKind<INetworkPolicy> = namespaced(
  'networking.k8s.io/v1',
  'NetworkPolicy',
  'networkpolicies',
)

/** `networking.k8s.io/v1` ServiceCIDR, from Kubernetes 1.33. */
export const ServiceCIDR: ExternalKind<IServiceCIDR, 'Cluster'> = clusterScoped(
  'networking.k8s.io/v1',
  'ServiceCIDR',
  'servicecidrs',
  'status',
)

/** `discovery.k8s.io/v1` EndpointSlice. */
export const EndpointSlice: ExternalKind<IEndpointSlice> = namespaced(
  'discovery.k8s.io/v1',
  'EndpointSlice',
  'endpointslices',
)
