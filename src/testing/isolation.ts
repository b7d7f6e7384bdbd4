/**
 * Keeps tests on one cluster apart. Namespaces do that for most objects. What is cluster-scoped gets a name of the
 * test's own, or the test's label, and the operator and its webhooks see only objects with that label.
 */
import type { Client } from '../client/api.ts'
import type { LoopDeclaration } from '../controller/api/declaration.ts'
import { installObjects } from '../manifests/install.ts'
import type { InstallObject, InstallOptions } from '../manifests/manifest.ts'
import type { OperatorDeclaration } from '../operator/declaration.ts'
import { defineOperator, type Operator } from '../operator/define-operator.ts'
import { resourceName } from '../resource/kind.ts'
import type { KubeObject, MetadataInput } from '../resource/object.ts'
import { type LabelRequirement, type Labels, type LabelSelector, requirementsOf } from '../resource/selector.ts'
import { isAdmission } from '../webhook/admission/admission.ts'
import type { TestScope } from './settle/pending-work.ts'

/** Its value is the name of the test's namespace. */
export const TEST_LABEL = 'test.setpoint.dev/namespace'

function narrowed(labels: Labels | undefined, test: string): { matchExpressions: LabelRequirement[] } {
  return { matchExpressions: [...requirementsOf(labels), ...requirementsOf({ [TEST_LABEL]: test })] }
}

/** The operator, with its controllers, watchers and webhooks of cluster-scoped kinds limited to one test's objects. */
export function limitedTo(test: string, operator: Operator): Operator {
  const { controllers, watchers, webhooks } = operator
  if ([...controllers, ...watchers, ...webhooks].every(({ kind }) => kind.scope === 'Namespaced')) return operator
  const limit = <Part extends Pick<LoopDeclaration, 'kind' | 'labels'>>(part: Part): Part =>
    part.kind.scope === 'Cluster' ? { ...part, labels: narrowed(part.labels, test) } : part
  const limited = defineOperator({
    ...operator,
    controllers: controllers.map(limit),
    watchers: watchers.map(limit),
    webhooks: webhooks.map((each) => (isAdmission(each) ? limit(each) : each)),
  })
  const copyOf = (loop: LoopDeclaration): LoopDeclaration =>
    [...limited.controllers, ...limited.watchers].find(({ name }) => name === loop.name) ?? loop
  return {
    ...limited,
    async start(options) {
      const running = await limited.start(options)
      const { trigger } = running
      running.trigger = (loop, key) => trigger(copyOf(loop), key)
      return running
    },
  }
}

/** A client that labels the cluster-scoped objects that the operator should see, and adds all that it makes to `made`. */
export function claiming(test: string, operator: OperatorDeclaration, client: Client, made: KubeObject[]): Client {
  const handled = [...operator.controllers, ...operator.watchers, ...operator.webhooks].map(({ kind }) =>
    resourceName(kind),
  )
  return client.intercept({
    async call(call, next) {
      const { verb, kind, name, subresource, dryRun } = call
      if (kind.scope !== 'Cluster' || subresource || (verb !== 'create' && verb !== 'apply')) return next(call)
      const existed = verb === 'apply' && name && (await client.find(kind, { name }, { metadataOnly: true }))
      const { metadata } = call.body as { metadata?: MetadataInput }
      const body = { ...call.body, metadata: { ...metadata, labels: { ...metadata?.labels, [TEST_LABEL]: test } } }
      const object = await next(handled.includes(resourceName(kind)) ? { ...call, body } : call)
      if (!existed && !dryRun) made.push(object)
      return object
    },
  })
}

/** Adds the namespaces that the test has made by now, in which an operator that watches all may be at work. */
export function withNamespacesAmong(made: readonly KubeObject[], scope: TestScope): TestScope {
  return {
    ...scope,
    get namespaces(): string[] {
      const own = made.filter(({ apiVersion, kind }) => apiVersion === 'v1' && kind === 'Namespace')
      return [...new Set([...scope.namespaces, ...own.map(({ metadata }) => metadata.name)])]
    },
  }
}

interface InstalledWebhook {
  readonly rules: readonly { scope: string; resources: readonly string[] }[]
  readonly objectSelector?: LabelSelector
  readonly failurePolicy?: string
}

function isolatedWebhook(webhook: InstalledWebhook, test: string): InstalledWebhook {
  const rule = webhook.rules.find(({ scope }) => scope === 'Cluster')
  if (!rule) return webhook
  // A Scale has no labels, so the operator has to pick out the test's own, and others must not depend on its running.
  if (rule.resources.some((each) => each.endsWith('/scale'))) return { ...webhook, failurePolicy: 'Ignore' }
  return { ...webhook, objectSelector: narrowed(webhook.objectSelector, test) }
}

interface Installed extends InstallObject {
  readonly roleRef?: { readonly kind: string; readonly name: string }
  readonly webhooks?: readonly InstalledWebhook[]
}

/** What `setpoint generate` would install, for a process that runs here: no Deployment, and no Service. */
export function isolatedInstall(
  test: string,
  operator: OperatorDeclaration,
  options: InstallOptions & { readonly instance: string },
  everywhere: boolean,
  renamedKinds: RegExp = /^ClusterRole/,
): InstallObject[] {
  const generated = (some: InstallOptions): Installed[] =>
    installObjects(operator, some).filter(({ kind }) => !['Namespace', 'Deployment', 'Service'].includes(kind))
  const own = (name: string): string => `${name}-${options.instance}`
  const rest = generated(everywhere ? { ...options, watchNamespaces: undefined } : options)
    .filter(({ webhooks }) => !webhooks)
    .map((object) => {
      const { kind, metadata, roleRef } = object
      if (!renamedKinds.test(kind)) return object
      const renamed = { ...metadata, name: own(metadata.name) }
      return { ...object, metadata: renamed, roleRef: roleRef && { ...roleRef, name: own(roleRef.name) } }
    })
  const configurations = generated(options)
    .filter(({ webhooks }) => webhooks)
    .map((configuration) => ({
      ...configuration,
      webhooks: configuration.webhooks?.map((webhook) => isolatedWebhook(webhook, test)),
    }))
  return [...rest, ...configurations]
}
