/** An OLM bundle in the format registry+v1. Equal declarations give equal bytes. */
import { gzipSync } from 'node:zlib'
import type { ManifestObject } from '../../documents/read.ts'
import { toYaml } from '../../documents/write.ts'
import type { OperatorDeclaration } from '../../operator/declaration.ts'
import { ConfigError } from '../../resource/errors.ts'
import { omit } from '../../resource/json.ts'
import { isDnsSubdomain, isLabelValue } from '../../resource/names.ts'
import type { Crd } from '../../schema/crd.ts'
import { crdsOf } from '../crds.ts'
import { managerContainer, type ManagerDeployment, metricsService, servesSecureMetrics } from '../deployment.ts'
import { labelled } from '../install.ts'
import { defaultNamespace } from '../manifest.ts'
import { GENERATED } from '../render.ts'
import type { BundleAbout } from './about.ts'
import { bundleAccess, installModes } from './access.ts'
import { bundleDeployment } from './deployment.ts'
import { webhookDefinitions } from './webhooks.ts'

export interface RenderedBundle {
  /** By their paths inside the bundle. */
  readonly files: ReadonlyMap<string, string>
  /** Those of metadata/annotations.yaml, which its image repeats as labels. */
  readonly annotations: Readonly<Record<string, string>>
  readonly warnings: readonly string[]
}

/** The first release with a `preStop` sleep, which the Deployment uses. */
const MIN_KUBE_VERSION = '1.30.0'
/** OLM unpacks a bundle into one ConfigMap, each file gzipped and in base64. */
const MAX_BYTES = 2 ** 20
/** Kubernetes allows an object 256 KiB of annotations, and OLM adds its own to the examples. */
const MAX_EXAMPLE_BYTES = 240 * 1024
/** The labels and annotations that kubectl, Helm, Argo CD, Flux and the operator put on a stored object. */
const STAMPED =
  /^(kubectl\.kubernetes\.io\/|meta\.helm\.sh\/|argocd\.argoproj\.io\/(tracking-id|instance)$|[^/]+\.toolkit\.fluxcd\.io\/name(space)?$|([^/]+\.)?setpoint\.dev\/)/

function csvName(operator: string, version: string): string {
  const name = `${operator}.v${version}`
  if (isDnsSubdomain(name) && isLabelValue(name)) return name
  throw new ConfigError(
    `Cannot name an OLM bundle ${JSON.stringify(name)}: it takes up to 63 lower-case letters, digits, dots and dashes. ` +
      'Change the version in package.json.',
  )
}

/**
 * A conversion is kept, although OLM fills in its address and authority. OLM replaces the whole CRD in an upgrade, and
 * without one the API server would meanwhile hand out objects that only had their apiVersion changed.
 */
function bundleCrds(operator: OperatorDeclaration, deploymentName: string): Crd[] {
  const crds = crdsOf(operator)
  for (const { spec } of crds) {
    const service = spec.conversion?.webhook?.clientConfig?.service
    if (service) service.name = `${deploymentName}-service`
  }
  return crds
}

function ownedApis(crds: readonly Crd[]): { apiVersion: string; kind: string; owned: object }[] {
  return crds.flatMap(({ metadata: { name }, spec: { group, names, versions } }) =>
    versions
      .filter(({ served }) => served)
      .map(({ name: version, schema }) => ({
        apiVersion: `${group}/${version}`,
        kind: names.kind,
        owned: {
          name,
          version,
          kind: names.kind,
          displayName: names.kind.replace(/(?<=[a-z\d])(?=[A-Z])/g, ' '),
          description: schema.openAPIV3Schema.description,
        },
      })),
  )
}

/** A sample may come from `kubectl get`. What tools stamped on it names its cluster, and repeats values since edited out. */
function exampleOf({ apiVersion, kind, metadata = {}, ...body }: ManifestObject): ManifestObject {
  const [labels, annotations] = [metadata.labels, metadata.annotations]
    .map((map) => omit(map, (key) => STAMPED.test(key)))
    .map((map) => (Object.keys(map).length > 0 ? map : undefined))
  return { apiVersion, kind, metadata: { name: metadata.name, labels, annotations }, ...body }
}

function examplesText(examples: readonly ManifestObject[]): string {
  const text = JSON.stringify(examples, null, 2)
  const bytes = Buffer.byteLength(text)
  if (bytes <= MAX_EXAMPLE_BYTES) return text
  throw new ConfigError(
    `Cannot make an OLM bundle with ${Math.ceil(bytes / 1024)} KiB of samples: they go in an annotation, which has ` +
      `room for ${MAX_EXAMPLE_BYTES / 1024} KiB. Use fewer or smaller samples.`,
  )
}

function relatedImages({ spec }: ManagerDeployment, more: BundleAbout['relatedImages'] = {}): object[] {
  const { containers = [], initContainers = [] } = spec?.template.spec ?? {}
  const own = [...containers, ...initContainers].map(({ name, image }) => [name, image])
  return Object.entries({ ...more, ...Object.fromEntries(own) }).map(([name, image]) => ({ name, image }))
}

