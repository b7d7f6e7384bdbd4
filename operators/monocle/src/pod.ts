/** What all of an instance's pods share. They meet the `restricted` Pod Security level. */
import { digest, type ObjectOf } from 'setpoint'
import type { Container, EnvVar, PodTemplateSpec, Secret, Volume } from 'setpoint/kinds'
import type { Spec } from './monocle.ts'
import { labelsOf, namesOf, secretNameOf, type Tier } from './names.ts'

/** What a reconcile decides about a workload's pods, which the spec alone does not say. */
export interface PodSettings {
  readonly image: string
  readonly openShift: boolean
}

export interface PodInput extends PodSettings {
  readonly tier: Tier
  readonly options: Spec['crawler']
  readonly container: Omit<Container, 'image'>
  /** Runs first, with the same image and resources. */
  readonly init?: Omit<Container, 'image'>
  readonly volumes?: readonly Volume[]
  readonly annotations?: Readonly<Record<string, string>>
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
export function serving(
  path: string,
  port: number,
  startupSeconds: number,
  startupPath: string = path,
): Partial<Container> {
  const httpGet = { path, port }
  return {
    ports: [{ name: 'http', containerPort: port }],
    startupProbe: {
      httpGet: { path: startupPath, port },
      periodSeconds: 5,
      timeoutSeconds: 5,
      failureThreshold: startupSeconds / 5,
    },
    readinessProbe: { httpGet, periodSeconds: 10, timeoutSeconds: 5 },
    livenessProbe: { httpGet, periodSeconds: 30, timeoutSeconds: 30, failureThreshold: 6 },
  }
}

function joined<T>(own: readonly T[] = [], extra: readonly T[] = []): T[] | undefined {
  return own.length + extra.length > 0 ? [...own, ...extra] : undefined
}

export function pod(name: string, spec: Spec, input: PodInput): Required<PodTemplateSpec> {
  const { image, openShift, tier, options = {}, container, requests } = input
  const { resources = { requests }, nodeSelector, tolerations, affinity } = options
  // The images start as root. OpenShift assigns a user of its own, and refuses any other.
  const user = openShift ? {} : ({ runAsUser: 1000, fsGroup: 1000, fsGroupChangePolicy: 'OnRootMismatch' } as const)
  const securityContext = { allowPrivilegeEscalation: false, capabilities: { drop: ['ALL'] } }
  return {
    metadata: {
      labels: labelsOf(name, tier),
      annotations: (options.podAnnotations ?? input.annotations) && { ...options.podAnnotations, ...input.annotations },
    },
    spec: {
      automountServiceAccountToken: false,
      // An instance named `monocle` would otherwise set MONOCLE_API_PORT and the like.
      enableServiceLinks: false,
      imagePullSecrets: spec.imagePullSecrets,
      nodeSelector,
      tolerations,
      affinity,
      topologySpreadConstraints: options.topologySpreadConstraints,
      priorityClassName: options.priorityClassName,
      securityContext: { runAsNonRoot: true, seccompProfile: { type: 'RuntimeDefault' }, ...user },
      volumes: joined(input.volumes, options.volumes),
      initContainers: input.init && [{ ...input.init, image, resources, securityContext }],
      containers: [
        {
          ...container,
          image,
          resources,
          env: joined(container.env, options.env),
          volumeMounts: joined(container.volumeMounts, options.volumeMounts),
          securityContext,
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
  const container = {
    ...input.container,
    envFrom: [{ secretRef: { name: secretNameOf(name, spec) } }],
    // Without a subPath the file follows the ConfigMap, and Monocle reloads it.
    volumeMounts: [{ name: 'config', mountPath: '/etc/monocle', readOnly: true }],
  }
  const volumes = [{ name: 'config', configMap: { name: namesOf(name).api } }]
  const annotations = secret && { ...input.annotations, 'monocle.change-metrics.io/secret': digest(secret) }
  return pod(name, spec, { ...input, container, volumes, annotations })
}
