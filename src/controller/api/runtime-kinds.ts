import type { Kind } from '../../resource/kind.ts'
import type { Permission } from '../../resource/permission.ts'

/** Resources that `applyAll` may keep, as a rule of a role names them. `*` stands for all. */
export type KindRule = Pick<Permission, 'apiGroups' | 'resources'>

/** What `allowKinds` gives, for a controller's `runtimeKinds`. */
export interface RuntimeKinds {
  readonly rules: readonly KindRule[]
  /** Whether a namespaced parent may have children outside its namespace. */
  readonly anywhere: boolean
  /** The code comes with the declaration, so that it is in no other operator's bundle. @internal */
  readonly Keeper: unknown
}

export function allows({ rules }: RuntimeKinds, { group, plural }: Pick<Kind, 'group' | 'plural'>): boolean {
  const covers = (names: readonly string[], name: string): boolean => names.includes(name) || names.includes('*')
  return rules.some(({ apiGroups, resources }) => covers(apiGroups, group) && covers(resources, plural))
}
