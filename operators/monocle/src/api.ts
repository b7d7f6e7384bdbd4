import type { BodyOf, ObjectOf } from 'setpoint'
import type { Deployment, Secret, Service } from 'setpoint/kinds'
import type { Spec } from './monocle.ts'
import { APP, elasticUrlOf, labelsOf } from './names.ts'
import { environment, monoclePod, type PodSettings, serving } from './pod.ts'
import type { Handover } from './takeover.ts'

/** The API migrates the index before it listens. */
const MIGRATION_SECONDS = 3600

export interface ApiSettings extends PodSettings {
  readonly url: string
  readonly secret: ObjectOf<typeof Secret>
}

export function apiDeployment(
  name: string,
  spec: Spec,
  { url, secret, ...settings }: ApiSettings,
  moreLabels: Readonly<Record<string, string>> = {},
): BodyOf<typeof Deployment> {
  const labels = { ...labelsOf(name, 'api'), ...moreLabels }
  const container = {
    name: 'api',
    command: ['monocle', 'api'],
    env: environment({ MONOCLE_ELASTIC_URL: elasticUrlOf(name, spec), MONOCLE_PUBLIC_URL: url }),
    ...serving('/health', 8080, MIGRATION_SECONDS),
  }
  const requests = { cpu: '100m', memory: '256Mi' }
  const template = monoclePod(
    name,
    spec,
    { ...settings, tier: 'api', placement: spec.api, container, requests },
    secret,
  )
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

/** While the Go operator's API must go on serving, the selector matches its pods too. */
export function apiService(name: string, handover: Handover): BodyOf<typeof Service> {
  const labels = labelsOf(name, 'api')
  return {
    metadata: { labels },
    spec: {
      selector: handover.waiting ? { ...APP, tier: 'api' } : labels,
      ports: [{ name: `${name}-api-port`, port: 8080, targetPort: 8080 }],
    },
  }
}
