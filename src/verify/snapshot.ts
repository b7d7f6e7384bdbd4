/** The state of a run, without what differs from run to run by design: its namespace, UIDs, times and versions. */
import { cloneJson, fieldOf, isJsonObject } from '../resource/json.ts'
import { externalKind, type Kind } from '../resource/kind.ts'
import type { AnyObject, ObjectKey } from '../resource/object.ts'
import { isSecret, maskSecret } from '../resource/secrets.ts'

/** Names an object in the same way in every run. */
export interface LabelledObject {
  readonly kind: Kind
  readonly name: string
  /** The kind, and the name with its namespace unless that is the run's. */
  readonly label: string
}

export interface ObjectSnapshot extends LabelledObject {
  readonly fields: Fields
  readonly isParent: boolean
  readonly hasGeneratedName: boolean
}

/** How often the operator has created and deleted objects of one name. */
export interface Tally extends LabelledObject {
  creates: number
  deletes: number
}

export interface Snapshot {
  readonly things: readonly ObjectSnapshot[]
  readonly tallies: readonly Tally[]
}

/** Each leaf of an object as JSON, by path. */
export type Fields = ReadonlyMap<string, string>

const UUID = /\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b/g
const TIME = /\b\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)/g

/** Counters, allocations, and the engine's annotations, other than the one that names a child's parent. */
const BOOKKEEPING = new RegExp(
  [
    /^metadata\.(name|namespace|uid|resourceVersion|generation|creationTimestamp|managedFields)\b/,
    /^metadata\.annotations\["(deployment\.kubernetes\.io\/revision|deprecated\.daemonset\.template\.generation)"\]/,
    /^metadata\.annotations\["[^"]*\.setpoint\.dev\/(?!parent")/,
    /^metadata\.annotations\["(pv|volume|volume\.beta)\.kubernetes\.io\/(bind|bound|selected|storage-provisioner)/,
    /^metadata\.ownerReferences\[.*\]\.blockOwnerDeletion$/,
    /^status\b.*\.(observedGeneration|lastEvaluation)$/,
  ]
    .map(({ source }) => source)
    .join('|'),
)
const ALLOCATED = /^spec\.(clusterIPs?|healthCheckNodePort|ports\[.*\]\.nodePort)\b/

export function neutral(text: string, namespace: string): string {
  return text.replaceAll(namespace, '<namespace>').replace(UUID, '<uid>').replace(TIME, '<time>')
}

export function identify(kind: Kind, { name, namespace }: ObjectKey, home: string): LabelledObject {
  const place = namespace && namespace !== home ? `${namespace}/` : ''
  const key = (place + name).replaceAll(home, '<namespace>')
  return { kind, name, label: `${kind.kind} ${key}` }
}

export function pathStep(path: string, key: string): string {
  return /^[\w-]+$/.test(key) ? `${path}${path && '.'}${key}` : `${path}[${JSON.stringify(key)}]`
}

/** Items go by `name` or `type` where that tells them apart, so that one more item does not shift the others. */
export function itemNames(items: readonly unknown[]): string[] {
  for (const key of ['name', 'type']) {
    const names = items.map((item) => fieldOf(item, key))
    if (names.every((name) => typeof name === 'string') && new Set(names).size === names.length) return names
  }
  return items.map((_, i) => String(i))
}

/** Calls `visit` for each leaf. An empty object or list is one. */
export function eachLeaf(
  value: unknown,
  visit: (path: string, leaf: unknown, keys: readonly string[]) => void,
  path: string = '',
  keys: readonly string[] = [],
): void {
  if (Array.isArray(value) && value.length > 0)
    itemNames(value).forEach((name, i) => eachLeaf(value[i], visit, `${path}[${name}]`, [...keys, String(i)]))
  else if (isJsonObject(value) && Object.keys(value).length > 0)
    for (const [key, each] of Object.entries(value)) eachLeaf(each, visit, pathStep(path, key), [...keys, key])
  else if (value !== undefined) visit(path, value, keys)
}

/** An object's fields, as they are. The values of a Secret must have been masked. */
export function fieldsOf(object: AnyObject): Map<string, string> {
  const fields = new Map<string, string>()
  const { finalizers } = object.metadata
  eachLeaf({ ...object, metadata: { ...object.metadata, finalizers: finalizers?.toSorted() } }, (path, leaf) => {
    if (!BOOKKEEPING.test(path) && !(object.kind === 'Service' && ALLOCATED.test(path)))
      fields.set(path, JSON.stringify(leaf))
  })
  return fields
}

/** Only a parent's status is the operator's work. */
export function snapshotOfObject(kind: Kind, object: AnyObject, home: string, isParent: boolean): ObjectSnapshot {
  const { metadata } = object
  const annotations = Object.entries(metadata.annotations ?? {}).map(([key, text]) => [key, neutral(text, home)])
  // A Secret's annotations are normalized first, since masking replaces them with a hash.
  const safe =
    isSecret(object) && annotations.length > 0
      ? maskSecret({ ...object, metadata: { ...metadata, annotations: Object.fromEntries(annotations) } })
      : maskSecret(object)
  const fields = [...fieldsOf(safe)]
    .filter(([path]) => isParent || !/^status\b/.test(path))
    .map(([path, value]) => [neutral(path, home), neutral(value, home)] as const)
  return {
    ...identify(kind, metadata, home),
    fields: new Map(fields),
    isParent,
    hasGeneratedName: metadata.generateName !== undefined,
  }
}

/** Stands for other systems among the kinds. */
const OUTSIDE: Kind = externalKind({
  group: 'verify.setpoint.dev',
  version: 'v1',
  kind: 'Outside',
  plural: 'outsides',
  scope: 'Cluster',
})

export function snapshotOfOutside(state: unknown, home: string): ObjectSnapshot {
  const fields = new Map<string, string>()
  // An empty list says the same as none.
  eachLeaf(cloneJson({ state }), (path, leaf) => {
    if (typeof leaf !== 'object') fields.set(neutral(path, home), neutral(JSON.stringify(leaf), home))
  })
  return { kind: OUTSIDE, name: '', label: 'Outside the cluster', fields, isParent: false, hasGeneratedName: false }
}
