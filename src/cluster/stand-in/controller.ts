/** What the stand-in's controllers have in common. */
import type { Client } from '../../client/api.ts'
import { timestamp } from '../../resource/conditions.ts'
import { fieldOf, isJsonObject, sortedJson } from '../../resource/json.ts'
import { type DraftOf, type Kind, sameKind } from '../../resource/kind.ts'
import type { KubeObject, OwnerReference } from '../../resource/object.ts'
import { type Labels, matchesLabels, requirementsOf } from '../../resource/selector.ts'
import type { ServerFacts } from './discovery.ts'
import type { Change, Entry, Objects } from './objects.ts'

export interface Context {
  /** Its writes return once `objects` shows them. */
  readonly client: Client
  readonly objects: Objects
  readonly server: ServerFacts
  /** The cluster's certificate authority, in PEM. */
  readonly ca: string
  /** Whether a time, in milliseconds since 1970, has come. If not, the object is synced again then. */
  hasCome(time: number): boolean
}

export interface Controller {
  /** The UIDs of the objects to sync after a change. */
  affected(change: Change, objects: Objects): readonly string[]
  /** What it throws is retried. */
  sync(entry: Entry, context: Context): Promise<unknown>
}

interface Triggers {
  /** A change to one of these syncs its controller, or if it has none, all that might adopt it. */
  readonly owns?: readonly Kind[]
  /** A change to one of these syncs all objects in its namespace. */
  readonly watches?: readonly Kind[]
}

export function controllerFor<K extends Kind>(
  kind: K,
  { owns = [], watches = [] }: Triggers,
  sync: (object: DraftOf<K>, context: Context) => Promise<unknown>,
): Controller {
  return {
    affected({ kind: changed, object, old }, objects) {
      const isAmong = (kinds: readonly Kind[]): boolean => kinds.some((each) => sameKind(each, changed))
      const owner = controllerOf(object)?.uid
      if (isAmong(watches) || (isAmong(owns) && !owner))
        return uidsOf(objects.list(kind, kind.scope === 'Cluster' ? undefined : object.metadata.namespace))
      if (isAmong(owns)) return [owner, old && controllerOf(old)?.uid].filter((uid) => uid !== undefined)
      return isAmong([kind]) ? [object.metadata.uid] : []
    },
    sync: async (entry, context) => sameKind(entry.kind, kind) && sync(entry.object, context),
  }
}

export function uidsOf(objects: readonly KubeObject[]): string[] {
  return objects.map(({ metadata }) => metadata.uid)
}

export function controllerOf({ metadata }: KubeObject): OwnerReference | undefined {
  return metadata.ownerReferences?.find(({ controller }) => controller)
}

export function referenceTo({ apiVersion, kind, metadata: { name, uid } }: KubeObject): OwnerReference {
  return { apiVersion, kind, name, uid, controller: true, blockOwnerDeletion: true }
}

export function isTerminating({ metadata }: KubeObject): boolean {
  return metadata.deletionTimestamp !== undefined
}

export function oldestFirst({ metadata: a }: KubeObject, { metadata: b }: KubeObject): number {
  return `${a.creationTimestamp} ${a.name}` < `${b.creationTimestamp} ${b.name}` ? -1 : 1
}

/** A number, or a percentage of `total`. */
export function amountOf(value: string | number | undefined, total: number, round: (n: number) => number): number {
  return typeof value === 'string' ? round((parseInt(value) * total) / 100) : (value ?? 0)
}

/** Deletes this very object, and no later one of its name. */
export async function remove({ client }: Context, kind: Kind, { metadata }: KubeObject): Promise<void> {
  if (!metadata.deletionTimestamp) await client.delete(kind, metadata, { uid: metadata.uid })
}

/** A merge patch that gets a 409 if the object has changed since it was read. */
export function patchMetadata(
  { client }: Context,
  { kind, object: { metadata } }: Entry,
  change: Pick<KubeObject['metadata'], 'finalizers' | 'ownerReferences'>,
): Promise<KubeObject> {
  return client.patch(kind, metadata, { metadata: { ...change, resourceVersion: metadata.resourceVersion } })
}

