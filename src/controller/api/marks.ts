import { fieldOf } from '../../resource/json.ts'
import { type AnyObject, formatKey, type ObjectKey, type ObjectMeta, parseKey } from '../../resource/object.ts'

/** The labels, annotations and finalizers that an operator leaves in a cluster. They are a stored format. */
export interface Marks {
  readonly operator: string
  /** What each of the operator's own keys starts with. */
  readonly prefix: string
  /** The controller's name, followed by its former names. */
  readonly names: readonly string[]
  /** Label on each child, by which children are watched. Its value is an {@link Origin}. */
  readonly child: string
  /** Annotation on each owned child: `<controller>/<parent's key>`. */
  readonly parent: string
  /** Annotation on each owned child: a hash of the parent's UID, which tells the parent from a namesake. */
  readonly owner: string
  /** Annotation on each owned child: its own key, which tells the child from a copy of it. */
  readonly place: string
  /** Annotation on applied and replaced children: a hash of the body. */
  readonly hash: string
  /** Annotation on an applied child: the fields that its body has dropped and that the server keeps, as JSON. */
  readonly kept: string
  /** Annotation on a child that outlives its parent, and so has no owner reference. */
  readonly retain: string
  /** Annotation on a Job: the `ttlSecondsAfterFinished` that it gets once its result is recorded. */
  readonly ttl: string
  /** Annotation on the parent, which holds its record. */
  readonly record: string
  /** Annotations that hold the record under a former name, or in format 1. */
  readonly formerRecords: readonly string[]
  /** Label on the parents that a filtered controller holds, by which it follows them out of the filter. */
  readonly held: string
  readonly formerHeld: readonly string[]
  readonly finalizer: string
  /** Held by a watcher until `add` has succeeded. */
  readonly pendingFinalizer: string
  /** Every finalizer that this controller answers for, under any of its names. */
  readonly finalizers: readonly string[]
}

/** Which call made a child. `used` is someone else's object that `ensure` found. */
export type Origin = 'applied' | 'ensured' | 'replaced' | 'created' | 'used'

interface Named {
  readonly name: string
  readonly formerNames?: readonly string[]
  readonly finalizer?: string
}

/** Matches the marks of any Setpoint operator that mean nothing on another object, or change by themselves. */
const BOOKKEEPING =
  /\.setpoint\.dev\/(hash|kept|owner|place|retain|ttl|[^.]+\.(record|held|ensured))$|^setpoint\.dev\/reconcile-at$/

export function isBookkeeping(key: string): boolean {
  return BOOKKEEPING.test(key)
}

/** The field manager of the patch that comes before an apply, where that alone would leave something behind. */
export function repairManager(operator: string): string {
  return `${operator}-repair`
}

function markPrefix(operator: string): string {
  return `${operator}.setpoint.dev/`
}

export function childLabel(operator: string): string {
  return `${markPrefix(operator)}child`
}

export function marksOf(operator: string, { name, formerNames = [], finalizer: custom }: Named): Marks {
  const prefix = markPrefix(operator)
  const names = [name, ...formerNames]
  const finalizer = custom ?? prefix + name
  return {
    operator,
    prefix,
    names,
    child: childLabel(operator),
    parent: `${prefix}parent`,
    owner: `${prefix}owner`,
    place: `${prefix}place`,
    hash: `${prefix}hash`,
    kept: `${prefix}kept`,
    retain: `${prefix}retain`,
    ttl: `${prefix}ttl`,
    record: `${prefix}${name}.record`,
    formerRecords: names.flatMap((each) => [`${prefix}${each}.record`, `${prefix}${each}.ensured`]).slice(1),
    held: `${prefix}${name}.held`,
    formerHeld: formerNames.map((each) => `${prefix}${each}.held`),
    finalizer,
    pendingFinalizer: `${finalizer}-pending`,
    finalizers: [finalizer, ...names.map((each) => prefix + each)].flatMap((each) => [each, `${each}-pending`]),
  }
}

export function hasFinalizer(object: AnyObject, ...names: readonly string[]): boolean {
  return object.metadata.finalizers?.some((each) => names.includes(each)) ?? false
}

/** The key of the parent that an object names, if it is one of this controller's. */
export function namedParent({ metadata }: AnyObject, marks: Marks): ObjectKey | undefined {
  const mark = metadata.annotations?.[marks.parent] ?? ''
  const slash = mark.indexOf('/')
  return marks.names.includes(mark.slice(0, slash)) ? parseKey(mark.slice(slash + 1)) : undefined
}

/** The key that a child had when it was marked, if it says. */
export function placeOf({ metadata }: AnyObject, marks: Marks): string | undefined {
  const { [marks.place]: place, [marks.owner]: madeFor } = metadata.annotations ?? {}
  // Format 1 marked a child of `create` with the prefix of its name, to which the server added five characters.
  const isPrefix =
    !madeFor && metadata.labels?.[marks.child] === 'created' && place === formatKey(metadata).slice(0, -5)
  return isPrefix ? formatKey(metadata) : place
}

/**
 * Whether one of these field managers wrote a field of metadata on this very object, or `undefined` if the server tracks
 * none. Whoever makes a copy becomes the manager of its fields. A backup tool may restore `managedFields`, but their times
 * are then older than the object.
 */
export function wasWrittenBy(
  metadata: ObjectMeta,
  managers: readonly string[],
  ...path: string[]
): boolean | undefined {
  const { managedFields, creationTimestamp = '' } = metadata
  return managedFields?.some(
    ({ manager = '', time = '', fieldsV1 }) =>
      managers.includes(manager) &&
      time >= creationTimestamp &&
      ['f:metadata', ...path].reduce<unknown>(fieldOf, fieldsV1),
  )
}

/**
 * A parent as its handlers see it. Authors often pass a parent's labels and annotations on to pods, which would
 * restart whenever our bookkeeping changed.
 */
export function withoutMarks(object: AnyObject): AnyObject {
  let { metadata } = object
  for (const field of ['labels', 'annotations'] as const) {
    const entries = Object.entries(metadata[field] ?? {})
    const kept = entries.filter(([key]) => !isBookkeeping(key))
    if (kept.length === entries.length) continue
    const { [field]: _, ...rest } = metadata
    metadata = Object.freeze(kept.length > 0 ? { ...rest, [field]: Object.freeze(Object.fromEntries(kept)) } : rest)
  }
  return metadata === object.metadata ? object : Object.freeze({ ...object, metadata })
}
