/** What a chart lets its users set. The defaults come from the Deployment as its author left it. */
import { toYaml } from '../documents/write.ts'
import type { OperatorDeclaration } from '../operator/declaration.ts'
import { ConfigError } from '../resource/errors.ts'
import { withSettings } from './chart-settings.ts'
import { managerContainer, type ManagerDeployment, servesSecureMetrics } from './deployment.ts'
import { templatedHeap } from './heap.ts'
import { parseImage } from './manifest.ts'
import type { Template } from './template.ts'

const IMAGE =
  'print $.Values.image.repository ' +
  '(ternary (print ":" $.Values.image.tag) "" (ne (toString $.Values.image.tag) "")) ' +
  '(ternary (print "@" $.Values.image.digest) "" (ne (toString $.Values.image.digest) ""))'

export async function valuesFile(
  deployment: ManagerDeployment,
  watchNamespaces: readonly string[],
  namespaceSelector: object,
): Promise<string> {
  const { image = '', imagePullPolicy = '', resources = {} } = managerContainer(deployment)
  const {
    imagePullSecrets = [],
    nodeSelector = {},
    tolerations = [],
    affinity = {},
  } = deployment.spec?.template.spec ?? {}
  const parsed = parseImage(image)
  if (!parsed) throw new ConfigError(`Cannot write a chart: ${JSON.stringify(image)} is not an image reference.`)
  const { repository, tag = '', digest = '' } = parsed
  const sections: [string, object][] = [
    [
      'A digest wins over the tag.',
      { image: { repository, tag, digest, pullPolicy: imagePullPolicy }, imagePullSecrets },
    ],
    [
      'One replica leads and the others stand by, unless extraArgs has --shards=N.',
      { replicas: deployment.spec?.replicas ?? 1 },
    ],
    ["Memory grows with the number of watched objects. Node's heap gets 75% of the limit.", { resources }],
    ['Empty watches every namespace. With names, the operator gets Roles in only those.', { watchNamespaces }],
    [
      'In place of watchNamespaces: the labels of the namespaces to work in, as they come and go.',
      { namespaceSelector },
    ],
    ['More flags and environment variables for the operator.', { extraArgs: [], extraEnv: [] }],
    [
      'Serve metrics over TLS, to callers who hold the metrics-reader role.',
      { metrics: { secure: servesSecureMetrics(deployment) } },
    ],
    ['Needs the CRDs of the Prometheus Operator.', { serviceMonitor: { enabled: false, interval: '30s', labels: {} } }],
    ['The CRDs are upgraded with the release, and stay when it is uninstalled.', { crds: { install: true } }],
    ['Where its pods run.', { nodeSelector, tolerations, affinity }],
  ]
  const texts = await Promise.all(
    sections.map(async ([comment, values]) => `\n# ${comment}\n${await toYaml([values])}`),
  )
  return texts.join('')
}

/** The Deployment with a placeholder wherever a value applies. */
export function templatedDeployment(
  operator: OperatorDeclaration,
  deployment: ManagerDeployment,
  template: Template,
): object {
  const value = (name: string): string => template.value(`$.Values.${name}`)
  const each = (name: string, item: string): string[] => [
    `{{- range $.Values.${name} }}`,
    `- {{ ${item} | toJson }}`,
    '{{- end }}',
  ]
  // An empty field is left out. Helm applies server-side, where it would conflict with the default that another manager owns.
  const ifSet = (field: string, name: string = field): object => ({
    [field]: undefined,
    ...template.entries(`{{- with $.Values.${name} }}`, `${field}: {{ toJson . }}`, '{{- end }}'),
  })
  const manager = managerContainer(deployment)
  const pod = deployment.spec?.template.spec
  const image = template.value(IMAGE)
  const { args, env } = withSettings(operator, manager, template)
  const templated = {
    ...manager,
    args: [
      ...args.filter((arg) => !/^--metrics-secure(=|$)/.test(arg)),
      template.items(
        ...each('watchNamespaces', 'print "--namespace=" .'),
        '{{- range $key, $value := $.Values.namespaceSelector }}',
        '- {{ print "--namespace-selector=" $key "=" (toString $value) | toJson }}',
        '{{- end }}',
        '{{- if $.Values.metrics.secure }}',
        '- --metrics-secure',
        '{{- end }}',
        ...each('extraArgs', 'toString .'),
      ),
    ],
    env: [...env, ...templatedHeap(manager, template), template.items(...each('extraEnv', '.'))],
    ...ifSet('imagePullPolicy', 'image.pullPolicy'),
    resources: value('resources'),
  }
  const withImage = <T extends { image?: string }>(container: T): T =>
    container.image === manager.image ? { ...container, image } : container
  const podValues = ['imagePullSecrets', 'nodeSelector', 'tolerations', 'affinity'].flatMap((name) =>
    Object.entries(ifSet(name)),
  )
  return {
    ...deployment,
    spec: {
      ...deployment.spec,
      replicas: value('replicas'),
      template: {
        ...deployment.spec?.template,
        spec: {
          ...pod,
          containers: pod?.containers.map((container) => withImage(container === manager ? templated : container)),
          initContainers: pod?.initContainers?.map(withImage),
          ...Object.fromEntries(podValues),
        },
      },
    },
  }
}
