/**
 * The webhook configurations. Their defaults keep a stopped operator from blocking anything but writes to its own kinds.
 * They hold no caBundle, so applying them again keeps the one that the operator wrote.
 */
import { MutatingWebhookConfiguration, ValidatingWebhookConfiguration } from '../kinds/extension.ts'
import type { Kind } from '../resource/kind.ts'
import type { Frozen, MetadataInput, ObjectKey } from '../resource/object.ts'
import { requirementsOf, type LabelRequirement } from '../resource/selector.ts'
import type { CrdConversion } from '../schema/crd.ts'
import type { Admission } from './admission/admission.ts'
import type { Versions } from './conversion/conversion.ts'
import { admissionPath, admissionsOf, configurationName, conversionPath, serviceName, webhookName } from './names.ts'
import type { Webhook } from './webhook.ts'

/** Where an operator's webhooks are installed. */
export interface WebhookInstall {
  readonly operator: string
  /** The operator's own namespace. Used as it is, so it may be a template's placeholder. */
  readonly namespace: string
  readonly webhooks: readonly Webhook[]
  /** Review only objects in these namespaces. Default: all. */
  readonly namespaces?: readonly string[]
  /** Review only objects in namespaces with these labels. Used as it is, so it may be a template's placeholder. */
  readonly namespaceSelector?: Readonly<Record<string, string>>
  /** Names the cluster-scoped configurations in place of `operator`, so that several copies can share a cluster. */
  readonly instance?: string
  /** Point at this base URL in place of the Services. */
  readonly url?: string
}

/** How the API server reaches a webhook. */
export interface ClientConfig {
  url?: string
  service?: { name: string; namespace: string; path?: string; port?: number }
  caBundle?: string
}

/** An object to install, of any kind. */
export interface InstallObject {
  readonly apiVersion: string
  readonly kind: string
  readonly metadata: ObjectKey & Frozen<Pick<MetadataInput, 'labels' | 'annotations'>>
}

/** One of an operator's two configurations. */
interface Configuration {
  readonly kind: Kind
  readonly admissions: readonly Admission[]
  readonly manifest: InstallObject
}

export const NAMESPACE_NAME = 'kubernetes.io/metadata.name'

/** Lets finalizers and owners change while the operator is down, and on objects that it would now refuse. */
const CONTENT_CHANGED = {
  'content-changed':
    "request.operation != 'UPDATE' || object.?spec != oldObject.?spec || " +
    'object.metadata.?labels != oldObject.metadata.?labels || ' +
    'object.metadata.?annotations != oldObject.metadata.?annotations',
}

/** CEL for whether two maps agree in all but some keys. */
function sameExcept(a: string, b: string, keys: readonly string[]): string {
  const skipped = `k in ${JSON.stringify(keys)}`
  return `${a}.all(k, ${skipped} || (k in ${b} && ${a}[k] == ${b}[k])) && ${b}.all(k, ${skipped} || k in ${a})`
}

/** Lets a finalizer be removed while a webhook that fails closed is down, whatever else it asks to see. */
const NOT_FINALIZER_REMOVAL = {
  'setpoint.dev/not-finalizer-removal': `!(${[
    "request.operation == 'UPDATE'",
    'size(object.metadata.?finalizers.orValue([])) < size(oldObject.metadata.?finalizers.orValue([]))',
    'object.metadata.?finalizers.orValue([]).all(f, f in oldObject.metadata.finalizers)',
    sameExcept('object.metadata', 'oldObject.metadata', ['finalizers', 'managedFields']),
    sameExcept('object', 'oldObject', ['metadata']),
  ].join(' && ')})`,
}

