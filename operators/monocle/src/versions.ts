/** An image's tag, or else the start of its digest. */
export function tagOf(image: string): string {
  const [reference = '', digest] = image.split('@')
  return /:([^:/]+)$/.exec(reference)?.[1] ?? digest?.slice(0, 19) ?? 'latest'
}

/** The version in a tag such as `1.11.2`, `v1.11` or `1.11.2-rc1`. Other tags have none. */
export function versionOf(image: string): string | undefined {
  return /^v?(\d+\.\d+(?:\.\d+)?)(?:$|[-_])/.exec(tagOf(image))?.[1]
}

/** `1.11` floats, so it is neither older nor newer than `1.11.2`. */
export function isOlder(version: string | undefined, other: string | undefined): boolean {
  if (!version || !other) return false
  const parts = other.split('.').map(Number)
  const differences = version.split('.').map((part, i) => Number(part) - (parts[i] ?? Number(part)))
  return (differences.find((difference) => difference !== 0) ?? 0) < 0
}

export function newest(versions: readonly (string | undefined)[]): string | undefined {
  return versions.reduce((best, version) => (!best || isOlder(best, version) ? version : best), undefined)
}
