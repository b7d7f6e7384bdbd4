/**
 * Orders two resourceVersions as digit strings, since they can exceed 2^53.
 * Returns `undefined` for versions that are not decimal, as an aggregated API's may be.
 */
export function compareVersions(a: string, b: string): number | undefined {
  if (!/^\d+$/.test(a) || !/^\d+$/.test(b)) return undefined
  return a.length - b.length || (a < b ? -1 : a > b ? 1 : 0)
}

/** Whether `version` is known to come after `other`. */
export function isNewer(version: string, other: string): boolean {
  return (compareVersions(version, other) ?? 0) > 0
}
