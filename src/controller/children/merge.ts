/** Works out, with no I/O, what an apply makes of a live object, and which of its fields the body did not ask for. */
import { isJsonObject } from '../../resource/json.ts'
import { identifies, membersOf, partsOf, type Path, setAt, valueAt } from './field-set.ts'

/** Who owns what on an object, as field sets. */
export interface Owners {
  readonly ours: unknown
  /** All that others have set. */
  readonly theirs: unknown
  /** What others apply. They mean it to stay even where we set it too. */
  readonly shared: unknown
}

/**
 * The fields that we have applied and that a body no longer has. An item of a list goes with whatever others have put
 * into it, and so does a field that someone else merely wrote before us, as a restore writes them all.
 */
export function droppedFields(body: unknown, { ours, theirs, shared }: Owners, path: Path = []): Path[] {
  return membersOf(ours).flatMap(([step, below]) => {
    const [wanted, here] = [valueAt(body, step), [...path, step]]
    const inner = { ours: below, theirs: setAt(theirs, step), shared: setAt(shared, step) }
    const holdsOthers =
      typeof step === 'string' && inner.theirs && [below, inner.theirs].some((set) => membersOf(set).length > 0)
    return wanted != null || inner.shared || holdsOthers ? droppedFields(wanted, inner, here) : [here]
  })
}

/** The largest parts of an object that a body does not have. @param schema - The union of all field sets. */
export function extraFields(object: unknown, body: unknown, schema: unknown, path: Path = []): Path[] {
  return partsOf(object, schema).flatMap(([step, part]) => {
    if (part == null || (path.length === 0 && (step === 'metadata' || step === 'status'))) return []
    const [wanted, here] = [valueAt(body, step), [...path, step]]
    return wanted == null ? [here] : extraFields(part, wanted, setAt(schema, step), here)
  })
}

/** The largest parts of an object's content that a field set does not have. */
export function fieldsOutside(object: unknown, set: unknown, schema: unknown, path: Path = []): Path[] {
  return partsOf(object, schema).flatMap(([step, part]) => {
    if (path.length === 0 && ['apiVersion', 'kind', 'metadata', 'status'].some((each) => each === step)) return []
    const [below, here] = [setAt(set, step), [...path, step]]
    return below ? fieldsOutside(part, below, setAt(schema, step), here) : [here]
  })
}

/** Lays a body over a live object, as the server does. */
export function merge(live: unknown, body: unknown, schema: unknown): unknown {
  if (body === undefined || (body === null && membersOf(schema).length > 0)) return live
  const [liveParts, parts] = [partsOf(live, schema), partsOf(body, schema)]
  if (liveParts.length === 0 || !(isJsonObject(body) || Array.isArray(body))) return body
  const merged = parts.map(([step, part]) => [step, merge(valueAt(live, step), part, setAt(schema, step))] as const)
  if (!Array.isArray(body)) return { ...(live as object), ...Object.fromEntries(merged) }

  // Our items go in our order, and each of the others stays behind the item that it followed.
  const items = merged.map(([, item]) => item)
  let position = 0
  for (const [, item] of liveParts) {
    const own = merged.find(([step]) => typeof step !== 'string' && identifies(step.id, item))
    if (own) position = items.indexOf(own[1]) + 1
    else items.splice(position++, 0, item)
  }
  return items
}

/** The longest part of a path in a validation error, such as `spec.ports[1].name`, that an object has. */
export function resolveField(object: unknown, field: string, schema: unknown): Path {
  const [, name, bracketed, rest = ''] = /^\.?(?:([^.[]+)|\[([^\]]*)\])(.*)/.exec(field) ?? []
  const [parts, token] = [partsOf(object, schema), name ?? bracketed]
  const part = Array.isArray(object) ? parts[Number(token)] : parts.find(([step]) => step === token)
  return part?.[1] == null ? [] : [part[0], ...resolveField(part[1], rest, setAt(schema, part[0]))]
}
