/** Roles and bindings, under kubebuilder's names. */
import {
  ClusterRole,
  ClusterRoleBinding,
  Role,
  RoleBinding,
  SubjectAccessReview,
  TokenReview,
} from '../kinds/access.ts'
import { WATCH } from '../controller/api/access.ts'
import { Lease, Namespace } from '../kinds/core.ts'
import type { OperatorDeclaration } from '../operator/declaration.ts'
import type { Permission } from '../resource/permission.ts'
import { definedKinds } from './crds.ts'
import { type InstallObject, managerName, manifest } from './manifest.ts'
import { ALL_VERBS, grant, managerGrants, managerRules, namedNamespaces, toRules } from './rules.ts'

/** An operator, and the namespace of its ServiceAccount. */
export interface Account {
  readonly operator: OperatorDeclaration
  readonly namespace: string
}

/** A Role in `namespace`, or a ClusterRole without one. */
function role(name: string, rules: readonly Permission[], namespace?: string): InstallObject {
  return manifest(namespace ? Role : ClusterRole, { name, namespace }, { rules })
}

function boundRole(
  { operator, namespace }: Account,
  purpose: string,
  rules: readonly Permission[],
  within?: string,
): InstallObject[] {
  const held = role(`${operator.name}-${purpose}-role`, rules, within)
  const binding = manifest(
    within ? RoleBinding : ClusterRoleBinding,
    { name: `${held.metadata.name}binding`, namespace: within },
    {
      roleRef: { apiGroup: Role.group, kind: held.kind, name: held.metadata.name },
      subjects: [{ kind: 'ServiceAccount', name: managerName(operator.name), namespace }],
    },
  )
  return [held, binding]
}

/** A role that the operator holds, and its binding. Nothing, if there are no rules. */
export function heldRole(
  account: Account,
  purpose: string,
  rules: readonly Permission[],
  within?: string,
): InstallObject[] {
  return rules.length > 0 ? boundRole(account, purpose, rules, within) : []
}

/** If every right is in a named namespace the role is kept with no rules, or `kubectl apply` would leave an older, wider one in place. */
function managerRole(account: Account, within?: string): InstallObject[] {
  const { operator } = account
  const isNarrowed = managerGrants(operator).some(({ namespaces }) => namespaces)
  return (isNarrowed ? boundRole : heldRole)(
    account,
    'manager',
    managerRules(operator, within ? 'Namespaced' : undefined),
    within,
  )
}

/** Roles that an administrator can bind to the people who use the operator's kinds. */
function userRoles(operator: OperatorDeclaration, within?: string): InstallObject[] {
  const kinds = definedKinds(operator).filter(({ scope }) => !within || scope === 'Namespaced')
  return [...new Set(kinds.map(({ kind }) => kind))].flatMap((name) =>
    Object.entries({ editor: ALL_VERBS, viewer: WATCH }).map(([level, verbs]) => {
      const grants = kinds
        .filter(({ kind }) => kind === name)
        .flatMap((kind) => [grant(kind, verbs), grant(kind, ['get'], 'status')])
      const scaling = kinds
        .filter(({ kind, definition }) => kind === name && definition?.scale)
        .map((kind) => grant(kind, level === 'editor' ? ['get', 'update', 'patch'] : ['get'], 'scale'))
      return role(`${operator.name}-${name.toLowerCase()}-${level}-role`, toRules([...grants, ...scaling]), within)
    }),
  )
}

export function clusterWideRoles(account: Account): InstallObject[] {
  return [...managerRole(account), ...userRoles(account.operator)]
}

/** The roles of one watched namespace. */
export function namespaceRoles(account: Account, within: string): InstallObject[] {
  return [...managerRole(account, within), ...userRoles(account.operator, within)]
}

/**
 * The Role and binding of each namespace that the declarations name.
 * Their names hold the install's own namespace, since several installs may read from one namespace.
 */
export function namedRoles(
  account: Account,
  use: 'filter' | 'access',
): [namespace: string, objects: InstallObject[]][] {
  return [...namedNamespaces(account.operator, use)].map(([within, rules]) => [
    within,
    heldRole(account, `${account.namespace}-${use}`, rules, within),
  ])
}

/** What a namespace-scoped install still needs for cluster-scoped kinds, which no Role can grant. */
export function clusterScopedRoles(account: Account): InstallObject[] {
  return heldRole(account, 'manager', managerRules(account.operator, 'Cluster'))
}

/** For `--namespace-selector`. */
export function selectorRoles(account: Account): InstallObject[] {
  return heldRole(account, 'namespace-selector', toRules([grant(Namespace, ['list', 'watch'])]))
}

export function leaseRoles(account: Account): InstallObject[] {
  const rules = toRules([grant(Lease, [...WATCH, 'create', 'update', 'delete'])])
  return heldRole(account, 'leader-election', rules, account.namespace)
}

export function metricsReaderName(operator: string): string {
  return `${operator}-metrics-reader`
}

/** For `--metrics-secure`: the operator's right to check callers, and a role for those callers. */
export function metricsRoles(account: Account): InstallObject[] {
  const reviews = toRules([grant(TokenReview, ['create']), grant(SubjectAccessReview, ['create'])])
  const reader = manifest(
    ClusterRole,
    { name: metricsReaderName(account.operator.name) },
    { rules: [{ nonResourceURLs: ['/metrics'], verbs: ['get'] }] },
  )
  return [...heldRole(account, 'metrics-auth', reviews), reader]
}
