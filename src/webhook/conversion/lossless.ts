/**
 * Makes one step of a conversion lossless. It does for every conversion what Cluster API's `MarshalData` and
 * `UnmarshalData` let an author do by hand:
 *
 * 1. Convert with the author's function.
 * 2. Restore the fields that an earlier step kept for the target version.
 * 3. Convert the result back, and keep in annotations whatever does not come back as it was.
 *
 * An edit always wins. A field is restored only if its place has not been edited, and if the object with it still
 * converts back to what the editor wrote.
 */
import type { ZodError } from 'zod'
import { equalJson, sortedJson } from '../../resource/json.ts'
import type { Kind } from '../../resource/kind.ts'
import type { AnyObject } from '../../resource/object.ts'
import type { OpenApiSchema } from '../../schema/open-api.ts'
import { hasTypeOf, pruned } from '../../schema/prune.ts'
import { keep, keptForOthers, keptIn, withoutKept } from './kept.ts'
import { type Loss, lossesOf, schemaAt, untouched, valueAt, withRestored } from './losses.ts'

export type Convertible = AnyObject & { readonly spec?: unknown; readonly status?: unknown }

/** One of the two versions of a conversion. */
export interface Side {
  readonly kind: Kind
  readonly schema: OpenApiSchema
  /** The author's conversion from the other version to this one. */
  readonly convert: (object: Convertible) => Convertible
}

/** Bounds the work that annotations full of nonsense can cause. */
const MAX_TRIALS = 1000

export function losslessStep(object: Convertible, from: Side, to: Side): Convertible {
  const { metadata } = object
  const source = withAnnotations(object, withoutKept(metadata))
  const result = restored(to.convert(source), keptIn(metadata, to.kind.version), from, to)
  // The API server sorts keys, which matters to a conversion that turns a map into a list.
  const back = attempt(() => from.convert(JSON.parse(sortedJson(result)) as Convertible))
  const losses = back ? lossesOf(contentOf(source), contentOf(back), from.schema) : []
  return withAnnotations(result, {
    ...result.metadata.annotations,
    ...keptForOthers(metadata, [from.kind.version, to.kind.version]),
    ...keep(losses, from.kind.version, metadata),
  })
}

export function withAnnotations(object: Convertible, all: Record<string, string>): Convertible {
  return { ...object, metadata: { ...object.metadata, annotations: Object.keys(all).length > 0 ? all : undefined } }
}

function contentOf({ spec, status }: Convertible): object {
  return { spec, status }
}

/** These are conversions that nobody asked for, of objects that may be partial, so a failure must not fail the request. */
function attempt<T>(work: () => T): T | undefined {
  try {
    return work()
  } catch {
    return undefined
  }
}

/** Tries all the losses at once, which nearly always works. Otherwise it bisects, to drop only those that clash with an edit. */
function restored(plain: Convertible, kept: readonly Loss[], from: Side, to: Side): Convertible {
  const losses = attempt(() => untouched(kept, plain)) ?? []
  if (losses.length === 0) return plain
  const shown = attempt(() => from.convert(plain))
  const ifHarmless = (base: Convertible, some: readonly Loss[]): Convertible | undefined => {
    const candidate = withRestored(base, some)
    const content = contentOf(candidate)
    if (!hasTypeOf(content, to.schema) || !equalJson(pruned(content, to.schema), content)) return undefined
    if (!equalJson(from.convert(candidate), shown)) return undefined
    return mixesAlternatives(to, base, candidate, some) ? undefined : candidate
  }
  let trials = 0
  const restore = (base: Convertible, some: readonly Loss[]): Convertible => {
    if (trials++ >= MAX_TRIALS) return base
    const whole = attempt(() => ifHarmless(base, some))
    if (whole || some.length === 1) return whole ?? base
    const half = middleOf(some)
    return restore(restore(base, some.slice(0, half)), some.slice(half))
  }
  return restore(plain, losses)
}

/** Where to split sorted losses in two, so that the fields of one object stay together for as long as they can. */
function middleOf(losses: readonly Loss[]): number {
  // How many steps each path shares with the one before it.
  const shared = losses.slice(1).map(({ path }, i) => {
    const index = path.findIndex((step, depth) => !equalJson(step, losses[i]?.path[depth]))
    return index < 0 ? path.length : index
  })
  const least = Math.min(...shared)
  const borders = shared.flatMap((depth, i) => (depth === least ? [i + 1] : []))
  return borders[borders.length >> 1] ?? 1
}

/**
 * Whether the losses belong to one alternative of a union, and an edit has chosen another. Other faults are let through:
 * a value that the schema has since come to refuse is still the user's, and the controller stalls on it and says why.
 */
function mixesAlternatives(
  { kind, schema }: Side,
  before: Convertible,
  after: Convertible,
  losses: readonly Loss[],
): boolean {
  const result = kind.definition?.spec.safeParse(after.spec)
  if (result?.success) {
    // Zod strips the fields of the other alternatives, but also unknown ones and the key `__proto__`.
    const parsed = { ...after, spec: result.data }
    const isStripped = ({ path }: Loss): boolean =>
      valueAt(after, path) !== undefined && valueAt(parsed, path) === undefined
    return losses.filter(isStripped).some(({ path }) => schemaAt(schema, path) && !path.includes('__proto__'))
  }
  const faults = (error?: ZodError): number => error?.issues.filter(({ code }) => code === 'invalid_union').length ?? 0
  return faults(result?.error) > faults(kind.definition?.spec.safeParse(before.spec).error)
}
