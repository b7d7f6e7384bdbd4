/** What all of an instance's pods share. They meet the `restricted` Pod Security level. */
import { digest, type ObjectOf } from 'setpoint'
import type { Container, EnvVar, PodTemplateSpec, Secret } from 'setpoint/kinds'
import type { Spec } from './monocle.ts'
import { labelsOf, namesOf, type Tier } from './names.ts'

/** What a reconcile decides about a workload's pods, which the spec alone does not say. */
export interface PodSettings {
  readonly image: string
  readonly openShift: boolean
}

export interface PodInput extends PodSettings {
  readonly tier: Tier
  readonly placement: Spec['crawler']
  readonly container: Omit<Container, 'image'>
  /** Used unless the spec gives resources. */
  readonly requests: Readonly<Record<'cpu' | 'memory', string>>
}

/** Kubernetes would expand `$(NAME)` in a variable or an argument, even to a value from the Secret. */
export function literal(text: string): string {
  return text.replaceAll('$', () => '$$')
}

export function environment(variables: Readonly<Record<string, string>>): EnvVar[] {
  return Object.entries(variables).map(([name, value]) => ({ name, value: literal(value) }))
}

/** The port and the three probes of a server that may take `startupSeconds` to listen. */
export function serving(path: string, port: number, startupSeconds: number): Partial<Container> {
  const httpGet = { path, port }
  return {
    ports: [{ name: 'http', containerPort: port }],
    startupProbe: { httpGet, periodSeconds: 5, timeoutSeconds: 5, failureThreshold: startupSeconds / 5 },
    readinessProbe: { httpGet, periodSeconds: 10, timeoutSeconds: 5 },
    livenessProbe: { httpGet, periodSeconds: 30, timeoutSeconds: 30, failureThreshold: 6 },
  }
}

export function pod(name: string, spec: Spec, input: PodInput): Required<PodTemplateSpec> {
  const { image, openShift, tier, placement = {}, container, requests } = input
  const { resources = { requests }, nodeSelector, tolerations, affinity } = placement
  // The images start as root. OpenShift assigns a user of its own, and refuses any other.
  const user = openShift ? {} : ({ runAsUser: 1000, fsGroup: 1000, fsGroupChangePolicy: 'OnRootMismatch' } as const)
  return {
    metadata: { labels: labelsOf(name, tier) },
    spec: {
      automountServiceAccountToken: false,
      // An instance named `monocle` would otherwise set MONOCLE_API_PORT and the like.
      enableServiceLinks: false,
      imagePullSecrets: spec.imagePullSecrets,
      nodeSelector,
      tolerations,
      affinity,
      topologySpreadConstraints: placement.topologySpreadConstraints,
      priorityClassName: placement.priorityClassName,
      securityContext: { runAsNonRoot: true, seccompProfile: { type: 'RuntimeDefault' }, ...user },
      containers: [
        {
          ...container,
          image,
          resources,
          securityContext: { allowPrivilegeEscalation: false, capabilities: { drop: ['ALL'] } },
        },
      ],
    },
  }
}

/** A pod of Monocle's own image, with the config and the Secret. Given `secret`, it rolls when that changes. */
export function monoclePod(
  name: string,
  spec: Spec,
  input: PodInput,
  secret?: ObjectOf<typeof Secret>,
): Required<PodTemplateSpec> {
  const { api } = namesOf(name)
  const container = {
    ...input.container,
    envFrom: [{ secretRef: { name: api } }],
    // Without a subPath the file follows the ConfigMap, and Monocle reloads it.
    volumeMounts: [{ name: 'config', mountPath: '/etc/monocle', readOnly: true }],
  }
  const template = pod(name, spec, { ...input, container })
  return {
    metadata: { ...template.metadata, annotations: secret && { 'monocle.change-metrics.io/secret': digest(secret) } },
    spec: { ...template.spec, volumes: [{ name: 'config', configMap: { name: api } }] },
  }
}
