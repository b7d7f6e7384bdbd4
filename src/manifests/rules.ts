/** What an operator may do: exactly the calls that the engine makes for its declarations. */
import { webhookPermissions } from '../webhook/manifests.ts'
import { type Access, accessOf, readAccess, WATCH } from '../controller/api/access.ts'
import { allows } from '../controller/api/runtime-kinds.ts'
import * as builtIn from '../kinds/index.ts'
import type { OperatorDeclaration } from '../operator/declaration.ts'
import type { Kind, Scope } from '../resource/kind.ts'
import type { Permission } from '../resource/permission.ts'
import { webhookInstall } from './manifest.ts'

export const ALL_VERBS: readonly string[] = [...WATCH, 'create', 'update', 'patch', 'delete']

export function grant(kind: Kind, verbs: readonly string[], subresource?: string): Access {
  return { kind, verbs, subresource }
}

export function managerGrants(operator: OperatorDeclaration): Access[] {
  const { controllers, watchers, metrics = [] } = operator
  return [
    ...webhookPermissions(webhookInstall(operator, {})).reads.map(readAccess),
    ...[...controllers, ...watchers].flatMap(accessOf),
    ...metrics.flatMap((metric) => ('counted' in metric ? [grant(metric.counted, WATCH)] : [])),
  ]
}

function targetOf({ kind: { group, plural }, subresource, names = [] }: Access): string {
  return [group, subresource ? `${plural}/${subresource}` : plural, ...new Set(names.toSorted())].join('\n')
}

/** One rule for each group, set of verbs and set of names, in an order that does not depend on the order of the grants. */
export function toRules(grants: readonly Access[]): Permission[] {
  const rules = new Map<string, Permission & { resources: string[] }>()
  for (const target of [...new Set(grants.map(targetOf))].sort()) {
    const [group = '', resource = '', ...names] = target.split('\n')
    const granted = grants.filter((each) => targetOf(each) === target)
    const verbs = ALL_VERBS.filter((verb) => granted.some((each) => each.verbs.includes(verb)))
    if (verbs.length === 0) continue
    const key = JSON.stringify([group, verbs, names])
    const rule = rules.get(key) ?? {
      apiGroups: [group],
      resources: [],
      ...(names.length > 0 && { resourceNames: names }),
      verbs,
    }
    rule.resources.push(resource)
    rules.set(key, rule)
  }
  return [...rules.values()]
}

/** The rules of the manager role, which holds wherever the operator watches: all, or those on resources of one scope. */
export function managerRules(operator: OperatorDeclaration, scope?: Scope): Permission[] {
  const grants = managerGrants(operator).filter(
    ({ kind, namespaces }) => !namespaces && (!scope || kind.scope === scope),
  )
  const runtime = [...operator.controllers, ...operator.watchers]
    .flatMap(({ runtimeKinds }) => runtimeKinds?.rules ?? [])
    .map((rule) => ({ ...rule, verbs: [...WATCH, 'create', 'patch', 'delete'] }))
  const unscoped = Object.values<Kind>(builtIn)
    .filter((kind) => scope === 'Cluster' && kind.scope === 'Cluster' && !kind.kind.endsWith('Review'))
    .filter((kind) =>
      operator.controllers.some(({ runtimeKinds }) => runtimeKinds?.anywhere && allows(runtimeKinds, kind)),
    )
    .map((kind) => grant(kind, [...WATCH, 'create', 'patch', 'delete']))
  return [
    ...toRules([...grants, ...unscoped]),
    ...(scope === 'Cluster' ? [] : [...runtime, ...(operator.permissions ?? [])]),
  ]
}

/** The namespaces that the declarations name: in the filters of controllers and watchers, or else in what they use. */
export function namedNamespaces(operator: OperatorDeclaration, use: 'filter' | 'access'): Map<string, Permission[]> {
  const grants = managerGrants(operator).filter(({ confined = false }) => confined === (use === 'filter'))
  const names = [...new Set(grants.flatMap(({ namespaces = [] }) => namespaces))].sort()
  return new Map(names.map((name) => [name, toRules(grants.filter(({ namespaces }) => namespaces?.includes(name)))]))
}
