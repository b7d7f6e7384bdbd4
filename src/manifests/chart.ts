/** A Helm chart made from the same objects as the plain install, so that the two cannot differ. */
import { toYaml } from '../documents/write.ts'
import type { OperatorDeclaration } from '../operator/declaration.ts'
import { ConfigError } from '../resource/errors.ts'
import { settingsSchema, settingsValues } from './chart-settings.ts'
import { templatedDeployment, valuesFile } from './chart-values.ts'
import { crdsOf } from './crds.ts'
import { authoredDeployment, metricsService } from './deployment.ts'
import { labelled, serviceAccount, webhookObjects } from './install.ts'
import { kept } from './kept.ts'
import type { InstallObject, InstallOptions } from './manifest.ts'
import {
  clusterScopedRoles,
  clusterWideRoles,
  leaseRoles,
  metricsRoles,
  namedRoles,
  namespaceRoles,
  selectorRoles,
} from './roles.ts'
import { scraperObjects, serviceMonitor } from './service-monitor.ts'
import { Template, when } from './template.ts'

/** What a chart says about itself. */
export interface ChartAbout {
  readonly version?: string
  readonly description?: string
}

const SCOPED = '$.Values.watchNamespaces'
const SELECTING = '$.Values.namespaceSelector'
const SECURE = '$.Values.metrics.secure'

function chartFile(name: string, { version = '0.1.0', description }: ChartAbout): object {
  if (!/^\d+\.\d+\.\d+([-+][\w.+-]+)?$/.test(version))
    throw new ConfigError(`Cannot write a chart: "version" in package.json must look like 1.2.3. It is ${version}.`)
  return { apiVersion: 'v2', name, description: description ?? `The ${name} operator`, version, appVersion: version }
}

/** The chart's files, by their paths inside it. */
export async function chartFiles(
  operator: OperatorDeclaration,
  { watchNamespaces = [], namespaceSelector = {}, ...options }: InstallOptions,
  about: ChartAbout,
): Promise<Map<string, string>> {
  const { name } = operator
  const template = new Template()
  const namespace = template.value('$.Release.Namespace')
  const account = { operator, namespace }
  const render = (objects: readonly InstallObject[]): Promise<string> =>
    template.render(objects.map((object) => labelled(name, object)))
  const monitor = (secure: boolean): Promise<string> =>
    template.render([serviceMonitor(name, namespace, secure, template)])
  const eachWatched = `{{- range ${SCOPED} }}`
  const watchedList = template.items(eachWatched, '- {{ toString . | toJson }}', '{{- end }}')
  // Helm reads `--set team=true` as a boolean, and a label's value is text.
  const selector = template.entries(
    `{{- range $key, $value := ${SELECTING} }}`,
    '{{ $key | toJson }}: {{ toString $value | toJson }}',
    '{{- end }}',
  )
  const roles = await render(namespaceRoles(account, template.value('toString .')))
  const filterRoles = await Promise.all(
    namedRoles(account, 'filter').map(async ([within, objects]) =>
      when(`or (not ${SCOPED}) (has "${within}" (toStrings ${SCOPED}))`, await render(objects)),
    ),
  )
  const accessRoles = await render(namedRoles(account, 'access').flatMap(([, objects]) => objects))
  const crds = crdsOf(operator, { namespace }).map((crd) => kept(crd, { 'helm.sh/resource-policy': 'keep' }))

  const files = {
    'Chart.yaml': await toYaml([chartFile(name, about)]),
    'values.yaml':
      (await valuesFile(authoredDeployment(operator, options), watchNamespaces, namespaceSelector)) +
      settingsValues(operator),
    'values.schema.json': settingsSchema(operator),
    'templates/crds.yaml': when('$.Values.crds.install', await render(crds)),
    'templates/rbac.yaml':
      (await render([serviceAccount(account), ...leaseRoles(account)])) +
      when(
        SCOPED,
        `${eachWatched}\n${roles}{{- end }}\n${await render(clusterScopedRoles(account))}`,
        await render(clusterWideRoles(account)),
      ) +
      when(
        SELECTING,
        `{{- if ${SCOPED} }}{{ fail "Set watchNamespaces or namespaceSelector, not both." }}{{- end }}\n${await render(selectorRoles(account))}`,
      ) +
      filterRoles.join('') +
      accessRoles,
    'templates/deployment.yaml': await template.render([
      templatedDeployment(operator, authoredDeployment(operator, { ...options, namespace }), template),
    ]),
    'templates/metrics.yaml':
      (await render([metricsService(name, namespace)])) +
      when(SECURE, await render(metricsRoles(account))) +
      when(
        '$.Values.serviceMonitor.enabled',
        when(SECURE, (await render(scraperObjects(name, namespace))) + (await monitor(true)), await monitor(false)),
      ),
    'templates/webhooks.yaml': when(
      SCOPED,
      await render(webhookObjects(account, { watchNamespaces: [watchedList] })),
      when(
        SELECTING,
        await render(webhookObjects(account, { namespaceSelector: selector })),
        await render(webhookObjects(account, {})),
      ),
    ),
  }
  return new Map(Object.entries(files).filter(([, text]) => text))
}
