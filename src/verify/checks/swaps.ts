/**
 * Finds the hand edits that put one alternative in place of another, with no list of known fields.
 *
 * The served schema says what else could stand beside an applied field, and dry runs decide. Two things are alternatives
 * if the server refuses them together and takes one for the other. That covers a variable's `value` and `valueFrom`,
 * probe handlers, volume sources, and a Service's port under another number. An enum's other values are tried too, with
 * whichever neighbour has to go, as `rollingUpdate` does for `Recreate`.
 */
import type { JsonPatchOperation } from '../../client/api.ts'
import { fieldOf, isJsonObject, type JsonObject } from '../../resource/json.ts'
import { type Kind, resourceName } from '../../resource/kind.ts'
import type { KubeObject } from '../../resource/object.ts'
import { type OpenApiSchema, propertyOf } from '../../schema/open-api.ts'
import { shuffled } from '../random.ts'
import { itemNames, pathStep } from '../snapshot.ts'
import type { VerifyTarget } from '../target.ts'
import { type Edit, keyFields, pointerTo } from './edits.ts'
import { servedSchema } from './served-schemas.ts'
import { leastObject, valuesFor } from './values.ts'

/** A volume has some thirty sources, and each is swapped in the same way. */
const MOST_ALTERNATIVES = 2
const GUESSES = 3

/** Whether the server would take a patch of the child. */
export type Accepts = (operations: readonly JsonPatchOperation[]) => Promise<boolean>

/** An object within a child, of which the operator has applied some part. */
interface Place {
  readonly path: string
  readonly steps: readonly string[]
  readonly schema: OpenApiSchema
  readonly applied: JsonObject
  readonly live: JsonObject
}

/** Sets one field of a place, and may remove another. */
interface Swap {
  readonly field: string
  readonly value: unknown
  readonly removes?: string
}

function placesOf(
  applied: unknown,
  live: unknown,
  schema: OpenApiSchema = {},
  path = '',
  steps: string[] = [],
): Place[] {
  if (Array.isArray(applied) && Array.isArray(live)) {
    const appliedNames = itemNames(applied)
    return itemNames(live).flatMap((name, i) =>
      placesOf(applied[appliedNames.indexOf(name)], live[i], schema.items, `${path}[${name}]`, [...steps, String(i)]),
    )
  }
  if (!isJsonObject(applied) || !isJsonObject(live) || !schema.properties) return []
  const below = Object.keys(applied)
    .filter((key) => key !== 'metadata')
    .flatMap((key) => placesOf(applied[key], live[key], propertyOf(schema, key), pathStep(path, key), [...steps, key]))
  return [...(path ? [{ path, steps, schema, applied, live }] : []), ...below]
}

function operationsOf({ steps }: Place, { field, value }: Swap, removed: readonly string[]): JsonPatchOperation[] {
  return [
    ...removed.map((key): JsonPatchOperation => ({ op: 'remove', path: pointerTo([...steps, key]) })),
    { op: 'add', path: pointerTo([...steps, field]), value },
  ]
}

/** Built-in schemas leave out much that is required, above all the `name` in a reference. */
function guessesFor(schema: OpenApiSchema, name: string): unknown[] {
  const named = (each: OpenApiSchema): object => ({
    ...leastObject(each),
    ...(propertyOf(each, 'name') && { name: 'verify' }),
  })
  if (!schema.properties) return valuesFor(schema, name).slice(0, 1)
  const least = named(schema)
  if (Object.keys(least).length > 0) return [least]
  const withOne = Object.entries(schema.properties).map(([field, each]) => ({
    [field]: each.properties ? named(each) : valuesFor(each, field)[0],
  }))
  return withOne.slice(0, GUESSES)
}

/** The first of `fields` whose removal lets the swap through. */
async function making(place: Place, swap: Swap, fields: readonly string[], accepts: Accepts): Promise<Swap[]> {
  for (const removes of fields) if (await accepts(operationsOf(place, swap, [removes]))) return [{ ...swap, removes }]
  return []
}

