/** Makes up a few objects that between them set every field of a schema. The API server says which are valid. */
import { fieldOf, isJsonObject } from '../../resource/json.ts'
import { type OpenApiSchema, valuesOf } from '../../schema/open-api.ts'
import type { Verification } from '../verification.ts'
import { leastObject, valuesFor } from './values.ts'

const GUESSES = 6

/** A field or a list's position, with the schema of what is there. */
interface Step {
  readonly key: string | number
  readonly schema: OpenApiSchema
}

/** One field, and the values to give it, of which the first that is accepted counts. */
export interface Setting {
  /** Such as `Site.spec.ports[0].name`. */
  readonly name: string
  readonly steps: readonly Step[]
  readonly guesses: readonly unknown[]
}

/** An item that differs from a list's first one in every field that it must have, and so in its key. */
function secondItems(schema: OpenApiSchema, name: string): unknown[] {
  const { required = [], properties = {} } = schema
  if (required.length === 0) return valuesFor(schema, name).slice(1)
  return [
    Object.fromEntries(
      required.map((key) => [
        key,
        valuesFor(properties[key] ?? {}, key)
          .slice(0, 2)
          .at(-1),
      ]),
    ),
  ]
}

/** The settings of every field below `steps`: each value of an enum or a boolean, a number and zero, and two items. */
export function settingsOf(name: string, steps: readonly Step[], advice: Verification['fields'] = {}): Setting[] {
  const { schema = {} } = steps.at(-1) ?? {}
  const word = String(steps.findLast(({ key }) => typeof key === 'string')?.key)
  const setting = (...guesses: unknown[]): Setting => ({ name, steps, guesses: guesses.slice(0, GUESSES) })
  const below = (suffix: string, step: Step): Setting[] => settingsOf(name + suffix, [...steps, step], advice)
  const { example } = advice[name] ?? {}
  const { items, properties } = schema
  const values = valuesOf(schema)
  // An example may be meant for another version, so the guesses follow it.
  const examples = example === undefined ? [] : [example]
  const given = examples.map((each) => setting(each))
  if (properties)
    return [...given, ...Object.entries(properties).flatMap(([key, each]) => below(`.${key}`, { key, schema: each }))]
  if (values)
    return [...given, ...below('.*', { key: /^(limits|requests)$/.test(word) ? 'memory' : 'verify', schema: values })]
  if (items) {
    const guesses = secondItems(items, word).slice(0, GUESSES)
    const second = { name: `${name}[0]`, steps: [...steps, { key: 1, schema: items }], guesses }
    return [...given, ...below('[0]', { key: 0, schema: items }), ...(guesses.length > 0 ? [second] : [])]
  }
  if (schema.enum) return schema.enum.filter((each) => each !== null).map((each) => setting(each))
  if (schema.type === 'boolean') return [setting(true), setting(false)]
  if (schema['x-kubernetes-preserve-unknown-fields']) return [setting(...examples, { verify: 'verify' })]
  const takesZero = ['integer', 'number'].includes(schema.type ?? '') && (schema.minimum ?? 0) <= 0
  return [setting(...examples, ...valuesFor(schema, word)), ...(takesZero ? [setting(0)] : [])]
}

function withValue(owner: unknown, [step, ...rest]: readonly Step[], value: unknown): unknown {
  if (!step) return value
  const { key, schema } = step
  const least = (): unknown => (schema.properties ? leastObject(schema) : schema.items ? [] : valuesFor(schema, '')[0])
  if (typeof key === 'string')
    return { ...(isJsonObject(owner) ? owner : {}), [key]: withValue(fieldOf(owner, key) ?? least(), rest, value) }
  const items: unknown[] = Array.isArray(owner) && owner.length > 0 ? [...owner] : [least()]
  items[key] = withValue(items[key], rest, value)
  return items
}

/** Adds as many settings as are accepted, by halving those that are refused together. Returns the others too. */
async function fill<T>(
  base: T,
  settings: readonly Setting[],
  accepts: (object: T) => Promise<boolean>,
): Promise<[T, Setting[]]> {
  const [only] = settings
  if (!only) return [base, []]
  for (let guess = 0; guess < (settings.length === 1 ? only.guesses.length : 1); guess++) {
    const object = settings.reduce((sum, { steps, guesses }) => withValue(sum, steps, guesses[guess]) as T, base)
    if (await accepts(object)) return [object, []]
  }
  if (settings.length === 1) return [base, [only]]
  const [half, refused] = await fill(base, settings.slice(0, settings.length >> 1), accepts)
  const [whole, more] = await fill(half, settings.slice(settings.length >> 1), accepts)
  return [whole, [...refused, ...more]]
}

/** Variants of `base` that hold all the settings that are valid, and the names of the fields that never got a value. */
export async function variantsOf<T>(
  base: T,
  settings: readonly Setting[],
  accepts: (object: T) => Promise<boolean>,
): Promise<{ variants: T[]; untried: string[] }> {
  const variants: T[] = []
  const tried = new Set<string>()
  const placeOf = ({ steps }: Setting): string => JSON.stringify(steps.map(({ key }) => key))
  for (let pending = settings; pending.length > 0;) {
    const batch = [...new Map(pending.toReversed().map((each) => [placeOf(each), each])).values()].toReversed()
    const [object, refused] = await fill(base, batch, accepts)
    for (const each of batch) if (!refused.includes(each)) tried.add(each.name)
    // What was refused beside others may be their alternative, so it is given up only when refused by itself.
    const hasProgressed = refused.length < batch.length
    if (hasProgressed) variants.push(object)
    pending = [...pending.filter((each) => !batch.includes(each)), ...(hasProgressed ? refused : [])]
  }
  const isTried = (name: string): boolean => [...tried].some((each) => each.startsWith(name))
  return { variants, untried: [...new Set(settings.map(({ name }) => name))].filter((name) => !isTried(name)) }
}
