import { ConfigError } from '../../resource/errors.ts'
import { resourceName, type DraftOf, type Kind, type ObjectOf } from '../../resource/kind.ts'
import type { AnyObject, Frozen } from '../../resource/object.ts'
import type { OpenApiSchema } from '../../schema/open-api.ts'
import type { Webhook } from '../webhook.ts'

/**
 * An object's content in another version. Metadata and the standard status fields carry over by themselves,
 * and so does all of `status` if you leave it out.
 */
export type Converted<K extends Kind> = Frozen<Omit<DraftOf<K>, 'apiVersion' | 'kind' | 'metadata'>> & {
  /** Merged into the object's own, where `undefined` removes one. What the other version cannot hold is kept without this. */
  readonly annotations?: Readonly<Record<string, string | undefined>>
}

/** The options of {@link defineConversion}. Both functions are pure. What one of them leaves out is kept for the way back. */
export interface ConversionOptions<Lower extends Kind, Upper extends Kind> {
  /** Converts an object of the lower version to the upper one. */
  up(object: ObjectOf<Lower>): Converted<Upper>
  /** Converts an object of the upper version to the lower one. */
  down(object: ObjectOf<Upper>): Converted<Lower>
}

/** A declared conversion. */
export interface Conversion extends Webhook {
  readonly type: 'conversion'
  readonly lower: Kind
  /** Of both versions, by apiVersion. */
  readonly schemas: ReadonlyMap<string, OpenApiSchema>
  up(object: AnyObject): unknown
  down(object: AnyObject): unknown
}

/** All versions of one kind. */
export interface Versions {
  readonly storage: Kind
  /** The storage version first. */
  readonly versions: readonly Kind[]
  readonly conversions: readonly Conversion[]
}

export function isConversion(webhook: Webhook): webhook is Conversion {
  return webhook.type === 'conversion'
}

/**
 * Groups the kinds from `defineKind`, among `kinds` and the conversions' own, by CRD.
 * If a kind has conversions, they must join all its versions into one tree.
 */
export function groupVersions(kinds: readonly Kind[], webhooks: readonly Webhook[]): Versions[] {
  const all = webhooks.filter(isConversion)
  const groups = new Map<string, Map<string, Kind>>()
  for (const kind of [...kinds, ...all.flatMap(({ kind, lower }) => [kind, lower])].filter((kind) => kind.definition)) {
    const name = resourceName(kind)
    groups.set(name, (groups.get(name) ?? new Map<string, Kind>()).set(kind.version, kind))
  }
  return [...groups].map(([name, byVersion]) => {
    const versions = [...byVersion.values()]
    const conversions = all.filter(({ kind }) => resourceName(kind) === name)
    const tops = new Set(versions.map(({ version }) => stepsUp(conversions, version).at(-1)?.kind.version ?? version))
    const [top, other] = versions.filter(({ version }) => tops.has(version)).sort(byPriority)
    if (!top || (other && conversions.length > 0))
      throw new ConfigError(
        `Cannot serve ${name} as ${[...tops].join(' and ')}: nothing converts between them. ` +
          'Add defineConversion(older, newer, { up, down }) to the webhooks.',
      )
    const [storage = top, second] = versions.filter(({ definition }) => definition?.storage)
    if (second)
      throw new ConfigError(
        `Cannot store ${name} as both ${storage.version} and ${second.version}. Keep \`storage: true\` on one of them.`,
      )
    if (storage.definition?.storage === false)
      throw new ConfigError(
        `Cannot store ${name} as ${storage.version}, which has \`storage: false\`. Put \`storage: true\` on a version.`,
      )
    return { storage, versions: [storage, ...versions.filter((kind) => kind !== storage)], conversions }
  })
}

/** Kubernetes' order of preference: stable before beta before alpha, then the higher number, then any other name. */
function byPriority(a: Kind, b: Kind): number {
  const rank = ({ version }: Kind): number[] => {
    const [, major, stage, minor = 0] = /^v(\d+)(?:(alpha|beta)(\d+))?$/.exec(version) ?? []
    return major ? [['alpha', 'beta', undefined].indexOf(stage), Number(major), Number(minor)] : [-1, 0, 0]
  }
  const differences = rank(b).map((part, index) => part - (rank(a)[index] ?? 0))
  return differences.find(Boolean) ?? (a.version < b.version ? -1 : 1)
}

/** The conversions that lead from a version up to the upper end, in order. */
export function stepsUp(conversions: readonly Conversion[], version: string): Conversion[] {
  const steps: Conversion[] = []
  for (let at = version; ;) {
    const [step, second] = conversions.filter(({ lower }) => lower.version === at)
    if (!step) return steps
    if (second || steps.includes(step))
      throw new ConfigError(
        `Cannot convert ${resourceName(step.kind)}: ${second ? 'two conversions lead up from' : 'the conversions circle back to'} ` +
          `${at}. Give each version but the newest exactly one conversion.`,
      )
    steps.push(step)
    at = step.kind.version
  }
}
