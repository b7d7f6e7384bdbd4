import { createHash, randomBytes } from 'node:crypto'
import { type BodyOf, digest, type ObjectOf } from 'setpoint'
import type { Deployment, EnvVar, PodDisruptionBudget, Secret, Service } from 'setpoint/kinds'
import type { Config } from './config-schema.ts'
import type { Decisions } from './decide.ts'
import type { Spec } from './monocle.ts'
import { APP, elasticUrlOf, labelsOf } from './names.ts'
import { environment, monoclePod, type PodSettings, serving } from './pod.ts'
import type { Handover } from './takeover.ts'

/** The API migrates the index before it listens. */
const MIGRATION_SECONDS = 3600

/** Signs the tokens of those who have logged in. Without 64 bytes in it, each process makes up a key of its own. */
const JWK = 'MONOCLE_JWK_GEN_KEY'

export interface ApiSettings extends PodSettings, Pick<Decisions, 'config' | 'claim'> {
  readonly url: string
  readonly secret: ObjectOf<typeof Secret> | undefined
  readonly login: ObjectOf<typeof Secret>
}

export function loginSecret(name: string): BodyOf<typeof Secret> {
  return { metadata: { labels: labelsOf(name, 'api') }, stringData: { [JWK]: randomBytes(48).toString('base64url') } }
}

/** A usable key in the administrator's own Secret wins, so that the tokens that it signed stay valid. */
function signingKey({ secret, login }: Pick<ApiSettings, 'secret' | 'login'>): EnvVar[] {
  if (Buffer.byteLength(secret?.data?.[JWK] ?? '', 'base64') >= 64) return []
  return [{ name: JWK, valueFrom: { secretKeyRef: { name: login.metadata.name, key: JWK } } }]
}

/** Monocle reads `auth`, and makes each workspace's index, only at start. A replaced claim needs those indexes too. */
function readAtStart(config: Config | undefined, replacements = 0): string {
  const workspaces = config?.workspaces.map(({ name }) => name).sort()
  const text = JSON.stringify([config?.auth ?? null, workspaces, replacements])
  return createHash('sha256').update(text).digest('hex').slice(0, 32)
}

export function apiDeployment(
  name: string,
  spec: Spec,
  { url, secret, login, config, claim, ...settings }: ApiSettings,
  moreLabels: Readonly<Record<string, string>> = {},
): BodyOf<typeof Deployment> {
  const labels = { ...labelsOf(name, 'api'), ...moreLabels }
  const container = {
    name: 'api',
    command: ['monocle', 'api'],
    env: [
      ...environment({ MONOCLE_ELASTIC_URL: elasticUrlOf(name, spec), MONOCLE_PUBLIC_URL: url }),
      ...signingKey({ secret, login }),
    ],
    // The login page redirects if authentication is on, and answers 403 if not. So a container that restarts without
    // its OIDC secret, which no rollout can prevent, never gets traffic.
    ...serving('/health', 8080, MIGRATION_SECONDS, config.content?.auth ? '/api/2/auth/login' : '/health'),
  }
  const annotations = {
    'monocle.change-metrics.io/read-at-start': readAtStart(config.content, claim.record?.replacements),
    'monocle.change-metrics.io/login': digest(login),
  }
  const requests = { cpu: '100m', memory: '256Mi' }
  const template = monoclePod(
    name,
    spec,
    { ...settings, tier: 'api', options: spec.api, container, requests, annotations },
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

/** A login must end at the pod where it began, which alone knows its nonce. */
export function needsAffinity({ api }: Spec): boolean {
  return (api?.replicas ?? 1) > 1
}

/** While the Go operator's API must go on serving, the selector matches its pods too. */
export function apiService(name: string, spec: Spec, handover: Handover): BodyOf<typeof Service> {
  const labels = labelsOf(name, 'api')
  const isSticky = needsAffinity(spec)
  return {
    metadata: {
      labels,
      annotations: isSticky ? { 'traefik.ingress.kubernetes.io/service.sticky.cookie': 'true' } : undefined,
    },
    spec: {
      selector: handover.waiting ? { ...APP, tier: 'api' } : labels,
      sessionAffinity: isSticky ? 'ClientIP' : undefined,
      ports: [{ name: `${name}-api-port`, port: 8080, targetPort: 8080 }],
    },
  }
}

/** A drain takes one pod at a time, and is never blocked by a single replica or a broken one. */
export function apiBudget(name: string): BodyOf<typeof PodDisruptionBudget> {
  const labels = labelsOf(name, 'api')
  return {
    metadata: { labels },
    spec: { selector: { matchLabels: labels }, maxUnavailable: 1, unhealthyPodEvictionPolicy: 'AlwaysAllow' },
  }
}
