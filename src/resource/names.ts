import { createHash } from 'node:crypto'

const HASH_LENGTH = 10

/** Whether a name is an RFC 1035 label, the strictest form that Kubernetes asks for. */
export function isDnsLabel(name: string): boolean {
  return /^[a-z]([-a-z0-9]{0,61}[a-z0-9])?$/.test(name)
}

export function isNamespaceName(name: string): boolean {
  return /^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/.test(name)
}

export function isDnsSubdomain(name: string): boolean {
  return name.length <= 253 && name.split('.').every((part) => /^[a-z0-9]([-a-z0-9]*[a-z0-9])?$/.test(part))
}

/**
 * Whether text can be used as a label's value as it is.
 *
 * @example
 * ```ts
 * const { name } = site.metadata
 * const labels = { site: isLabelValue(name) ? name : childName(name) }
 * ```
 */
export function isLabelValue(value: string): boolean {
  return /^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$/.test(value)
}

/**
 * Makes a name for a child that every kind accepts, including Services. It is `<parent>-<suffix>` if that is valid.
 * Otherwise it is cleaned, shortened and given a hash, so that different parents still get different names.
 *
 * @param maxLength - Default 63. Use 52 for a StatefulSet or a CronJob.
 * @example
 * ```ts
 * childName('blog', 'web') // 'blog-web'
 * childName(site.metadata.name, 'db', 52)
 * ```
 */
export function childName(parent: string, suffix: string = '', maxLength: number = 63): string {
  const tail = suffix && `-${suffix}`
  const room = Math.min(maxLength, 63) - tail.length - HASH_LENGTH - 1
  if (!isDnsLabel(`a${tail}`) || room < 1)
    throw new RangeError(
      `Cannot use ${JSON.stringify(suffix)} as a name's suffix: use lower-case letters, digits and dashes, ` +
        `and leave ${HASH_LENGTH + 3} of the ${maxLength} characters for the parent.`,
    )
  const plain = parent + tail
  if (plain.length <= maxLength && isDnsLabel(plain)) return plain
  const stem = parent
    .toLowerCase()
    .replace(/[^a-z0-9]/g, '-')
    .replace(/^(?![a-z])/, 'x')
  return `${stem.slice(0, room)}-${createHash('sha256').update(parent).digest('hex').slice(0, HASH_LENGTH)}${tail}`
}

export function pluralOf(kind: string): string {
  const word = kind.toLowerCase()
  if (/(s|x|z|ch|sh)$/.test(word)) return `${word}es`
  return /[^aeiou]y$/.test(word) ? `${word.slice(0, -1)}ies` : `${word}s`
}
