/** Finds the fewest fields that must go before the server accepts a body on a live object. */
import type { ApiError } from '../../client/errors.ts'
import { equalJson } from '../../resource/json.ts'
import type { AnyObject } from '../../resource/object.ts'
import { isBuiltIn } from '../../resource/readiness.ts'
import type { Body } from './body.ts'
import { partsOf, type Path, setAt, startsWith, valueAt, without } from './field-set.ts'
import { extraFields, resolveField } from './merge.ts'
import { namesField } from './refusal.ts'

export interface Clearing {
  readonly body: Body
  /** The union of all field sets, and that of the other managers. */
  readonly schema: unknown
  readonly theirs: unknown
  /** Whether a new object would not have this value. */
  differs(object: AnyObject, path: Path): boolean
  /** The server's refusal to update the live object to this one, if it has any. */
  refusalOf(object: AnyObject): Promise<ApiError | undefined>
  /** Whether the server would refuse this as a new object too. */
  isInvalidAsNew(object: AnyObject): Promise<boolean>
}

const MOST_ROUNDS = 12
/** With more suspects than this, finding the few that matter would take too many requests, and none is removed. */
const MOST_SUSPECTS = 40

/** @returns `undefined` if removing fields does not help, or would only get around a guard. */
export async function fieldsInTheWay(object: AnyObject, clearing: Clearing): Promise<Path[] | undefined> {
  const { refusalOf, isInvalidAsNew, theirs } = clearing
  const first = await refusalOf(object)
  if (!first) return []
  let suspects: Path[] = []
  for (let [refusal, round] = [first as ApiError | undefined, 0]; refusal; round++) {
    const rest = without(object, suspects)
    const found = blamedFields(refusal).flatMap((field) => nearestExtras(rest, field, clearing))
    if (found.length === 0 || round === MOST_ROUNDS) return undefined
    suspects = [...suspects, ...found.filter((path, i) => found.findIndex((each) => equalJson(each, path)) === i)]
    refusal = await refusalOf(without(object, suspects))
  }
  const fewest = await narrowed(object, [], suspects, clearing)
  if (!fewest || (isBuiltIn(object) && namesField(first))) return fewest
  // A rule or a policy may refuse only the change, as one does under deletion protection. Such a field is a guard.
  for (const path of fewest.filter((each) => setAt(theirs, ...each)))
    if (
      !(await isInvalidAsNew(
        without(
          object,
          fewest.filter((each) => each !== path),
        ),
      ))
    )
      return undefined
  return fewest
}

/** Those of `suspects`, or of their parts, that must go beside `others`. An item of a list goes whole or not at all. */
async function narrowed(
  object: AnyObject,
  others: readonly Path[],
  suspects: readonly Path[],
  clearing: Clearing,
): Promise<Path[] | undefined> {
  const { refusalOf, schema, theirs } = clearing
  const accepts = async (paths: readonly Path[]): Promise<boolean> =>
    !(await refusalOf(without(object, [...others, ...paths])))
  if (suspects.length > MOST_SUSPECTS) return undefined
  let needed = [...suspects]
  for (const path of suspects.length > 1 ? suspects : []) {
    const fewer = needed.filter((each) => each !== path)
    if (await accepts(fewer)) needed = fewer
  }
  for (const path of needed.filter((each) => typeof each.at(-1) === 'string' && setAt(theirs, ...each))) {
    const parts = partsOf(valueAt(object, ...path), setAt(schema, ...path)).map(([step]) => [...path, step])
    const rest = needed.filter((each) => each !== path)
    if (parts.length === 0 || !(await accepts([...rest, ...parts]))) continue
    const inner = await narrowed(object, [...others, ...rest], parts, clearing)
    if (!inner) return undefined
    if (!equalJson(inner, parts)) needed = [...rest, ...inner]
  }
  return needed
}

/** The empty text stands for the whole object, which is all that a policy or a rule on the root names. */
function blamedFields({ status }: ApiError): string[] {
  // Nobody's data is removed just to make room.
  const causes = status.details?.causes?.filter(({ reason }) => !/TooLong|TooMany/.test(reason ?? '')) ?? []
  // A failed `oneOf` has the field `<nil>`, and its path in the message.
  return causes.map(({ field = '', message = '' }) =>
    field === '<nil>' ? (/"([\w.[\]]+)" must/.exec(message)?.[1] ?? '') : field,
  )
}

/** What the body did not ask for, as near as can be to the field that the server has blamed. */
function nearestExtras(object: AnyObject, field: string, { body, schema, differs }: Clearing): Path[] {
  const blamed = resolveField(object, field, schema)
  const extras = extraFields(object, body, schema).filter((path) => differs(object, path))
  const around = extras.find((path) => startsWith(blamed, path))
  if (around) {
    // A sidecar's mount of a volume that has gone is removed, and not the whole sidecar.
    const item = blamed.findLastIndex((step, i) => i >= around.length - 1 && typeof step !== 'string')
    return [item >= 0 ? blamed.slice(0, item + 1) : blamed]
  }
  for (let length = blamed.length; length >= 0; length--) {
    const near = extras.filter((path) => startsWith(path, blamed.slice(0, length)))
    if (near.length > 0) return near
  }
  return []
}
