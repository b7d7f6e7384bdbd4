/**
 * Finds what a plain apply would leave behind on a child, so that the same body gives the same child.
 *
 * Server-side apply removes only what we alone own. It leaves defaults that the server derived from an earlier body,
 * dropped fields that someone else also owns, and hand edits that cannot stand beside the body. Nothing here knows any
 * kind's fields: each guess is put to the server as a dry run.
 */
import type { Client, JsonPatchOperation } from '../../client/api.ts'
import type { ApiError } from '../../client/errors.ts'
import { ownershipOf } from '../../cache/transform.ts'
import { equalJson } from '../../resource/json.ts'
import type { Kind } from '../../resource/kind.ts'
import type { AnyObject } from '../../resource/object.ts'
import { isBuiltIn } from '../../resource/readiness.ts'
import type { Marks } from '../api/marks.ts'
import type { ReconcileCall } from '../reconcile/interceptors.ts'
import type { Body } from './body.ts'
import { appliedFields, lostFields } from './drift.ts'
import { isOurs } from './field-managers.ts'
import { partsOf, type Path, setAt, unionOf, valueAt, without } from './field-set.ts'
import { droppedFields, extraFields, merge, resolveField } from './merge.ts'
import { creationSimulator, exclusiveFields, isInvalid } from './refusal.ts'

export interface Leftovers {
  /** Removes them, and makes the body's changes in the same step, so that pods roll once. Absent if an apply will do. */
  readonly patch?: readonly JsonPatchOperation[]
  /** Others' fields that the patch removes, because the server accepts the body only without them. */
  readonly cleared: readonly Path[]
  /** Fields that a new object would not have, and that the server keeps as they are. */
  readonly kept: readonly Path[]
}

type Simulate = ReturnType<typeof creationSimulator>
/** Gives what the server would store for this update, or its refusal. */
type Trial = (object: AnyObject) => Promise<{ stored: AnyObject; refusal?: never } | { refusal: ApiError }>

export const NO_LEFTOVERS: Leftovers = { cleared: [], kept: [] }
const MOST_ROUNDS = 12

/** Whether it is worth asking the server. A new value for a field that we own moves no default, with few exceptions. */
export function mayLeaveLeftovers(body: Body, live: AnyObject): boolean {
  const ours = appliedFields(live)
  if (!ours) return false
  const dropped = droppedFields(body, { ours, theirs: undefined, shared: undefined })
  if (dropped.some((path) => isEmptied(body, path)) || (dropped.length > 0 && ownershipOf(live)?.others.length))
    return true
  if (extraFields(live, body, ours).length === 0) return false
  const isContent = ([first]: Path): boolean => first !== 'metadata'
  return [...dropped, ...lostFields(body, live)].some(isContent) || switchesDefaults(body, live, ours)
}

/** When an apply takes the last part away, the server turns an object into `null`, and drops a custom kind's list. */
function isEmptied(body: Body, dropped: Path): boolean {
  const holder = valueAt(body, ...dropped.slice(0, -1))
  return equalJson(holder, {}) || (equalJson(holder, []) && !isBuiltIn(body))
}

/** Defaults follow booleans, the CamelCase names of Kubernetes' enums, and whether an image's tag is `latest`. */
function switchesDefaults(wanted: unknown, live: unknown, fields: unknown): boolean {
  const isLatest = (image: unknown): boolean => !/:(?!latest(@|$))[^/]*$/.test(String(image))
  return partsOf(wanted, fields).some(([step, part]) => {
    const old = valueAt(live, step)
    if (typeof part === 'object') return switchesDefaults(part, old, setAt(fields, step))
    if (step === 'image') return isLatest(part) !== isLatest(old)
    if (typeof part === 'boolean') return part !== (old ?? false)
    return typeof part === 'string' && part !== old && step !== 'value' && /^[A-Z][A-Za-z]+$/.test(part)
  })
}

/** The fields that the last apply could not remove. They are listed on the child, since nobody owns them any more. */
export function keptFields({ metadata }: AnyObject, marks: Marks): Path[] {
  try {
    return [JSON.parse(metadata.annotations?.[marks.kept] ?? '[]')].flat().filter(Array.isArray)
  } catch {
    return []
  }
}

