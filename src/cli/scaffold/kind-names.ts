import { z } from 'zod'
import { defineKind } from '../../resource/define-kind.ts'
import type { Kind } from '../../resource/kind.ts'

/** What a kind's file can declare beside the kind. */
export type Part = 'controller' | 'watcher' | 'validator' | 'mutator'

export interface KindNames extends Pick<Kind, 'group' | 'version' | 'kind' | 'plural'> {
  /** The name of its files, in kebab-case. */
  readonly stem: string
  /** The start of its variables' names, in camelCase. */
  readonly variable: string
}

/** Refuses what `defineKind` would, so every name here is safe to put in code as it is. */
export function kindNames(wanted: Pick<Kind, 'group' | 'version' | 'kind'> & { plural?: string }): KindNames {
  const { group, version, kind, plural } = defineKind({ ...wanted, spec: z.object({}) })
  const words = kind.split(/(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])/)
  const stem = words.join('-').toLowerCase()
  const variable = words.map((word, index) => (index === 0 ? word.toLowerCase() : word)).join('')
  return { group, version, kind, plural, variable, stem: stem === 'operator' ? 'operator-kind' : stem }
}

export function partName({ variable }: KindNames, part: Part): string {
  return variable + part.charAt(0).toUpperCase() + part.slice(1)
}