export async function dropFinalizer(context: Context, entry: Entry, finalizer: string): Promise<void> {
  const { finalizers = [] } = entry.object.metadata
  if (finalizers.includes(finalizer))
    await patchMetadata(context, entry, { finalizers: finalizers.filter((each) => each !== finalizer) })
}

/** The children of `owner`, after it has adopted the orphans that its selector matches and released those that it does not. */
export async function claimChildren<K extends Kind>(
  context: Context,
  { kind: ownerKind, object: owner }: Entry,
  kind: K,
  selector: Labels | undefined,
  isMember: (child: KubeObject) => boolean = () => true,
): Promise<DraftOf<K>[]> {
  const { client, objects } = context
  const { uid, namespace } = owner.metadata
  const requirements = requirementsOf(selector)
  for (const object of isTerminating(owner) ? [] : objects.list(kind, namespace)) {
    const { labels, ownerReferences = [] } = object.metadata
    const matches = matchesLabels(requirements, labels) && isMember(object)
    const controller = controllerOf(object)
    const others = ownerReferences.filter((each) => each.uid !== uid)
    if (controller?.uid === uid && !matches) await patchMetadata(context, { kind, object }, { ownerReferences: others })
    if (controller || !matches || isTerminating(object)) continue
    // The child may be an orphan because this owner is being deleted, and its watch may not have said so yet.
    const live = await client.get(ownerKind, owner.metadata, { metadataOnly: true })
    if (live.metadata.uid !== uid || isTerminating(live)) break
    await patchMetadata(context, { kind, object }, { ownerReferences: [...others, referenceTo(owner)] })
  }
  return childrenOf(context, owner, kind)
}

/** Oldest first. */
export function childrenOf<K extends Kind>({ objects }: Context, owner: KubeObject, kind: K): DraftOf<K>[] {
  const { uid } = owner.metadata
  return objects
    .dependentsOf(uid)
    .filter((each) => sameKind(each.kind, kind) && controllerOf(each.object)?.uid === uid)
    .map(({ object }) => object)
    .sort(oldestFirst)
}

/** The server leaves out zeros and empty lists, so they do not count as a difference. */
export function isSame(a: unknown, b: unknown): boolean {
  return sortedJson(pruned(a)) === sortedJson(pruned(b))
}

function pruned(value: unknown): unknown {
  if (Array.isArray(value)) return value.length > 0 ? value.map(pruned) : undefined
  if (!isJsonObject(value)) return value || undefined
  const entries = Object.entries(value).map(([key, each]) => [key, pruned(each)] as const)
  return entries.some(([, each]) => each !== undefined) ? Object.fromEntries(entries) : undefined
}

/** Replaces the status, if it differs. */
export async function writeStatus<K extends Kind>(
  { client }: Context,
  kind: K,
  object: DraftOf<K>,
  status: DraftOf<K> extends { status?: infer Status } ? Status : never,
): Promise<DraftOf<K>> {
  if (isSame(fieldOf(object, 'status'), status)) return object
  const { name, namespace } = object.metadata
  return client.call({ verb: 'update', kind, name, namespace, subresource: 'status', body: { ...object, status } })
}

export interface Condition {
  type: string
  status: string
  reason?: string
  message?: string
  lastTransitionTime?: string
  lastUpdateTime?: string
}

/** Adds or replaces a condition. Its transition time moves only when its status does. */
export function setCondition<T extends Condition>(conditions: readonly T[] | undefined = [], next: T): T[] {
  const old = conditions.find(({ type }) => type === next.type)
  const condition = { ...next, lastTransitionTime: old?.status === next.status ? old.lastTransitionTime : timestamp() }
  return old ? conditions.map((each) => (each === old ? condition : each)) : [...conditions, condition]
}

export function trueCondition<T extends Condition>(conditions: readonly T[] | undefined, type: string): T | undefined {
  return conditions?.find((each) => each.type === type && each.status === 'True')
}