async function otherFields(place: Place, keys: ReadonlySet<string>, seed: number, accepts: Accepts): Promise<Swap[]> {
  const { schema, applied, live } = place
  const optional = Object.keys(applied).filter((key) => key in live && !schema.required?.includes(key))
  const replaceable = optional.filter((key) => !keys.has(key) || optional.length === 1)
  if (replaceable.length === 0) return []
  const absent = Object.entries(schema.properties ?? {}).filter(([key, { items }]) => !(key in live) && !items)
  const found: Swap[] = []
  for (const [field, each] of shuffled(absent, seed, ([key]) => key)) {
    for (const value of guessesFor(each, field)) {
      const swap = { field, value }
      if (await accepts(operationsOf(place, swap, []))) break
      // If it is refused even with everything out of its way, the guess is at fault.
      if (!(await accepts(operationsOf(place, swap, replaceable)))) continue
      found.push(...(await making(place, swap, replaceable, accepts)))
      break
    }
    if (found.length === MOST_ALTERNATIVES) break
  }
  return found
}

async function otherValues(place: Place, accepts: Accepts): Promise<Swap[]> {
  const { schema, applied, live } = place
  const found: Swap[] = []
  for (const field of Object.keys(applied))
    for (const value of propertyOf(schema, field)?.enum?.filter((each) => each !== fieldOf(live, field)) ?? []) {
      const swap = { field, value }
      const neighbours = Object.keys(live).filter((key) => key !== field)
      if (await accepts(operationsOf(place, swap, []))) found.push(swap)
      else found.push(...(await making(place, swap, neighbours, accepts)))
    }
  return found
}

/** An item under another key is usually the editor's own addition, but not if the list cannot hold both. */
async function otherKeys(place: Place, keys: ReadonlySet<string>, accepts: Accepts): Promise<Swap[]> {
  const { path, steps, applied, live } = place
  const found: Swap[] = []
  for (const [field, old] of path.endsWith(']') ? Object.entries(applied) : []) {
    if (!keys.has(field) || typeof old !== 'number') continue
    const swap = { field, value: old + 1 }
    const both = {
      op: 'add',
      path: pointerTo([...steps.slice(0, -1), '-']),
      value: { ...live, [field]: old + 1 },
    } as const
    if (!(await accepts([both])) && (await accepts(operationsOf(place, swap, [])))) found.push(swap)
  }
  return found
}

/** Remembers what it has learned of each type, since a search takes some hundred dry runs. */
export class SwapFinder {
  readonly #schemas: Map<string, Promise<OpenApiSchema | undefined>> = new Map()
  readonly #alternatives: Map<string, Swap[]> = new Map()

  /** The swaps of what `body` applies, which has given `live`. */
  async find(target: VerifyTarget, kind: Kind, body: unknown, live: KubeObject, accepts: Accepts): Promise<Edit[]> {
    const id = resourceName(kind)
    if (!this.#schemas.has(id)) this.#schemas.set(id, servedSchema(target.cluster, kind))
    const schema = await this.#schemas.get(id)
    if (!schema) target.note(`The server publishes no schema of ${id}, so no alternatives were swapped in it.`)
    const keys = keyFields(live)
    const edits: Edit[] = []
    for (const place of placesOf(body, live, schema)) {
      const shape = JSON.stringify([
        id,
        place.schema.title ?? place.path,
        Object.keys(place.applied),
        Object.keys(place.live),
      ])
      const alternatives = this.#alternatives.get(shape) ?? (await otherFields(place, keys, target.seed, accepts))
      this.#alternatives.set(shape, alternatives)
      const swaps = [
        ...alternatives,
        ...(await otherValues(place, accepts)),
        ...(await otherKeys(place, keys, accepts)),
      ]
      edits.push(...swaps.map((swap) => editOf(place, swap)))
    }
    return edits
  }
}

function editOf(place: Place, swap: Swap): Edit {
  const { field, value, removes } = swap
  const isNew = !(field in place.live)
  return {
    verb: 'Swap',
    path: pathStep(place.path, isNew ? (removes ?? field) : field),
    detail: ` for ${isNew ? `${field}: ` : ''}${JSON.stringify(value)}`,
    place: place.path,
    operations: operationsOf(place, swap, removes ? [removes] : []),
  }
}
