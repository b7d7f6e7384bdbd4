/**
 * Breaking changes as lines for a person. A CRD that embeds a pod's schema repeats one change in hundreds of fields,
 * so equal changes are listed once, with a few of their places.
 */
import type { BreakingChange } from './crds.ts'

/** Changes after which the server drops stored data. They come first, and every such field is named. */
const LOSES_DATA = /^(was removed|the (CRD|version) was removed|no longer keeps fields)/
const EXAMPLES = 3

/** One line that says where and what. */
export function describeChange(change: BreakingChange): string {
  return printable(`${placeOf(change)}: ${change.change}`)
}

export function describeGroups(changes: readonly BreakingChange[]): string[] {
  const groups = [...groupBy(changes, ({ change }) => change)]
  const losing = groups.filter(([change]) => LOSES_DATA.test(change))
  return [...losing, ...groups.filter((group) => !losing.includes(group))].flatMap(([change, found]) => {
    if (found.length === 1) return found.map(describeChange)
    const places = LOSES_DATA.test(change) ? everyRemoval(found) : examples(found)
    return [`${change}, in ${found.length} places:`, ...places.map((place) => `  ${place}`)].map(printable)
  })
}

/** A field that went from many places, as one of an embedded type does, takes one line. */
function everyRemoval(found: readonly BreakingChange[]): string[] {
  const lastSteps = ({ crd, path }: BreakingChange): string => `${crd} ${path?.split('.').slice(-2).join('.')}`
  return [...groupBy(found, (each) => (each.path ? lastSteps(each) : placeOf(each))).values()].flatMap((alike) => {
    const [first, ...others] = alike.map(placeOf)
    return others.length < EXAMPLES ? alike.map(placeOf) : [`${first}, and ${others.length} more that end alike`]
  })
}

/** The shallowest fields, which are the kind's own rather than those of an embedded type. */
function examples(found: readonly BreakingChange[]): string[] {
  if (found.length <= EXAMPLES + 1) return found.map(placeOf)
  const depth = ({ path = '' }: BreakingChange): number => path.split('.').length
  const sorted = found.toSorted((a, b) => depth(a) - depth(b))
  const rest = sorted.slice(EXAMPLES)
  const crds = new Set(rest.map(({ crd }) => crd))
  const where = crds.size > 1 ? `${crds.size} CRDs` : [...crds].join()
  return [...sorted.slice(0, EXAMPLES).map(placeOf), `and ${rest.length} more in ${where}`]
}

function placeOf({ crd, version, path }: BreakingChange): string {
  return [crd, version, path].filter(Boolean).join(' ')
}

/** Names and rules come from a file, and must not move the terminal's cursor. */
function printable(line: string): string {
  return line.replace(/\p{Cc}/gu, ' ')
}

function groupBy<T>(items: readonly T[], keyOf: (item: T) => string): Map<string, T[]> {
  const groups = new Map<string, T[]>()
  for (const item of items) {
    const key = keyOf(item)
    if (!groups.get(key)?.push(item)) groups.set(key, [item])
  }
  return groups
}
