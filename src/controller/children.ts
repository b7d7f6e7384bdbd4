import { isApiError } from '../client/errors.ts'
import { cloneJson, hashJson } from '../resource/json.ts'
import { type Kind, resourceName } from '../resource/kind.ts'
import { type AnyObject, formatKey, type KubeObject, type MetadataInput, type ObjectKey } from '../resource/object.ts'
import { foldStringData, isSecret } from '../resource/secrets.ts'
import { clear, deleteChild, waitingFor } from './child-deletion.ts'
import type { ChildOptions } from './context.ts'
import { isStillApplied } from './drift.ts'
import { beforeChildWrite, childKey, childrenOf, clashWith, marked, ownedView, relationOf } from './family.ts'
import type { Origin } from './marks.ts'
import type { EngineCall } from './pass-client.ts'
import type { Pass } from './pass.ts'
import { takeOverFields } from './takeover.ts'

export interface Body {
  readonly metadata: MetadataInput
}

/** Live objects that have been found to match the hash that they carry. */
const verified: WeakSet<AnyObject> = new WeakSet()

export function childId(kind: Kind, key: ObjectKey): string {
  return `${resourceName(kind)}/${formatKey(key)}`
}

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

/** Adds the hash of a body to it. The parent's UID is left out, so that a child restored from backup still matches. */
function withHash(pass: Pass, kind: Kind, body: Body): [Body, string] {
  const { metadata } = body
  const hash = hashJson({
    ...body,
    metadata: {
      ...metadata,
      ownerReferences: metadata.ownerReferences?.filter(({ uid }) => uid !== pass.object.metadata.uid),
    },
    salt: isSecret(kind) ? pass.object.metadata.uid : undefined,
  })
  return [
    { ...body, metadata: { ...metadata, annotations: { ...metadata.annotations, [pass.setup.marks.hash]: hash } } },
    hash,
  ]
}

/** Covers what an apply can change. */
function contentHash(hash: string, live: AnyObject): string {
  return hashJson([hash, { ...live, status: undefined, metadata: { ...live.metadata, resourceVersion: undefined } }])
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
  if (!live) return undefined
  const relation = relationOf(pass, live)
  if (relation === 'foreign' || (relation === 'unowned' && !adopt)) throw clashWith(kind, live)
  if (live.metadata.deletionTimestamp) throw waitingFor(kind, live)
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
  call: EngineCall,
  body: Body,
  propagation: 'Foreground' | 'Orphan',
): Promise<AnyObject> {
  await pass.send({ ...call, verb: 'create', body, dryRun: true }).catch((error: unknown) => {
    // A quota that the old object fills says nothing about the new one.
    if (!isApiError(error, 'AlreadyExists') && !(isApiError(error, 403) && error.message.includes('exceeded quota')))
      throw error
  })
  // A child taken over from another operator is not watched yet, and the watch is what tells when it has gone.
  const isWatched = live.metadata.labels?.[pass.setup.marks.child] !== undefined || pass.setup.dryRun
  await clear(pass, call.kind, isWatched ? live : await remark(pass, call.kind, live, 'used'), propagation)
  if (!pass.setup.dryRun) return pass.send(call)
  const planned = cloneJson(body) as KubeObject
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
  const [body, hash] = withHash(pass, kind, bodyOf(pass, kind, key, 'applied', given))
  const live = await claim(pass, kind, key, options.adopt)
  const sameBody = live?.metadata.annotations?.[marks.hash] === hash
  if (
    live &&
    sameBody &&
    (verified.has(live) || isStillApplied(body, live) || memory.rewritten?.get(id) === contentHash(hash, live))
  ) {
    verified.add(live)
    return skip(pass, kind, live)
  }
  await beforeChildWrite(pass, key)
  // The server ignores a version when it creates, and no stored object has this one: so one that appeared this instant is safe.
  const ifAbsent = { ...body, metadata: { ...body.metadata, resourceVersion: '1' } }
  const creation: EngineCall = { verb: 'apply', kind, name: key.name, namespace: key.namespace, body: ifAbsent }
  let applied: AnyObject
  if (live) {
    if (declaration.formerManagers?.length) await takeOverFields(pass, kind, live)
    const guarded = { ...body, metadata: { ...body.metadata, uid: live.metadata.uid } }
    const update: EngineCall = { ...creation, body: guarded, force: true, before: live, repairs: sameBody }
    applied = await pass.send(update).catch((error: unknown) => {
      if (!options.recreate || !isImmutability(error)) throw error
      return recreate(pass, live, creation, body, options.recreate === 'orphan' ? 'Orphan' : 'Foreground')
    })
  } else applied = await pass.send(creation)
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

export async function replace(pass: Pass, kind: Kind, name: string | ObjectKey, given: object): Promise<AnyObject> {
  const key = childKey(pass, kind, name)
  const [body, hash] = withHash(pass, kind, bodyOf(pass, kind, key, 'replaced', given))
  const live = await claim(pass, kind, key)
  if (live?.metadata.annotations?.[pass.setup.marks.hash] === hash)
    return skip(pass, kind, await remark(pass, kind, live, 'replaced'))
  await beforeChildWrite(pass, key)
  const call: EngineCall = { verb: 'create', kind, name: key.name, namespace: key.namespace, body }
  return live ? recreate(pass, live, call, body, 'Foreground') : pass.send(call)
}

/** Restores the marks of a child whose content is not the operator's to write. */
export async function remark(pass: Pass, kind: Kind, live: AnyObject, origin: Origin): Promise<AnyObject> {
  const { marks } = pass.setup
  const { name, namespace, resourceVersion, labels, ownerReferences } = live.metadata
  const label = labels?.[marks.child]
  if (origin === 'used' ? label : label === origin && relationOf(pass, live) === 'child') return live
  await (origin === 'used' ? pass.confirmParent() : beforeChildWrite(pass, live.metadata))
  const marksToSet =
    origin === 'used'
      ? { labels: { [marks.child]: origin } }
      : marked(pass, live.metadata, origin, { ownerReferences: ownerReferences && [...ownerReferences] })
  return pass.send({
    verb: 'patch',
    type: 'merge',
    kind,
    name,
    namespace,
    body: { metadata: { ...marksToSet, resourceVersion } },
    before: live,
  })
}

export async function create(pass: Pass, kind: Kind, prefix: string | ObjectKey, given: object): Promise<AnyObject> {
  const key = childKey(pass, kind, prefix)
  const body = bodyOf(pass, kind, key, 'created', given)
  await beforeChildWrite(pass, key)
  const metadata = { ...body.metadata, name: undefined, generateName: key.name }
  return pass.send({ verb: 'create', kind, namespace: key.namespace, body: { ...body, metadata } })
}

/** @param kept - Ids of the children that this pass applied. */
export async function prune(pass: Pass, kept: ReadonlySet<string>): Promise<void> {
  const { owned, marks } = pass.setup
  for (const { kind } of owned)
    for (const child of childrenOf(pass, kind))
      if (child.metadata.labels?.[marks.child] === 'applied' && !kept.has(childId(kind, child.metadata)))
        await deleteChild(pass, kind, child)
}
