import { randomInt } from 'node:crypto'
import { isApiError } from '../client/errors.ts'
import { cloneJson, hashJson } from '../resource/json.ts'
import type { Kind } from '../resource/kind.ts'
import type { AnyObject, KubeObject, MetadataInput, ObjectKey } from '../resource/object.ts'
import { foldStringData, isSecret } from '../resource/secrets.ts'
import { clear, deleteChild, waitingFor } from './child-deletion.ts'
import type { ChildOptions } from './context.ts'
import { hasContent, isStillApplied } from './drift.ts'
import { beforeChildWrite, childId, childrenOf, clashWith, hasForeignHash, ownedView, remark } from './family.ts'
import { isNamespaceTerminating } from './failure.ts'
import { expiredJob, withTtlWithheld } from './jobs.ts'
import type { Origin } from './marks.ts'
import { marked, relationOf, takesOwnerReference } from './ownership.ts'
import type { EngineCall } from './pass-client.ts'
import type { Pass } from './pass.ts'
import { fitsOnceFreed, isOverQuota } from './quota.ts'
import type { FinishedJob } from './record.ts'
import { takeOverFields } from './takeover.ts'

export interface Body {
  readonly metadata: MetadataInput
}

/** Live objects that have been found to match the hash that they carry. */
const verified: WeakSet<AnyObject> = new WeakSet()

/** The characters and lengths that the API server uses for `generateName`. */
const SUFFIX = { letters: 'bcdfghjklmnpqrstvwxz2456789', length: 5, longestPrefix: 58 }

/** The author's body, completed and marked. */
export function bodyOf(pass: Pass, kind: Kind, key: ObjectKey, origin: Origin, given: object): Body {
  const {
    status: _,
    metadata: input,
    ...content
  } = (isSecret(kind) ? foldStringData(given) : given) as Partial<Body> & { status?: unknown }
  const { labels, annotations, finalizers, ownerReferences } = input ?? {}
  const metadata = marked(pass, key, origin, {
    name: key.name,
    namespace: key.namespace,
    annotations,
    finalizers,
    ownerReferences,
    labels: { 'app.kubernetes.io/managed-by': pass.setup.operator, ...labels },
  })
  const body = { ...content, apiVersion: kind.apiVersion, kind: kind.kind, metadata }
  if (isSecret(kind)) pass.api.secrets.add(body)
  return body
}

/**
 * Adds the hash of a body to it. The parent's UID is left out, so that a child restored from backup still matches.
 * The hash is a stored format: if it covered other marks than these, an upgrade would run every replaced Job again.
 */
function withHash({ object, marks }: Pass, kind: Kind, key: ObjectKey, body: Body): [Body, string] {
  const { metadata } = body
  const unhashed = { [marks.owner]: undefined, ...(takesOwnerReference(object, key) && { [marks.place]: undefined }) }
  const hash = hashJson({
    ...body,
    metadata: {
      ...metadata,
      annotations: { ...metadata.annotations, ...unhashed },
      ownerReferences: metadata.ownerReferences?.filter(({ uid }) => uid !== object.metadata.uid),
    },
    salt: isSecret(kind) ? object.metadata.uid : undefined,
  })
  return [{ ...body, metadata: { ...metadata, annotations: { ...metadata.annotations, [marks.hash]: hash } } }, hash]
}

/** Covers what an apply can change. */
function contentHash(hash: string, live: AnyObject): string {
  return hashJson([hash, { ...live, status: undefined, metadata: { ...live.metadata, resourceVersion: undefined } }])
}

/** What a handler gets for a child that is not stored: a Job that has expired, or one in a terminating namespace. */
export function standIn(body: Body, finished?: FinishedJob): AnyObject {
  const metadata = { ...body.metadata, uid: finished?.uid ?? '', resourceVersion: '' }
  return cloneJson<object>({ ...body, metadata, status: finished?.status }) as KubeObject
}

/**
 * Lets the handler go on past a child that a terminating namespace refuses, as if that namespace had deleted the child
 * at once. The handler then reaches its other children, so `prune` knows what is wanted. The wait is reported at the end.
 */
function passOverTerminating(pass: Pass, key: ObjectKey, error: unknown): void {
  if (!isNamespaceTerminating(error) || pass.finalizing || key.namespace === pass.object.metadata.namespace) throw error
  pass.terminating ??= error
}

/** The server's refusal of a create that is only tried, or `undefined` if nothing but the name is in its way. */
async function refusalOf(pass: Pass, kind: Kind, { metadata, ...content }: Body | AnyObject): Promise<unknown> {
  const { name, namespace, labels, annotations } = metadata
  const body = { ...content, metadata: { name, namespace, labels, annotations } }
  try {
    await pass.send({ verb: 'create', kind, name, namespace, body, dryRun: true })
    return undefined
  } catch (error) {
    if (!isApiError(error)) throw error
    return error.reason === 'AlreadyExists' ? undefined : error
  }
}

