/**
 * Lets cached objects share their equal strings, of which `JSON.parse` makes a copy each.
 *
 * Objects of one kind are much alike, so each new one is compared with one that is already kept. That needs no table,
 * and takes the one pass that freezing takes anyway. Equal objects and lists are not shared, because a handler could
 * tell: a YAML library would write them as aliases, and its text would depend on what else is cached.
 */

/** Deep-freezes fresh JSON. Each string that equals the one at the same place in `like` is replaced by that one. */
export function freezeSharing<T extends object>(value: T, like: unknown): T {
  if (Object.isFrozen(value)) return value
  const [parts, others] = [value, typeof like === 'object' ? like : null] as [Parts, Parts | null]
  if (Array.isArray(value)) for (let i = 0; i < value.length; i++) share(parts, i, others?.[i])
  else for (const key in parts) share(parts, key, others?.[key])
  return Object.freeze(value)
}

type Parts = Record<string | number, unknown>

function share(parts: Parts, key: string | number, other: unknown): void {
  const part = parts[key]
  if (typeof part === 'object' && part !== null) freezeSharing(part, other)
  else if (typeof part === 'string' && part === other) parts[key] = other
}
