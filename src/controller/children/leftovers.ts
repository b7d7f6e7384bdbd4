/**
 * Finds what a plain apply would leave behind on a child, so that the same body gives the same child.
 *
 * Server-side apply removes only what we alone own. It leaves defaults that the server derived from an earlier body,
 * dropped fields that someone else also owns, and hand edits that cannot stand beside the body. Nothing here knows any
 * kind's fields: each guess is put to the server as a dry run.
 */
import type { Client, JsonPatchOperation } from '../../client/api.ts'
import { appliedFields, ownershipOf } from '../../cache/transform.ts'
import { equalJson } from '../../resource/json.ts'
import type { Kind } from '../../resource/kind.ts'
import type { AnyObject } from '../../resource/object.ts'
import { isBuiltIn } from '../../resource/readiness.ts'
import type { Marks } from '../api/marks.ts'
import type { ReconcileCall } from '../reconcile/interceptors.ts'
import type { Body } from './body.ts'
import { type Clearing, fieldsInTheWay } from './clearing.ts'
import { lostFields, rewrittenFields } from './drift.ts'
import { isOurs } from './field-managers.ts'
import { partsOf, type Path, setAt, startsWith, unionOf, valueAt, without, withValuesOf } from './field-set.ts'
import { droppedFields, extraFields, fieldsOutside, merge } from './merge.ts'
import { hasUncheckedEdits, podRefusalOf } from './pod-template.ts'
import { creationSimulator, exclusiveFields, isInvalid, refusalOf } from './refusal.ts'

export interface Leftovers {
  /** What to apply, if not the body as it is. */
  readonly body?: Body
  /** Removes them, and makes the body's changes in the same step, so that pods roll once. Absent if an apply will do. */
  readonly patch?: readonly JsonPatchOperation[]
  /** Others' fields that the patch removes, because the server accepts the body only without them. */
  readonly cleared: readonly Path[]
  /** Fields that a new object would not have, and that the server keeps as they are. */
  readonly kept: readonly Path[]
}

type Simulate = ReturnType<typeof creationSimulator>