/** Ends the reconcile until a child is gone, unless it is going with its namespace and so cannot be made again. */
export async function whileDeleting(pass: Pass, kind: Kind, live: AnyObject): Promise<AnyObject> {
  const isElsewhere = kind.scope === 'Namespaced' && live.metadata.namespace !== pass.object.metadata.namespace
  const refusal = isElsewhere && (await refusalOf(pass, kind, live))
  if (!isNamespaceTerminating(refusal)) throw waitingFor(kind, live)
  passOverTerminating(pass, live.metadata, refusal)
  return live
}

export async function createChild(
  pass: Pass,
  kind: Kind,
  key: ObjectKey,
  body: Body,
  verb: 'create' | 'apply' = 'create',
): Promise<AnyObject> {
  await beforeChildWrite(pass, key)
  return pass.send(creationOf(pass, kind, body, verb)).catch((error: unknown) => {
    passOverTerminating(pass, key, error)
    return standIn(body)
  })
}

function creationOf(pass: Pass, kind: Kind, given: Body, verb: 'create' | 'apply'): EngineCall & { body: Body } {
  const body = withTtlWithheld(pass, kind, given)
  const { name, namespace } = body.metadata
  // `resourceVersion: '1'` makes an apply create-only: it gets a 409 if the object exists.
  const metadata = verb === 'apply' ? { ...body.metadata, resourceVersion: '1' } : body.metadata
  return { verb, kind, name, namespace, body: { ...body, metadata } }
}

/** The object with a child's name. One without the label is not cached, so a miss asks the server. */
export async function findChild(pass: Pass, kind: Kind, key: ObjectKey): Promise<AnyObject | undefined> {
  const cached = pass.api.see(ownedView(pass, kind).get(key))
  if (cached && relationOf(pass, cached) !== 'leftover') return cached
  // What the cache shows as a leftover may have been orphaned, to be kept.
  const live = await pass.fetch(kind, key)
  if (!live || relationOf(pass, live) !== 'leftover') return live
  await clear(pass, kind, live)
  return undefined
}

/** The live object, if it is one that this parent may write. */
async function claim(pass: Pass, kind: Kind, key: ObjectKey, adopt?: boolean): Promise<AnyObject | undefined> {
  const live = await findChild(pass, kind, key)
  const relation = live && relationOf(pass, live)
  if (live && (relation === 'foreign' || relation === 'inherited' || (relation === 'unowned' && !adopt)))
    throw clashWith(kind, live)
  return live
}

function skip(pass: Pass, kind: Kind, live: AnyObject): AnyObject {
  if (pass.setup.onReconcile) pass.skipped.push({ kind, name: live.metadata.name, namespace: live.metadata.namespace })
  return live
}

/** Deletes a child and makes it anew, but only once the server has agreed to the new body. */
async function recreate(
  pass: Pass,
  live: AnyObject,
  call: EngineCall & { body: Body },
  propagation: 'Foreground' | 'Orphan',
): Promise<AnyObject> {
  const { kind, body } = call
  const refusal = await refusalOf(pass, kind, body)
  // The server names only the first quota that refuses, so for a claim no sum is proof enough.
  const mayFit = isOverQuota(refusal) && kind.kind !== 'PersistentVolumeClaim'
  if (refusal && !(mayFit && fitsOnceFreed(refusal, await refusalOf(pass, kind, live)))) {
    passOverTerminating(pass, live.metadata, refusal)
    return live
  }
  // A child taken over from another operator is not watched yet, and the watch is what tells when it has gone.
  const isWatched = live.metadata.labels?.[pass.marks.child] !== undefined || pass.setup.dryRun
  await clear(pass, kind, isWatched ? live : await remark(pass, kind, live, 'used'), propagation)
  if (!pass.setup.dryRun) return pass.send(call)
  const planned = cloneJson({
    ...body,
    metadata: { ...body.metadata, resourceVersion: undefined },
  }) as Body as KubeObject
  pass.api.record(call, undefined, planned)
  return planned
}

