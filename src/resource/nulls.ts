/**
 * Manifests hold `null` where a YAML key has no value, and where Go wrote `creationTimestamp: null`. On a create the API
 * server drops such a field unless its schema keeps it, but server-side apply refuses the whole body. So for imported
 * kinds we drop it ourselves, and a body means the same however it is written.
 */
import { isJsonObject } from './json.ts'

/** The parts of a schema in which `null` is a value. Everywhere else it stands for an absent field. */
export interface KeptNulls {
  readonly nullable?: boolean
  /** Fields that the schema does not name are stored as they are. */
  readonly open?: boolean
  readonly properties?: Readonly<Record<string, KeptNulls>>
  /** The items of a list, or the values of a map. */
  readonly each?: KeptNulls
}

/** `T`, in which every optional field and every value of a map may also be `null`. */
export type WithNulls<T> = T extends readonly (infer Item)[]
  ? WithNulls<Item>[]
  : T extends object
    ? {
        [P in keyof T]:
          | (P extends 'metadata' ? WithNulls<T[P]> & { creationTimestamp?: unknown } : WithNulls<T[P]>)
          | ({} extends Pick<T, P> ? null : never)
      }
    : T

/** A body without the nulls that stand for absent fields. Only imported kinds say which those are. */
export function withoutNulls<T>({ keptNulls }: { readonly keptNulls?: KeptNulls }, body: T): T {
  return keptNulls ? (pruned(body, keptNulls) as T) : body
}

function pruned(value: unknown, { open, properties = {}, each }: KeptNulls): unknown {
  if (Array.isArray(value)) return open && !each ? value : value.map((item) => pruned(item, each ?? {}))
  if (!isJsonObject(value)) return value
  const entries = Object.entries(value).flatMap(([name, part]) => {
    const field = Object.hasOwn(properties, name) ? properties[name] : each
    if (!field && open) return [[name, part]]
    return part === null && !field?.nullable ? [] : [[name, pruned(part, field ?? {})]]
  })
  return Object.fromEntries(entries)
}