export const NO_LEFTOVERS: Leftovers = { cleared: [], kept: [] }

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
  given: Body,
  marks: Marks,
  isRefused: boolean,
): Promise<Leftovers> {
  const { name, namespace } = given.metadata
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
  const fresh = await simulate(given)
  const schema = unionOf([...entries, ...(fresh?.metadata.managedFields ?? [])])
  const allocated = exclusiveFields(kind, live)
  const differs = (object: unknown, path: Path): boolean =>
    valueAt(object, ...path) != null &&
    !equalJson(valueAt(object, ...path), valueAt(fresh, ...path)) &&
    !allocated.some((each) => equalJson(each, path))

  // Admission may have rewritten a field at creation, as it would again for a new object.
  const isAsNew = (path: Path): boolean =>
    path[0] !== 'metadata' && equalJson(valueAt(fresh, ...path), valueAt(live, ...path))
  const rewritten = fresh && isRefused ? rewrittenFields(given, fresh, schema).filter(isAsNew) : []
  const body = withValuesOf(given, live, rewritten)

  const dropped = droppedFields(body, owners).filter((path) => valueAt(live, ...path) != null)
  // Some defaults come only with a create, or only while the fields beside them are absent too.
  const defaulted = dropped.filter(
    (path) => valueAt(fresh, ...path) != null && (isAsNew(path) || isPlainDefault(kind, fresh, path)),
  )
  const merged = withValuesOf(merge(without(live, dropped), body, schema) as AnyObject, fresh, defaulted)
  const suspects = extraFields(merged, body, schema).filter((path) => differs(merged, path))
  const stale = [
    ...(fresh ? await derivedDefaults(suspects, live, body, { schema, ...owners }, simulate) : []),
    ...(fresh ? [] : suspects.filter((path) => dropped.some((each) => isAlias(live, path, each)))),
  ]
  const unremoved = keptFields(live, marks).filter((path) => valueAt(body, ...path) == null && differs(merged, path))
  stale.push(...unremoved.filter((path) => !stale.some((each) => equalJson(each, path))))
  // If the body's own pod is invalid, no edit is to blame.
  const checksPod =
    hasUncheckedEdits(kind, owners.theirs) &&
    (await podRefusalOf(client, merged)) &&
    !(await podRefusalOf(client, body))
  if (!isRefused && !checksPod && dropped.length + stale.length === 0) return NO_LEFTOVERS

  const tryUpdate = (object: AnyObject): Promise<AnyObject> =>
    client.call({ verb: 'patch', kind, name, namespace, body: patchOf(live, object), dryRun: true })
  let stored = live
  const clearing: Clearing = {
    body,
    schema,
    theirs: owners.theirs,
    differs: (object, path) => (fresh !== undefined || isRefused) && differs(object, path),
    refusalOf: (object) =>
      tryUpdate(object).then(
        (reply) => {
          stored = reply
          return checksPod ? podRefusalOf(client, object) : undefined
        },
        (error: unknown) => (isInvalid(error) ? error : Promise.reject(error)),
      ),
    isInvalidAsNew: async (object) => isInvalid(await refusalOf(client, kind, object, live)),
  }
  // A default can be as immutable as the field that it came from. Then the rest of the body still goes through.
  for (const removed of stale.length > 0 ? [stale, []] : [[]]) {
    const base = without(merged, removed)
    const cleared = await fieldsInTheWay(base, clearing)
    if (!cleared) continue
    const isKept = (path: Path): boolean =>
      differs(stored, path) && equalJson(valueAt(stored, ...path), valueAt(live, ...path))
    const needsPatch =
      isRefused ||
      removed.length + cleared.length + defaulted.length > 0 ||
      dropped.some((path) => setAt(owners.theirs, ...path) || isEmptied(body, path))
    return {
      body,
      patch: needsPatch ? guardedPatchOf(live, without(base, cleared), marks) : undefined,
      cleared: cleared.filter((path) => setAt(owners.theirs, ...path)),
      kept: fresh ? [...dropped, ...(removed === stale ? unremoved : stale)].filter(isKept) : [],
    }
  }
  return NO_LEFTOVERS
}

/** Whether a value of a simulated object would be the same in a real one. */
function isPlainDefault(kind: Kind, fresh: AnyObject | undefined, path: Path): boolean {
  if (!fresh || !isBuiltIn(kind) || path[0] === 'metadata') return false
  const text = JSON.stringify(valueAt(fresh, ...path))
  const isAllocated = exclusiveFields(kind, fresh).some((each) => startsWith(each, path))
  return !isAllocated && !text.includes(fresh.metadata.name) && !text.includes(fresh.metadata.uid)
}

/**
 * Those of `suspects` that the server derived from the old body: a new object with that body would get the same value.
 * An address, a generated password or a version that was pinned at creation fails that test, and stays.
 */
async function derivedDefaults(
  suspects: readonly Path[],
  live: AnyObject,
  body: Body,
  { schema, ours, theirs }: { schema: unknown; ours: object; theirs: object },
  simulate: Simulate,
): Promise<Path[]> {
  if (suspects.length === 0) return []
  const nobodys = fieldsOutside(live, unionOf([{ fieldsV1: ours }, { fieldsV1: theirs }]), schema)
  const added = extraFields(live, body, schema).filter((path) => setAt(theirs, ...path) && !setAt(ours, ...path))
  // After a hand edit, what is left of the old body may be valid only together with that edit.
  for (const unsent of added.length > 0 ? [[...nobodys, ...added], nobodys] : [nobodys]) {
    const old = await simulate(without(live, unsent))
    const isDerived = (path: Path): boolean =>
      unsent.some((each) => startsWith(path, each)) && equalJson(valueAt(old, ...path), valueAt(live, ...path))
    if (old) return suspects.filter(isDerived)
  }
  return []
}

/** Whether two fields stand side by side with one value, as `serviceAccount` and `serviceAccountName` do. */
function isAlias(object: AnyObject, a: Path, b: Path): boolean {
  const value = valueAt(object, ...a)
  return typeof value === 'string' && value === valueAt(object, ...b) && equalJson(a.slice(0, -1), b.slice(0, -1))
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
