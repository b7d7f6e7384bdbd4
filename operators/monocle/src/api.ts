import type { BodyOf, ObjectOf } from 'setpoint'
import type { Deployment, Secret, Service } from 'setpoint/kinds'
import type { Instance } from './instance.ts'
import { APP, labelsOf } from './names.ts'
import { environment, monoclePod, serving } from './pod.ts'

/** The API migrates the index before it listens. */
const MIGRATION_SECONDS = 3600

export function apiDeployment(
  instance: Instance,
  secret: ObjectOf<typeof Secret>,
  moreLabels: Readonly<Record<string, string>> = {},
): BodyOf<typeof Deployment> {
  const { name, spec, images, url, elasticUrl } = instance
  const labels = { ...labelsOf(name, 'api'), ...moreLabels }
  const container = {
    name: 'api',
    image: images.api,
    command: ['monocle', 'api'],
    env: environment({ MONOCLE_ELASTIC_URL: elasticUrl, MONOCLE_PUBLIC_URL: url }),
    ...serving('/health', 8080, MIGRATION_SECONDS),
  }
  const requests = { cpu: '100m', memory: '256Mi' }
  const template = monoclePod(instance, { tier: 'api', placement: spec.api, container, requests }, secret)
  return {
    metadata: { labels },
    spec: {
      replicas: spec.api?.replicas ?? 1,
      // One new pod at a time, so that only one migrates.
      strategy: { type: 'RollingUpdate', rollingUpdate: { maxSurge: 1, maxUnavailable: 0 } },
      progressDeadlineSeconds: MIGRATION_SECONDS + 300,
      selector: { matchLabels: labels },
      template: { ...template, metadata: { ...template.metadata, labels } },
    },
  }
}

export function apiService({ name, handover }: Instance): BodyOf<typeof Service> {
  const labels = labelsOf(name, 'api')
  return {
    metadata: { labels },
    spec: {
      selector: handover.waiting ? { ...APP, tier: 'api' } : labels,
      ports: [{ name: `${name}-api-port`, port: 8080, targetPort: 8080 }],
    },
  }
}
