/** What an operator's webhooks need in a cluster, from the declarations alone. */
import { CustomResourceDefinition } from '../kinds/extension.ts'
import { resourceName, type Kind } from '../resource/kind.ts'
import type { Permission } from '../resource/permission.ts'
import { isAdmission } from './admission/admission.ts'
import { scaleReviewOf } from './admission/scale.ts'
import { configurationsOf, type InstallObject, type WebhookInstall } from './configuration.ts'
import { groupVersions } from './conversion/conversion.ts'
import { INSTANCE_ANNOTATION, secretName, serviceName } from './names.ts'

/** The port that the Services send to. */
export const WEBHOOK_PORT = 9443

/** The RBAC that the webhooks need. */
interface WebhookPermissions {
  /** For a ClusterRole: the operator's own configurations and CRDs, by name. */
  readonly cluster: Permission[]
  /** For a Role in the operator's namespace: its certificate Secret, by name. */
  readonly own: Permission[]
  /** Kinds that handlers `get` and `list`, wherever the operator works. */
  readonly reads: Kind[]
}

/** The certificate Secret, the Services and the configurations, in the order in which to apply them. */
export function webhookManifests(install: WebhookInstall): InstallObject[] {
  const { operator, namespace, webhooks, instance } = install
  if (webhooks.length === 0) return []
  const service = (type: 'validator' | 'conversion'): InstallObject & { spec: object } => ({
    apiVersion: 'v1',
    kind: 'Service',
    metadata: { name: serviceName(operator, type), namespace },
    spec: {
      selector: { 'app.kubernetes.io/name': operator, 'control-plane': 'controller-manager' },
      ports: [{ name: 'https', port: 443, protocol: 'TCP', targetPort: WEBHOOK_PORT }],
    },
  })
  const annotations = instance ? { annotations: { [INSTANCE_ANNOTATION]: instance } } : {}
  return [
    // No `data`, so that applying it again keeps what the operator stored.
    { apiVersion: 'v1', kind: 'Secret', metadata: { name: secretName(operator), namespace, ...annotations } },
    ...(webhooks.some(isAdmission) ? [service('validator')] : []),
    ...(webhooks.every(isAdmission) ? [] : [service('conversion')]),
    ...configurationsOf(install).map(({ manifest }) => manifest),
  ]
}

export function webhookPermissions(install: WebhookInstall): WebhookPermissions {
  const { operator, webhooks } = install
  if (webhooks.length === 0) return { cluster: [], own: [], reads: [] }
  const byName = (
    { group, plural }: Pick<Kind, 'group' | 'plural'>,
    names: string[],
    ...more: string[]
  ): Permission => ({
    apiGroups: [group],
    resources: [plural],
    resourceNames: names,
    verbs: [...more, 'get', 'list', 'patch', 'watch'],
  })
  const crds = groupVersions([], webhooks).map(({ storage }) => resourceName(storage))
  return {
    cluster: [
      ...configurationsOf(install).map(({ kind, manifest }) => byName(kind, [manifest.metadata.name])),
      ...(crds.length > 0 ? [byName(CustomResourceDefinition, crds)] : []),
    ],
    // Limited by name, `create` allows only a server-side apply of that name.
    own: [byName({ group: '', plural: 'secrets' }, [secretName(operator)], 'create')],
    reads: webhooks
      .filter(isAdmission)
      .flatMap((admission) => [
        ...(admission.reads ?? []),
        ...scaleReviewOf(admission, webhooks).map(({ kind }) => kind),
      ]),
  }
}
