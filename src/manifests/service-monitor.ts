/**
 * The chart's ServiceMonitor. For secure metrics it takes its token from a Secret, since OpenShift refuses a monitor
 * that reads Prometheus's own token file. That also keeps Prometheus's wide rights from a server that it cannot verify.
 */
import { ClusterRole, ClusterRoleBinding } from '../kinds/access.ts'
import { Secret, ServiceAccount } from '../kinds/core.ts'
import { type InstallObject, managerName, manifest, podLabels } from './manifest.ts'
import { metricsReaderName } from './roles.ts'
import type { Template } from './template.ts'

function scraperName(operator: string): string {
  return `${operator}-metrics-scraper`
}

/** An account that may only read metrics, and the Secret in which Kubernetes puts its token. */
export function scraperObjects(operator: string, namespace: string): InstallObject[] {
  const name = scraperName(operator)
  return [
    manifest(ServiceAccount, { name, namespace }, { automountServiceAccountToken: false }),
    manifest(
      Secret,
      { name, namespace, annotations: { 'kubernetes.io/service-account.name': name } },
      { type: 'kubernetes.io/service-account-token' },
    ),
    manifest(
      ClusterRoleBinding,
      { name: `${name}-rolebinding` },
      {
        roleRef: { apiGroup: ClusterRole.group, kind: ClusterRole.kind, name: metricsReaderName(operator) },
        subjects: [{ kind: ServiceAccount.kind, name, namespace }],
      },
    ),
  ]
}

export function serviceMonitor(name: string, namespace: string, secure: boolean, template: Template): object {
  const overTls = {
    scheme: 'https',
    authorization: { type: 'Bearer', credentials: { name: scraperName(name), key: 'token' } },
    // The operator signs its own certificate.
    tlsConfig: { insecureSkipVerify: true },
  }
  const labels = `merge (dict "app.kubernetes.io/name" "${name}") $.Values.serviceMonitor.labels`
  const interval = template.value('$.Values.serviceMonitor.interval')
  return {
    apiVersion: 'monitoring.coreos.com/v1',
    kind: 'ServiceMonitor',
    metadata: { name: `${managerName(name)}-metrics-monitor`, namespace, labels: template.value(labels) },
    spec: {
      selector: { matchLabels: podLabels(name) },
      endpoints: [{ port: 'metrics', path: '/metrics', interval, ...(secure && overTls) }],
    },
  }
}
