/** Makes a child where there is none, or in place of one that cannot be changed. */
import type { Call } from '../../client/api.ts'
import { isApiError } from '../../client/errors.ts'
import { fieldOf } from '../../resource/json.ts'
import type { Kind } from '../../resource/kind.ts'
import type { AnyObject, ObjectKey } from '../../resource/object.ts'
import { parseQuantity } from '../../resource/quantity.ts'
import { isNamespaceTerminating } from '../api/errors.ts'
import { childId } from '../api/report.ts'
import type { ReconcileCall } from '../reconcile/interceptors.ts'
import type { Parent } from '../reconcile/parent.ts'
import { type Body, standIn } from './body.ts'
import type { ChildClient } from './child-client.ts'
import { deleteAndWait, waitingFor } from './delete.ts'
import { hasContent } from './drift.ts'
import { withTtlExtended } from './jobs.ts'
import { takesOwnerReference } from './ownership.ts'
import { isInvalid, refusalOf, stallIfInvalid } from './refusal.ts'

type Verb = 'create' | 'apply'

function creationOf(parent: Parent, kind: Kind, given: Body, verb: Verb): Call {
  const body = withTtlExtended(parent, kind, given)
  const { name, namespace } = body.metadata
  // `resourceVersion: '1'` makes an apply create-only: it gets a 409 if the object exists.
  const metadata = verb === 'apply' ? { ...body.metadata, resourceVersion: '1' } : body.metadata
  return {
    verb,
    kind,
    name,
    namespace,
    body: { ...body, metadata },
    fieldValidation: verb === 'create' ? 'Strict' : undefined,
  }
}

export async function createChild(children: ChildClient, kind: Kind, body: Body, verb: Verb): Promise<AnyObject> {
  await children.beforeWrite(kind, body.metadata)
  return children.client
    .call(creationOf(children.parent, kind, body, verb))
    .catch((error: unknown) => afterRefusal(children, body, error))
}

function afterRefusal(children: ChildClient, body: Body, error: unknown): AnyObject {
  if (isInvalid(error)) stallIfInvalid(error)
  children.passOverTerminating(body.metadata, error)
  return standIn(body)
}

/** Whether a child can be created at once: nothing suggests that its name is taken, and nothing is on record for it. */
export function seemsNew(children: ChildClient, kind: Kind, key: ObjectKey, hash: string): boolean {
  const { object, record } = children.parent
  if (!children.expectsFreeNames || children.view(kind).get(key)) return false
  const id = childId(kind, key)
  // A parent must not get a finalizer and an anchor for a child that turns out to be someone else's.
  const needsHolding = !takesOwnerReference(object, key) && !record.anchored
  return !needsHolding && !record.jobs?.[id] && !record.replicas?.[id] && !children.fights.wasDeleted(kind, key, hash)
}

/**
 * Creates a child without looking first, which changes nothing if its name is taken. It then gives `undefined`, and
 * the reconcile looks first from there on.
 */
export async function createIfAbsent(
  children: ChildClient,
  kind: Kind,
  body: Body,
  verb: Verb,
): Promise<AnyObject | undefined> {
  const { client, parent } = children
  await children.beforeWrite(kind, body.metadata)
  const call: ReconcileCall = { ...creationOf(parent, kind, body, verb), mayConflict: true }
  try {
    return await client.call(call)
  } catch (error) {
    // Validation, admission and quotas may refuse before the server notices that the name is taken.
    const isRefusal = isInvalid(error) || isApiError(error, 400) || isApiError(error, 403)
    const isTaken =
      isApiError(error, 409) || (isRefusal && (await client.find(kind, body.metadata, { metadataOnly: true })))
    if (!isTaken) return afterRefusal(children, body, error)
    children.expectsFreeNames = false
    return undefined
  }
}