export function configurationsOf(install: WebhookInstall): Configuration[] {
  return (['mutator', 'validator'] as const).flatMap((type) => {
    const admissions = admissionsOf(install.webhooks, type)
    const kind: Kind = type === 'mutator' ? MutatingWebhookConfiguration : ValidatingWebhookConfiguration
    const manifest = {
      apiVersion: kind.apiVersion,
      kind: kind.kind,
      metadata: { name: configurationName(install.instance ?? install.operator, type) },
      webhooks: admissions.map((admission) => entryOf(install, admission)),
    }
    return admissions.length > 0 ? [{ kind, admissions, manifest }] : []
  })
}

export function clientConfigOf(install: WebhookInstall, type: Webhook['type'], path: string): ClientConfig {
  if (install.url) return { url: install.url.replace(/\/+$/, '') + path }
  return { service: { name: serviceName(install.operator, type), namespace: install.namespace, path, port: 443 } }
}

/** The `spec.conversion` of a kind's CRD. */
export function conversionOf(install: WebhookInstall, { storage, conversions }: Versions): CrdConversion | undefined {
  if (conversions.length === 0) return undefined
  const clientConfig = clientConfigOf(install, 'conversion', conversionPath(storage))
  return { strategy: 'Webhook', webhook: { conversionReviewVersions: ['v1'], clientConfig } }
}

export function entryOf(install: WebhookInstall, admission: Admission): object {
  const { kind, type, operations = ['CREATE', 'UPDATE'], subresources = [], scaled } = admission
  const { matchConditions = kind.definition && subresources.length === 0 ? CONTENT_CHANGED : {} } = admission
  const failurePolicy = admission.failurePolicy ?? (kind.definition ? 'Fail' : 'Ignore')
  const mayBlockFinalizers =
    failurePolicy === 'Fail' && operations.includes('UPDATE') && !scaled && matchConditions !== CONTENT_CHANGED
  const conditions = Object.entries({ ...matchConditions, ...(mayBlockFinalizers && NOT_FINALIZER_REMOVAL) }).map(
    ([name, expression]) => ({ name, expression }),
  )
  const namespaces = namespaceRequirements(install, admission)
  const labels = scaled ? [] : requirementsOf(admission.labels)
  const matchLabels = install.namespaceSelector
  return {
    name: webhookName(install.operator, admission),
    admissionReviewVersions: ['v1'],
    clientConfig: clientConfigOf(install, type, admissionPath(admission)),
    rules: [
      {
        apiGroups: [kind.group],
        apiVersions: [(scaled ?? kind).version],
        resources: scaled
          ? [`${kind.plural}/scale`]
          : [kind.plural, ...subresources.map((subresource) => `${kind.plural}/${subresource}`)],
        operations: [...operations],
        scope: kind.scope,
      },
    ],
    // Requests in the kind's other versions are converted and reviewed too.
    matchPolicy: 'Equivalent',
    ...((namespaces.length > 0 || matchLabels) && {
      namespaceSelector: {
        ...(matchLabels && { matchLabels }),
        ...(namespaces.length > 0 && { matchExpressions: namespaces }),
      },
    }),
    ...(labels.length > 0 && { objectSelector: { matchExpressions: labels } }),
    ...(conditions.length > 0 && { matchConditions: conditions }),
    failurePolicy,
    ...(type === 'mutator' && { reinvocationPolicy: 'IfNeeded' }),
    sideEffects: 'NoneOnDryRun',
    timeoutSeconds: admission.timeoutSeconds,
  }
}

export function namespaceRequirements(install: WebhookInstall, admission: Admission): LabelRequirement[] {
  const requirements = requirementsOf(admission.namespaceLabels)
  for (const values of [admission.namespaces, install.namespaces])
    if (values?.length) requirements.push({ key: NAMESPACE_NAME, operator: 'In', values: [...values] })
  if (!admission.kind.definition) {
    const system = admission.namespaces ? [] : ['kube-node-lease', 'kube-system']
    requirements.push({ key: NAMESPACE_NAME, operator: 'NotIn', values: [install.namespace, ...system] })
  }
  return requirements
}