/** @param isRefused - Whether the server has refused a plain apply, although the body is valid in itself. */
export async function findLeftovers(
  client: Client,
  kind: Kind,
  body: Body,
  marks: Marks,
  isRefused: boolean,
): Promise<Leftovers> {
  const { name, namespace } = body.metadata
  const read: ReconcileCall = { verb: 'get', kind, name, namespace, raw: true }
  const live = await client.call<AnyObject>(read)
  const entries = live.metadata.managedFields?.filter(({ subresource }) => subresource !== 'status') ?? []
  const others = entries.filter((entry) => !isOurs(entry, marks.operator))
  const owners = {
    ours: unionOf(entries.filter((entry) => isOurs(entry, marks.operator))),
    theirs: unionOf(others),
    shared: unionOf(others.filter(({ operation }) => operation === 'Apply')),
  }
  const simulate = creationSimulator(client, kind, live)
  const fresh = await simulate(body)
  const schema = unionOf([...entries, ...(fresh?.metadata.managedFields ?? [])])
  const allocated = exclusiveFields(kind, live)
  const differs = (object: unknown, path: Path): boolean =>
    valueAt(object, ...path) != null &&
    !equalJson(valueAt(object, ...path), valueAt(fresh, ...path)) &&
    !allocated.some((each) => equalJson(each, path))

  const unremoved = keptFields(live, marks).filter((path) => valueAt(body, ...path) == null)
  const dropped = [...droppedFields(body, owners), ...unremoved].filter((path) => valueAt(live, ...path) != null)
  const merged = merge(without(live, dropped), body, schema) as AnyObject
  const suspects = extraFields(merged, body, schema).filter((path) => differs(merged, path))
  const stale = fresh
    ? await derivedDefaults(suspects, live, body, { schema, ...owners }, simulate)
    : suspects.filter((path) => dropped.some((each) => isAlias(live, path, each)))
  if (!isRefused && dropped.length + stale.length === 0) return NO_LEFTOVERS

  const trial: Trial = (object) =>
    client.call<AnyObject>({ verb: 'patch', kind, name, namespace, body: patchOf(live, object), dryRun: true }).then(
      (stored) => ({ stored }),
      (refusal: unknown) => (isInvalid(refusal) ? { refusal } : Promise.reject(refusal)),
    )
  const nearest = (object: AnyObject, field: string): Path[] =>
    nearestExtras(object, body, resolveField(object, field, schema), schema, (path) => differs(object, path))
  // A default can be as immutable as the field that it came from. Then the rest of the body still goes through.
  for (const removed of stale.length > 0 ? [stale, []] : [[]]) {
    const base = without(merged, removed)
    const { cleared, stored } = (await clearTheWay(base, trial, fresh || isRefused ? nearest : () => [])) ?? {}
    if (!cleared) continue
    const isKept = (path: Path): boolean =>
      differs(stored, path) && equalJson(valueAt(stored, ...path), valueAt(live, ...path))
    const needsPatch =
      isRefused ||
      removed.length + cleared.length + unremoved.length > 0 ||
      dropped.some((path) => setAt(owners.theirs, ...path) || isEmptied(body, path))
    return {
      patch: needsPatch ? guardedPatchOf(live, without(base, cleared), marks) : undefined,
      cleared: cleared.filter((path) => setAt(owners.theirs, ...path)),
      kept: fresh ? [...dropped, ...stale].filter(isKept) : [],
    }
  }
  return NO_LEFTOVERS
}

/**
 * Those of `suspects` that the server derived from the old body: a new object with that body would get the same value.
 * An address, a generated password or a version that was pinned at creation fails that test, and stays.
 */
