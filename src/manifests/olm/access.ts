/** Where an operator can be installed by OLM, and the rights that it gets there. */
import { Role, RoleBinding, SelfSubjectReview } from '../../kinds/access.ts'
import { Namespace } from '../../kinds/core.ts'
import * as builtIn from '../../kinds/index.ts'
import type { OperatorDeclaration } from '../../operator/declaration.ts'
import { ConfigError } from '../../resource/errors.ts'
import { fieldOf } from '../../resource/json.ts'
import { type Kind, resourceName } from '../../resource/kind.ts'
import type { Permission } from '../../resource/permission.ts'
import { isAdmission } from '../../webhook/admission/admission.ts'
import { isConversion } from '../../webhook/conversion/conversion.ts'
import { definedKinds } from '../crds.ts'
import { defaultNamespace, type InstallObject, manifest } from '../manifest.ts'
import { leaseRoles, metricsRoles } from '../roles.ts'
import { grant, managerGrants, managerRules, toRules } from '../rules.ts'

interface InstallMode {
  readonly type: string
  readonly supported: boolean
}

interface AccessOptions {
  readonly serviceAccountName: string
  readonly secureMetrics: boolean
  readonly clusterWideAccess?: boolean
}

interface BundleAccess {
  /** OLM grants these in the target namespaces. */
  readonly permissions?: readonly object[]
  readonly clusterPermissions?: readonly object[]
  /** Files of the bundle, which OLM creates as they are in the operator's own namespace. */
  readonly objects: readonly InstallObject[]
}

/**
 * OLM demands a single install of an operator that converts. Two installs would also both reconcile a cluster-scoped
 * object, and a controller that names its namespaces would find none of them among most targets.
 */
export function installModes({ controllers, watchers, webhooks }: OperatorDeclaration): InstallMode[] {
  const isClusterWide =
    webhooks.some(isConversion) ||
    [...controllers, ...watchers].some(({ kind, namespaces }) => kind.scope === 'Cluster' || namespaces)
  return [
    ...['OwnNamespace', 'SingleNamespace', 'MultiNamespace'].map((type) => ({ type, supported: !isClusterWide })),
    { type: 'AllNamespaces', supported: true },
  ]
}

function rulesIn(objects: readonly InstallObject[]): Permission[] {
  return objects.flatMap((object) => (fieldOf(object, 'rules') ?? []) as Permission[])
}

/** Among `permissions`, the right to write Leases would reach every target namespace, and so perhaps kube-system. */
function leaseObjects(operator: OperatorDeclaration, serviceAccountName: string): InstallObject[] {
  const name = `${operator.name}-leader-election-role`
  const rules = rulesIn(leaseRoles({ operator, namespace: defaultNamespace(operator.name) }))
  return [
    manifest(Role, { name }, { rules }),
    manifest(
      RoleBinding,
      { name: `${name}binding` },
      {
        roleRef: { apiGroup: Role.group, kind: Role.kind, name },
        // A subject with no namespace is in the binding's.
        subjects: [{ kind: 'ServiceAccount', name: serviceAccountName }],
      },
    ),
  ]
}

/**
 * The part of the author's own `permissions` that is about cluster-scoped kinds, which a Role in a target namespace
 * cannot grant. `bind` is left out: in a Role it lets the operator hand out a ClusterRole in that namespace alone.
 */
function clusterScopedPermissions(operator: OperatorDeclaration): Permission[] {
  const known = [...Object.values<Kind>(builtIn), ...definedKinds(operator)].filter(({ scope }) => scope === 'Cluster')
  return (operator.permissions ?? []).flatMap((rule) =>
    rule.apiGroups.flatMap((group) => {
      const resources = rule.resources.filter((resource) =>
        known.some((kind) => kind.group === group && kind.plural === resource.split('/')[0]),
      )
      const verbs = rule.verbs.filter((verb) => verb !== 'bind')
      return resources.length > 0 && verbs.length > 0 ? [{ ...rule, apiGroups: [group], resources, verbs }] : []
    }),
  )
}

export function bundleAccess(operator: OperatorDeclaration, options: AccessOptions): BundleAccess {
  const { serviceAccountName, secureMetrics, clusterWideAccess } = options
  const named = managerGrants(operator).filter(({ namespaces }) => namespaces)
  const elsewhere = named.filter(({ confined }) => !confined)
  // A controller of the Secrets in one namespace would get to read them all. Its own kinds are the operator's anyway.
  const foreign = [...operator.controllers, ...operator.watchers].filter(
    ({ kind, namespaces }) => namespaces && !kind.definition,
  )
  const [widened] = [...elsewhere, ...foreign]
  if (widened && !clusterWideAccess)
    throw new ConfigError(
      `Cannot make an OLM bundle: the operator uses ${resourceName(widened.kind)} in ` +
        `${widened.namespaces?.join(', ')}, and OLM cannot grant a right in a named namespace. ` +
        'To grant it in every namespace, set "setpoint.olmBundle.clusterWideAccess" to true in package.json.',
    )
  const metrics = secureMetrics ? metricsRoles({ operator, namespace: defaultNamespace(operator.name) }) : []
  const readers = metrics.filter(({ metadata }) => metadata.name === `${operator.name}-metrics-reader`)
  const selectsByLabel = operator.webhooks.filter(isAdmission).some(({ namespaceLabels }) => namespaceLabels)
  const targeted = [...managerRules(operator, 'Namespaced'), ...toRules(named.filter(({ confined }) => confined))]
  const everywhere = [
    ...managerRules(operator, 'Cluster'),
    ...clusterScopedPermissions(operator),
    ...toRules([...elsewhere, ...(selectsByLabel ? [grant(Namespace, ['get'])] : [])]),
    ...rulesIn(metrics.filter((object) => !readers.includes(object))),
  ]
  // OLM creates only a ServiceAccount that has a rule, so one that needs none gets a right that everybody has.
  if (targeted.length + everywhere.length === 0) everywhere.push(...toRules([grant(SelfSubjectReview, ['create'])]))
  const held = (rules: Permission[]): object[] | undefined =>
    rules.length > 0 ? [{ serviceAccountName, rules }] : undefined
  return {
    permissions: held(targeted),
    clusterPermissions: held(everywhere),
    objects: [...leaseObjects(operator, serviceAccountName), ...readers],
  }
}