/** Ends the reconcile until a child is gone, unless it is going with its namespace and so cannot be made again. */
export async function whileDeleting(children: ChildClient, kind: Kind, live: AnyObject): Promise<AnyObject> {
  const isElsewhere =
    kind.scope === 'Namespaced' && live.metadata.namespace !== children.parent.object.metadata.namespace
  const refusal = isElsewhere && (await refusalOf(children.client, kind, live, live))
  if (!isNamespaceTerminating(refusal)) throw waitingFor(kind, live)
  children.passOverTerminating(live.metadata, refusal)
  return live
}

/** Deletes a child and makes it anew, but only once the server has agreed to the new body. */
export async function recreate(
  children: ChildClient,
  kind: Kind,
  live: AnyObject,
  body: Body,
  verb: Verb,
  propagation: 'Foreground' | 'Orphan',
  onDelete?: () => void,
): Promise<AnyObject> {
  const { client, parent } = children
  const refusal = await refusalOf(client, kind, body, live)
  if (isInvalid(refusal)) stallIfInvalid(refusal)
  const mayFit = quotaRefusalOf(refusal) && asksForTheSame(kind, body, live)
  if (refusal && !(mayFit && fitsOnceFreed(refusal, await refusalOf(client, kind, live, live)))) {
    children.passOverTerminating(live.metadata, refusal)
    return live
  }
  onDelete?.()
  // A child taken over from another operator gets our label first, because the watch is what tells when it has gone.
  await deleteAndWait(children, kind, await children.mark(kind, live, 'used'), propagation)
  return client.call(creationOf(parent, kind, body, verb))
}

/**
 * Whether a replacement takes from every quota what the old object does. The server names only the first quota that
 * refuses, so its answer cannot show that. Quotas count the objects of any kind, and look inside these three.
 */
function asksForTheSame({ group, kind }: Kind, body: Body, live: AnyObject): boolean {
  if (group === '' && kind === 'PersistentVolumeClaim') return false
  const charged = (object: object): object => {
    const field = (name: string): unknown => fieldOf(fieldOf(object, 'spec'), name)
    const items = (name: string): unknown[] => [field(name) ?? []].flat()
    if (kind === 'Service') return { type: field('type') ?? 'ClusterIP', ports: items('ports').length }
    const resources = [...items('initContainers'), ...items('containers')].map((each) => fieldOf(each, 'resources'))
    return { resources, scopes: ['resources', 'priorityClassName', 'activeDeadlineSeconds', 'affinity'].map(field) }
  }
  return group !== '' || !['Pod', 'Service'].includes(kind) || hasContent(charged(body), charged(live))
}

interface QuotaRefusal {
  readonly quota: string
  readonly requested: ReadonlyMap<string, number>
  readonly used: ReadonlyMap<string, number>
  readonly limited: ReadonlyMap<string, number>
}

function amounts(text: string): Map<string, number> {
  const pairs = text.split(',').map((pair) => pair.split('='))
  return new Map(pairs.map(([resource = '', quantity = '']) => [resource, parseQuantity(quantity)]))
}

function quotaRefusalOf(error: unknown): QuotaRefusal | undefined {
  const message = isApiError(error, 403) ? (error.status.message ?? '') : ''
  const [, quota, requested = '', used = '', limited = ''] =
    /exceeded quota: (\S+), requested: (\S+), used: (\S+), limited: (\S+)/.exec(message) ?? []
  if (!quota) return undefined
  return { quota, requested: amounts(requested), used: amounts(used), limited: amounts(limited) }
}

/**
 * @param forNew - The server's refusal to create the replacement.
 * @param forOld - Its refusal to create a second copy of the old object, which says how much that one takes.
 */
function fitsOnceFreed(forNew: unknown, forOld: unknown): boolean {
  const [wanted, freed] = [quotaRefusalOf(forNew), quotaRefusalOf(forOld)]
  if (!wanted || wanted.quota !== freed?.quota) return false
  return [...wanted.requested].every(([resource, amount]) => {
    const [used = Infinity, limit = 0] = [wanted.used.get(resource), wanted.limited.get(resource)]
    return used - (freed.requested.get(resource) ?? 0) + amount <= limit
  })
}
