/** What an operator may do: exactly the calls that the engine makes for its declarations. */
import { webhookPermissions } from '../admission/manifests.ts'
import type { Controller } from '../controller/define-controller.ts'
import type { Watcher } from '../controller/define-watcher.ts'
import { Event } from '../kinds/core.ts'
import type { OperatorDeclaration } from '../operator/declaration.ts'
import type { Kind, Scope } from '../resource/kind.ts'
import type { Permission } from '../resource/permission.ts'
import { webhookInstall } from './webhooks.ts'

/** Verbs on one resource or subresource. */
export interface Grant {
  readonly group: string
  readonly resource: string
  readonly scope: Scope
  readonly verbs: readonly string[]
}

export const READ: readonly string[] = ['get', 'list']
export const WATCH: readonly string[] = [...READ, 'watch']
export const ALL_VERBS: readonly string[] = [...WATCH, 'create', 'update', 'patch', 'delete']

export function grant({ group, plural, scope }: Kind, verbs: readonly string[], subresource?: string): Grant {
  return { group, resource: subresource ? `${plural}/${subresource}` : plural, scope, verbs }
}

function loopGrants(loop: Controller | Watcher): Grant[] {
  const { kind, owns, reads, watches, writes } = loop
  const hasChildren = owns.length > 0
  const writesMetadata = hasChildren || loop.type === 'watcher' || loop.finalize !== undefined
  return [
    grant(kind, writesMetadata ? [...WATCH, 'patch'] : WATCH),
    ...(kind.hasStatus ? [grant(kind, ['patch'], 'status')] : []),
    // OwnerReferencesPermissionEnforcement asks for this before a child may block its owner's deletion.
    ...(hasChildren ? [grant(kind, ['update'], 'finalizers')] : []),
    ...owns.map((owned) => grant(owned, [...WATCH, 'create', 'patch', 'delete'])),
    ...reads.map((read) => grant(read, READ)),
    ...watches.map(({ watched }) => grant(watched, WATCH)),
    ...writes.flatMap(({ kind: written, verbs, subresources = [] }) => [
      grant(written, [...READ, ...verbs]),
      ...subresources.map((subresource) => grant(written, verbs, subresource)),
    ]),
    // Events about a cluster-scoped object live in a namespace that the operator may not watch.
    { ...grant(Event, ['create', 'patch']), scope: kind.scope },
  ]
}

function managerGrants(operator: OperatorDeclaration): Grant[] {
  const { controllers, watchers, metrics = [] } = operator
  return [
    ...webhookPermissions(webhookInstall(operator, {})).reads.map((read) => grant(read, READ)),
    ...[...controllers, ...watchers].flatMap(loopGrants),
    ...metrics.flatMap((metric) => ('counted' in metric ? [grant(metric.counted, WATCH)] : [])),
  ]
}

/** One rule for each group and set of verbs, in an order that does not depend on the order of the grants. */
export function toRules(grants: readonly Grant[]): Permission[] {
  const rules = new Map<string, { apiGroups: string[]; resources: string[]; verbs: string[] }>()
  for (const id of [...new Set(grants.map(({ group, resource }) => `${group} ${resource}`))].sort()) {
    const [group = '', resource = ''] = id.split(' ')
    const granted = grants.filter((each) => each.group === group && each.resource === resource)
    const verbs = ALL_VERBS.filter((verb) => granted.some((each) => each.verbs.includes(verb)))
    if (verbs.length === 0) continue
    const key = `${group} ${verbs.join()}`
    const rule = rules.get(key) ?? { apiGroups: [group], resources: [], verbs }
    rule.resources.push(resource)
    rules.set(key, rule)
  }
  return [...rules.values()]
}

/** The rules of the manager role: all of them, or those on resources of one scope. */
export function managerRules(operator: OperatorDeclaration, scope?: Scope): Permission[] {
  const derived = toRules(managerGrants(operator).filter((each) => scope === undefined || each.scope === scope))
  return scope === 'Cluster' ? derived : [...derived, ...(operator.permissions ?? [])]
}
