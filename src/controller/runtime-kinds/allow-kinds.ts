import { ConfigError } from '../../resource/errors.ts'
import type { KindRule, RuntimeKinds } from '../api/runtime-kinds.ts'
import { Keeper } from './keeper.ts'

/** The options of {@link allowKinds}. */
export interface AllowKindsOptions {
  /**
   * Lets a namespaced parent have children in other namespaces, and cluster-scoped ones. Whoever can write such a
   * parent then acts with the operator's rights in the whole cluster.
   */
  readonly anywhere?: boolean
}

/**
 * Declares the kinds that a controller's `applyAll` may keep. The operator gets the rights to manage them.
 *
 * @example
 * ```ts
 * const bundles = defineController(ConfigMap, {
 *   labels: { 'example.com/bundle': 'true' },
 *   runtimeKinds: allowKinds([{ apiGroups: ['', 'apps'], resources: ['services', 'deployments'] }]),
 *   async reconcile({ data = {} }, { applyAll, prune }) {
 *     await applyAll(data)
 *     await prune()
 *   },
 * })
 * ```
 */
export function allowKinds(rules: readonly KindRule[], { anywhere = false }: AllowKindsOptions = {}): RuntimeKinds {
  const isList = (names: unknown, pattern: RegExp): boolean =>
    Array.isArray(names) && names.length > 0 && names.every((name) => typeof name === 'string' && pattern.test(name))
  const isSound = ({ apiGroups, resources, ...rest }: KindRule): boolean =>
    isList(apiGroups, /^(\*|[a-z0-9.-]*)$/) && isList(resources, /^(\*|[a-z0-9-]+)$/) && Object.keys(rest).length === 0
  if (rules.length === 0 || !rules.every(isSound))
    throw new ConfigError(
      'Cannot allow kinds: give one rule or more, each with only apiGroups and resources, such as ' +
        "{ apiGroups: ['apps'], resources: ['deployments'] }. Resources are plural and in lower case, and the core group is ''.",
    )
  return { rules, anywhere, Keeper }
}