function bundleAnnotations(operator: string, { channels = ['stable'] }: BundleAbout): Record<string, string> {
  const values = {
    'mediatype.v1': 'registry+v1',
    'manifests.v1': 'manifests/',
    'metadata.v1': 'metadata/',
    'package.v1': operator,
    'channels.v1': channels.join(','),
    'channel.default.v1': channels[0] ?? '',
  }
  return Object.fromEntries(
    Object.entries(values).map(([key, value]) => [`operators.operatorframework.io.bundle.${key}`, value]),
  )
}

function checkSize(files: ReadonlyMap<string, string>): void {
  const bytes = [...files.values()].reduce((sum, text) => sum + gzipSync(text).toString('base64').length, 0)
  if (bytes > MAX_BYTES)
    throw new ConfigError(
      `Cannot make an OLM bundle of ${Math.ceil(bytes / 1024)} KiB, compressed: OLM takes up to 1024 KiB. ` +
        'Use a smaller icon, or smaller schemas.',
    )
}

export async function renderBundle(operator: OperatorDeclaration, about: BundleAbout): Promise<RenderedBundle> {
  const { name } = operator
  const { version, summary, replaces, architectures = ['amd64', 'arm64'] } = about
  const deployment = bundleDeployment(operator, about.image)
  const { name: deploymentName, labels } = deployment.metadata
  const crds = bundleCrds(operator, deploymentName)
  const apis = ownedApis(crds)
  const isOf = (api: Pick<ManifestObject, 'apiVersion' | 'kind'>, sample: ManifestObject): boolean =>
    api.apiVersion === sample.apiVersion && api.kind === sample.kind
  // A catalog is public, so the Secrets and other objects that go with a sample stay out.
  const examples = (about.samples ?? []).filter((sample) => apis.some((api) => isOf(api, sample))).map(exampleOf)
  const { objects, ...permissions } = bundleAccess(operator, {
    serviceAccountName: deployment.spec?.template.spec?.serviceAccountName ?? 'default',
    secureMetrics: servesSecureMetrics(deployment),
    clusterWideAccess: about.clusterWideAccess,
  })
  const webhooks = webhookDefinitions(operator, deploymentName)
  const displayName = about.displayName ?? name

  const csv = {
    apiVersion: 'operators.coreos.com/v1alpha1',
    kind: 'ClusterServiceVersion',
    metadata: {
      name: csvName(name, version),
      labels: {
        'operatorframework.io/os.linux': 'supported',
        ...Object.fromEntries(architectures.map((each) => [`operatorframework.io/arch.${each}`, 'supported'])),
      },
      annotations: {
        'alm-examples': examplesText(examples),
        capabilities: about.capabilities ?? 'Basic Install',
        categories: about.categories?.join(','),
        containerImage: managerContainer(deployment).image,
        description: summary,
        'olm.skipRange': about.skipRange,
      },
    },
    spec: {
      displayName,
      description: about.description || summary,
      version,
      replaces: replaces && csvName(name, replaces),
      minKubeVersion: about.minKubeVersion ?? MIN_KUBE_VERSION,
      provider: { name: about.provider ?? displayName },
      maintainers: about.maintainers,
      links: about.links,
      keywords: about.keywords,
      icon: about.icon && [about.icon],
      installModes: installModes(operator),
      customresourcedefinitions: { owned: apis.map(({ owned }) => owned) },
      install: {
        strategy: 'deployment',
        spec: { ...permissions, deployments: [{ name: deploymentName, label: labels, spec: deployment.spec }] },
      },
      webhookdefinitions: webhooks.length > 0 ? webhooks : undefined,
      relatedImages: relatedImages(deployment, about.relatedImages),
    },
  }
  const others = [metricsService(name, defaultNamespace(name)), ...objects].map((object) =>
    labelled(name, { ...object, metadata: { ...object.metadata, namespace: undefined } }),
  )
  const annotations = bundleAnnotations(name, about)
  // OLM reads one object from each file.
  const documents: (readonly [string, object])[] = [
    [`manifests/${name}.clusterserviceversion.yaml`, csv],
    ...[...crds, ...others].map(
      (each) => [`manifests/${each.metadata.name}.${each.kind.toLowerCase()}.yaml`, each] as const,
    ),
    ['metadata/annotations.yaml', { annotations }],
  ]
  const files = new Map<string, string>()
  for (const [path, document] of documents) files.set(path, GENERATED + (await toYaml([document])))
  checkSize(files)
  const unsampled = apis.filter((api) => !examples.some((sample) => isOf(api, sample)))
  return {
    files,
    annotations,
    warnings: unsampled.map(
      ({ apiVersion, kind }) =>
        `The OLM bundle has no sample of ${kind} ${apiVersion}. Add one to samples/, or to "setpoint.olmBundle.samples".`,
    ),
  }
}
