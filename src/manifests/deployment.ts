/** The operator's own workload. Its pod meets the `restricted` Pod Security level. */
import { isConversion } from '../webhook/conversion/conversion.ts'
import { WEBHOOK_PORT } from '../webhook/manifests.ts'
import { Service } from '../kinds/core.ts'
import { Deployment } from '../kinds/workloads.ts'
import type { OperatorDeclaration } from '../operator/declaration.ts'
import { ConfigError, messageOf } from '../resource/errors.ts'
import { cloneJson } from '../resource/json.ts'
import type { DraftOf } from '../resource/kind.ts'
import { formatLabels } from '../resource/selector.ts'
import { childName } from '../resource/names.ts'
import { sizeHeap } from './heap.ts'
import {
  defaultNamespace,
  type InstallObject,
  type InstallOptions,
  managerName,
  manifest,
  podLabels,
} from './manifest.ts'

export type ManagerDeployment = DraftOf<typeof Deployment>
type PodSpec = NonNullable<NonNullable<ManagerDeployment['spec']>['template']['spec']>
export type ManagerContainer = PodSpec['containers'][number]

const CONTAINER = 'manager'

function container(
  operator: OperatorDeclaration,
  { image, watchNamespaces = [], namespaceSelector }: InstallOptions,
): ManagerContainer {
  // Conversions reach only ready pods, so readiness cannot wait for the caches that take conversions to fill.
  const readiness = operator.webhooks.some(isConversion) ? '/readyz/conversion' : '/readyz'
  return {
    name: CONTAINER,
    image: image ?? `${operator.name}:dev`,
    args: [
      '--leader-elect',
      ...watchNamespaces.map((namespace) => `--namespace=${namespace}`),
      ...(namespaceSelector ? [`--namespace-selector=${formatLabels(namespaceSelector)}`] : []),
    ],
    ports: [
      { name: 'metrics', containerPort: 8080 },
      { name: 'health', containerPort: 8081 },
      ...(operator.webhooks.length > 0 ? [{ name: 'webhook-server', containerPort: WEBHOOK_PORT }] : []),
    ],
    livenessProbe: {
      httpGet: { path: '/healthz', port: 8081 },
      initialDelaySeconds: 15,
      periodSeconds: 20,
      timeoutSeconds: 5,
    },
    readinessProbe: { httpGet: { path: readiness, port: 8081 }, periodSeconds: 5, timeoutSeconds: 5 },
    // The pod has to leave the webhooks' Service before it stops listening.
    lifecycle: operator.webhooks.length > 0 ? { preStop: { sleep: { seconds: 5 } } } : undefined,
    // No CPU limit: a throttled leader can miss its Lease renewal.
    resources: { requests: { cpu: '50m', memory: '128Mi' }, limits: { memory: '256Mi' } },
    securityContext: { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: ['ALL'] } },
  }
}

export function managerContainer(deployment: ManagerDeployment): ManagerContainer {
  const found = deployment.spec?.template.spec?.containers.find(({ name }) => name === CONTAINER)
  if (found) return found
  throw new ConfigError(`The operator's deployment() must keep the container named "${CONTAINER}".`)
}

/** The Deployment of the plain install. */
export function deploymentOf(operator: OperatorDeclaration, options: InstallOptions): ManagerDeployment {
  const deployment = authoredDeployment(operator, options)
  sizeHeap(managerContainer(deployment))
  return deployment
}

/** The Deployment as the author's own changes leave it. */
export function authoredDeployment(operator: OperatorDeclaration, options: InstallOptions): ManagerDeployment {
  const { name } = operator
  const draft = manifest(
    Deployment,
    { name: managerName(name), namespace: options.namespace ?? defaultNamespace(name), labels: podLabels(name) },
    {
      spec: {
        replicas: 1,
        // A selector is immutable, and this one is kubebuilder's since 4.4, so that we can replace a Go operator in place.
        selector: { matchLabels: podLabels(name) },
        template: {
          metadata: { labels: podLabels(name), annotations: { 'kubectl.kubernetes.io/default-container': CONTAINER } },
          spec: {
            serviceAccountName: managerName(name),
            // The image names the user, so that OpenShift can assign its own.
            securityContext: { runAsNonRoot: true, seccompProfile: { type: 'RuntimeDefault' } },
            terminationGracePeriodSeconds: 30,
            containers: [container(operator, options)],
          },
        },
      },
    },
  )
  // The author's hook sees the type of a stored object, though the server has not filled in its metadata.
  const deployment = draft as ManagerDeployment
  try {
    operator.deployment?.(deployment)
  } catch (error) {
    throw new ConfigError(`The operator's deployment() failed: ${messageOf(error)}`, { cause: error })
  }
  return cloneJson(deployment)
}

export function servesSecureMetrics(deployment: ManagerDeployment): boolean {
  return (managerContainer(deployment).args ?? []).some((arg) => /^--metrics-secure(=true)?$/.test(arg))
}

export function metricsService(operator: string, namespace: string): InstallObject {
  return manifest(
    Service,
    { name: childName(operator, 'controller-manager-metrics-service'), namespace, labels: podLabels(operator) },
    { spec: { selector: podLabels(operator), ports: [{ name: 'metrics', port: 8080, targetPort: 'metrics' }] } },
  )
}
