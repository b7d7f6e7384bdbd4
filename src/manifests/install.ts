/** Everything that installs an operator but its CRDs, from the declarations alone, in the order to apply it. */
import { webhookManifests, webhookPermissions } from '../webhook/manifests.ts'
import { Namespace, ServiceAccount } from '../kinds/core.ts'
import type { OperatorDeclaration } from '../operator/declaration.ts'
import { deploymentOf, metricsService, servesSecureMetrics } from './deployment.ts'
import {
  defaultNamespace,
  type InstallObject,
  type InstallOptions,
  managerName,
  manifest,
  webhookInstall,
} from './manifest.ts'
import {
  type Account,
  clusterScopedRoles,
  clusterWideRoles,
  heldRole,
  leaseRoles,
  metricsRoles,
  namedRoles,
  namespaceRoles,
  selectorRoles,
} from './roles.ts'

/** Only the operator's default namespace gets a Pod Security label. One that must already exist is left out, so that an uninstall keeps it. */
function namespaceObjects({ operator, namespace }: Account, watched: readonly string[]): InstallObject[] {
  if (namespace === defaultNamespace(operator.name))
    return [
      manifest(Namespace, { name: namespace, labels: { 'pod-security.kubernetes.io/enforce': 'restricted' } }, {}),
    ]
  const exists = watched.includes(namespace) || /^(default$|kube-|openshift-)/.test(namespace)
  return exists ? [] : [manifest(Namespace, { name: namespace }, {})]
}

export function serviceAccount({ operator, namespace }: Account): InstallObject {
  return manifest(ServiceAccount, { name: managerName(operator.name), namespace }, {})
}

export function webhookObjects(account: Account, options: InstallOptions): InstallObject[] {
  const install = webhookInstall(account.operator, { ...options, namespace: account.namespace })
  const { cluster, own } = webhookPermissions(install)
  return [
    ...heldRole(account, 'webhook', cluster),
    ...heldRole(account, 'webhook-cert', own, account.namespace),
    ...webhookManifests(install),
  ]
}

export function labelled(operator: string, object: InstallObject): InstallObject {
  const labels = { 'app.kubernetes.io/name': operator, ...object.metadata.labels }
  return { ...object, metadata: { ...object.metadata, labels } }
}

export function installObjects(operator: OperatorDeclaration, options: InstallOptions = {}): InstallObject[] {
  const { namespace = defaultNamespace(operator.name), watchNamespaces: watched = [] } = options
  const account = { operator, namespace }
  const deployment = deploymentOf(operator, options)
  const scoped = watched.length > 0
  return [
    ...namespaceObjects(account, watched),
    serviceAccount(account),
    ...(scoped
      ? [...watched.flatMap((within) => namespaceRoles(account, within)), ...clusterScopedRoles(account)]
      : clusterWideRoles(account)),
    ...namedRoles(account, 'filter').flatMap(([within, roles]) => (!scoped || watched.includes(within) ? roles : [])),
    ...namedRoles(account, 'access').flatMap(([, roles]) => roles),
    ...(options.namespaceSelector ? selectorRoles(account) : []),
    ...leaseRoles(account),
    ...(!scoped || servesSecureMetrics(deployment) ? metricsRoles(account) : []),
    metricsService(operator.name, namespace),
    ...webhookObjects(account, options),
    deployment,
  ].map((object) => labelled(operator.name, object))
}