export async function apply(
  pass: Pass,
  kind: Kind,
  key: ObjectKey,
  given: object,
  options: ChildOptions = {},
): Promise<AnyObject> {
  const {
    setup: { marks, declaration, dryRun },
    memory,
  } = pass
  const id = childId(kind, key)
  const [wanted, hash] = withHash(pass, kind, key, bodyOf(pass, kind, key, 'applied', given))
  const live = await claim(pass, kind, key, options.adopt)
  const finished = expiredJob(pass, id, hash, live)
  if (finished) return standIn(wanted, finished)
  if (live?.metadata.deletionTimestamp) return whileDeleting(pass, kind, live)
  const body = withTtlWithheld(pass, kind, wanted, live)
  const sameBody = live?.metadata.annotations?.[marks.hash] === hash && relationOf(pass, live) === 'child'
  if (
    live &&
    sameBody &&
    (verified.has(live) || isStillApplied(body, live) || memory.rewritten?.get(id) === contentHash(hash, live))
  ) {
    verified.add(live)
    return skip(pass, kind, live)
  }
  let applied: AnyObject
  if (live) {
    await beforeChildWrite(pass, key)
    if (declaration.formerManagers?.length) await takeOverFields(pass, kind, live)
    const guarded = { ...body, metadata: { ...body.metadata, uid: live.metadata.uid } }
    const update: EngineCall = {
      verb: 'apply',
      kind,
      ...key,
      body: guarded,
      force: true,
      before: live,
      repairs: sameBody,
    }
    applied = await pass.send(update).catch((error: unknown) => {
      if (!options.recreate || !isImmutability(error)) throw error
      const propagation = options.recreate === 'orphan' ? 'Orphan' : 'Foreground'
      return recreate(pass, live, creationOf(pass, kind, wanted, 'apply'), propagation)
    })
  } else applied = await createChild(pass, kind, key, wanted, 'apply')
  // A mutating webhook can make the stored object differ for good.
  if (dryRun || isStillApplied(body, applied)) memory.rewritten?.delete(id)
  else (memory.rewritten ??= new Map()).set(id, contentHash(hash, applied))
  return applied
}

function isImmutability(error: unknown): boolean {
  const causes = isApiError(error, 422) ? (error.status.details?.causes ?? []) : []
  const phrases = /immutable|may not change|cannot change|updates to .* are forbidden|updates may not/i
  return causes.some(({ field, message = '' }) => field !== 'metadata.uid' && phrases.test(message))
}

export async function replace(pass: Pass, kind: Kind, key: ObjectKey, given: object): Promise<AnyObject> {
  const [body, hash] = withHash(pass, kind, key, bodyOf(pass, kind, key, 'replaced', given))
  pass.needsRecord = true
  const live = await claim(pass, kind, key)
  const finished = expiredJob(pass, childId(kind, key), hash, live)
  if (finished) return standIn(body, finished)
  if (!live) return createChild(pass, kind, key, body)
  if (live.metadata.deletionTimestamp) return whileDeleting(pass, kind, live)
  // The hash of a restored child may cover its old namespace, so such a child is compared by its content.
  const isUnchanged = hasForeignHash(pass, live)
    ? [body, withTtlWithheld(pass, kind, body)].some((each) => hasContent(each, live))
    : live.metadata.annotations?.[pass.marks.hash] === hash
  if (isUnchanged) return skip(pass, kind, await remark(pass, kind, live, 'replaced', hash))
  await beforeChildWrite(pass, key)
  return recreate(pass, live, creationOf(pass, kind, body, 'create'), 'Foreground')
}

/** The name is chosen here, so that the child can carry it as a mark, and a create whose reply is lost can be looked up. */
export async function create(pass: Pass, kind: Kind, prefix: ObjectKey, given: object): Promise<AnyObject> {
  const suffix = Array.from({ length: SUFFIX.length }, () => SUFFIX.letters[randomInt(SUFFIX.letters.length)]).join('')
  const key = { ...prefix, name: prefix.name.slice(0, SUFFIX.longestPrefix) + suffix }
  const body = bodyOf(pass, kind, key, 'created', given)
  pass.needsRecord = true
  await beforeChildWrite(pass, key)
  const metadata = { ...body.metadata, generateName: prefix.name }
  return pass.send({ verb: 'create', kind, ...key, body: { ...body, metadata } })
}

export async function remove(
  pass: Pass,
  kind: Kind,
  key: ObjectKey,
  propagation?: 'Background' | 'Foreground' | 'Orphan',
): Promise<void> {
  const child = ownedView(pass, kind).get(key)
  const isOurs = child && ['child', 'restored'].includes(relationOf(pass, child))
  if (isOurs) await deleteChild(pass, kind, child, propagation)
  if (child && !isOurs) return
  delete pass.record.children?.[childId(kind, key)]
  delete pass.record.jobs?.[childId(kind, key)]
}

/** @param kept - Ids of the children that this pass applied. */
export async function prune(pass: Pass, kept: ReadonlySet<string>): Promise<void> {
  const { setup, marks, record } = pass
  for (const { kind } of setup.owned)
    for (const child of childrenOf(pass, kind))
      if (child.metadata.labels?.[marks.child] === 'applied' && !kept.has(childId(kind, child.metadata)))
        await deleteChild(pass, kind, child)
  for (const [id, { applied }] of Object.entries(record.jobs ?? {}))
    if (applied && !kept.has(id)) delete record.jobs?.[id]
}