async function derivedDefaults(
  suspects: readonly Path[],
  live: AnyObject,
  body: Body,
  { schema, ours, theirs }: { schema: unknown; ours: unknown; theirs: unknown },
  simulate: Simulate,
): Promise<Path[]> {
  if (suspects.length === 0) return []
  const notOurs = extraFields(live, body, schema).filter((path) => !setAt(ours, ...path))
  const nobodys = notOurs.filter((path) => !setAt(theirs, ...path))
  // After a hand edit, what is left of the old body may be valid only together with that edit.
  for (const unsent of nobodys.length < notOurs.length ? [notOurs, nobodys] : [notOurs]) {
    const old = await simulate(without(live, unsent))
    const isDerived = (path: Path): boolean =>
      unsent.some((each) => equalJson(each, path)) && equalJson(valueAt(old, ...path), valueAt(live, ...path))
    if (old) return suspects.filter(isDerived)
  }
  return []
}

/** Whether two fields stand side by side with one value, as `serviceAccount` and `serviceAccountName` do. */
function isAlias(object: AnyObject, a: Path, b: Path): boolean {
  const value = valueAt(object, ...a)
  return typeof value === 'string' && value === valueAt(object, ...b) && equalJson(a.slice(0, -1), b.slice(0, -1))
}

/** What a body did not ask for, as near as can be to the field that the server has blamed. */
function nearestExtras(
  object: AnyObject,
  body: Body,
  blamed: Path,
  schema: unknown,
  differs: (path: Path) => boolean,
): Path[] {
  const extras = extraFields(object, body, schema).filter(differs)
  const startsWith = (path: Path, prefix: Path): boolean => equalJson(path.slice(0, prefix.length), prefix)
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

/** The fewest fields that must go before the server accepts an object, or `undefined` if that does not help. */
async function clearTheWay(
  object: AnyObject,
  trial: Trial,
  nearest: (object: AnyObject, field: string) => Path[],
): Promise<{ cleared: Path[]; stored: AnyObject } | undefined> {
  let cleared: Path[] = []
  let verdict = await trial(object)
  for (let round = 0; verdict.refusal; round++) {
    // Nobody's data is removed just to make room.
    const causes = verdict.refusal.status.details?.causes?.filter(({ reason }) => reason !== 'FieldValueTooLong') ?? []
    // A failed `oneOf` has the field `<nil>`, and its path in the message. A policy's refusal has no field at all.
    const fields = causes.flatMap(({ field, message = '' }) =>
      field === '<nil>' ? (/"([\w.[\]]+)" must/.exec(message)?.[1] ?? '') : field || [],
    )
    const found = fields.flatMap((field) => nearest(without(object, cleared), field))
    if (found.length === 0 || round === MOST_ROUNDS) return undefined
    cleared.push(...found.filter((path, i) => found.findIndex((each) => equalJson(each, path)) === i))
    verdict = await trial(without(object, cleared))
  }
  let { stored } = verdict
  for (const path of cleared.length > 1 ? cleared : []) {
    const fewer = cleared.filter((each) => each !== path)
    const again = await trial(without(object, fewer))
    if (!again.refusal) [cleared, stored] = [fewer, again.stored]
  }
  return { cleared, stored }
}

/** The JSON patch from one object to another, in content, labels and annotations. A merge patch could not hold `null`. */
function patchOf(from: AnyObject, to: AnyObject): JsonPatchOperation[] {
  const content = Object.keys({ ...from, ...to }).filter((key) => key !== 'metadata' && key !== 'status')
  const paths = [...content.map((key) => [key]), ['metadata', 'labels'], ['metadata', 'annotations']]
  return paths.flatMap((steps): JsonPatchOperation[] => {
    const [path, value] = [`/${steps.join('/')}`, valueAt(to, ...steps)]
    if (equalJson(valueAt(from, ...steps), value)) return []
    return [value === undefined ? { op: 'remove', path } : { op: 'add', path, value }]
  })
}

/** It drops the hash, so that the apply which must follow is not skipped after a crash. */
function guardedPatchOf(live: AnyObject, wanted: AnyObject, marks: Marks): JsonPatchOperation[] {
  return [
    { op: 'replace', path: '/metadata/resourceVersion', value: live.metadata.resourceVersion },
    ...patchOf(live, without(wanted, [['metadata', 'annotations', marks.hash]])),
  ]
}
