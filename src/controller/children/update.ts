/** Brings a live child to its body: by one apply where that is enough, and otherwise by a repair or a new object. */
import { appliedFields, ownershipOf } from '../../cache/transform.ts'
import { type ApiError, isApiError } from '../../client/errors.ts'
import type { Kind } from '../../resource/kind.ts'
import type { AnyObject } from '../../resource/object.ts'
import { isBuiltIn } from '../../resource/readiness.ts'
import type { ChildOptions } from '../api/context.ts'
import { ChildRefusedError } from '../api/errors.ts'
import { repairManager } from '../api/marks.ts'
import { describe } from '../api/report.ts'
import type { ReconcileCall } from '../reconcile/interceptors.ts'
import type { Body } from './body.ts'
import type { ChildClient } from './child-client.ts'
import { lostFields } from './drift.ts'
import { takeOverFields } from './field-managers.ts'
import { formatPath, listFields, type Path, setAt } from './field-set.ts'
import { withTtlExtended } from './jobs.ts'
import { findLeftovers, keptFields, type Leftovers, mayLeaveLeftovers, NO_LEFTOVERS } from './leftovers.ts'
import { recreate } from './recreate.ts'
import { blamesTheChange, isInvalid, isMalformed, refusalOf, stallIfInvalid } from './refusal.ts'
import { createKeeping, rememberReplicas, replicasToKeep, writeKeeping } from './replicas.ts'

/** What an apply makes sure of before it changes the live child. */
interface Precondition {
  /** Whether to fail if anyone has changed the child since, as an autoscaler may have. */
  readonly isExact: boolean
  /** The version of the child that an earlier read of the parent covers. For any other the parent is read again. */
  readonly covered?: AnyObject
}

export async function update(
  children: ChildClient,
  kind: Kind,
  found: AnyObject,
  wanted: Body,
  options: ChildOptions,
): Promise<AnyObject> {
  const { client, parent } = children
  const { marks } = parent
  const covered = (await children.beforeWrite(kind, wanted.metadata, found)) ? found : undefined
  const managers = [...(children.options.formerManagers ?? []), repairManager(marks.operator)]
  // A crash may have come between a repair and the apply after it.
  const mayHaveOthers = managers.length > 1 || ownershipOf(found)?.others.some(([name]) => managers.includes(name))
  const live = (mayHaveOthers && (await takeOverFields(client, kind, found, marks.operator, managers))) || found

  const replicas = replicasToKeep(wanted, live)
  const isHandover = replicas !== undefined && setAt(appliedFields(live), 'spec', 'replicas') !== undefined
  const makeAnew = async (why: string): Promise<AnyObject> => {
    const propagation = options.recreate === 'orphan' ? 'Orphan' : 'Foreground'
    if (replicas) await rememberReplicas(children, kind, wanted, replicas)
    const deleting = (): void =>
      children.warn('Recreating', `Deleting ${describe(kind, live.metadata)} to make it anew. ${why}`)
    return createKeeping(children, kind, wanted, (body) =>
      recreate(children, kind, live, body, 'apply', propagation, deleting),
    )
  }
  const mayRecreate = options.recreate && !holdsOthersObjects(kind)
  const body = withTtlExtended(parent, kind, wanted, live)
  return writeKeeping(children, kind, body, isHandover ? replicas : undefined, (each) =>
    change(children, kind, live, each, { isExact: isHandover, covered }, mayRecreate ? makeAnew : undefined),
  )
}

/** @param makeAnew - Absent if the child must not be recreated. */
async function change(
  children: ChildClient,
  kind: Kind,
  live: AnyObject,
  body: Body,
  precondition: Precondition,
  makeAnew?: (why: string) => Promise<AnyObject>,
): Promise<AnyObject> {
  const {
    client,
    parent: { marks },
  } = children
  const write = (leftovers: Leftovers): Promise<AnyObject> =>
    leftovers.kept.length > 0 && makeAnew
      ? makeAnew(`The API server keeps its ${listFields(leftovers.kept.map(formatPath))}.`)
      : applyOver(children, kind, live, leftovers.body ?? body, leftovers, precondition)
  const isWorthAsking = keptFields(live, marks).length > 0 || mayLeaveLeftovers(body, live)
  try {
    return await write(isWorthAsking ? await findLeftovers(client, kind, body, marks, false) : NO_LEFTOVERS)
  } catch (refusal) {
    if (!isInvalid(refusal) && !blamesTheChange(refusal)) throw refusal
    if (isMalformed(await refusalOf(client, kind, body, live))) stallIfInvalid(refusal)
    const leftovers = isInvalid(refusal) ? await findLeftovers(client, kind, body, marks, true) : NO_LEFTOVERS
    if (leftovers.patch) return write(leftovers).catch(stallIfInvalid)
    const stall = (reason: string, more: string): never => {
      throw new ChildRefusedError(`${refusal.message} ${more}`, { reason, cause: refusal })
    }
    if (!blamesTheChange(refusal))
      return stall('ChangeRefused', 'It has been left as it is, and will be offered again.')
    const edited = listFields(editedByOthers(body, live, refusal).map(formatPath))
    if (makeAnew && !(edited && mayHoldData(kind))) return makeAnew(refusal.message)
    const remedy = edited
      ? `Someone else has changed ${edited}. Ask for the value that it has now.`
      : 'Undo the change.'
    return stall(
      'ImmutableField',
      `Only a new ${kind.kind} could be as its body says, so it has been left as it is. ${remedy}`,
    )
  }
}

/** Whatever is in a namespace, or of a CRD's kind, would be deleted with it. */
export function holdsOthersObjects(kind: Kind): boolean {
  return isBuiltIn(kind) && ['Namespace', 'CustomResourceDefinition'].includes(kind.kind)
}

/** Such a child is never deleted just to undo an edit, as when an administrator has grown a claim. */
function mayHoldData(kind: Kind): boolean {
  return !isBuiltIn(kind) || kind.kind.startsWith('PersistentVolume')
}

/** The fields of a body that a refusal is about, and that someone else has changed. */
function editedByOthers(body: Body, live: AnyObject, { status }: ApiError): Path[] {
  const blamed = status.details?.causes?.map(({ field = '' }) => field.replace(/\[.*|<nil>/, '')) ?? ['']
  const isBlamed = (path: Path): boolean =>
    blamed.some((field) => formatPath(path).startsWith(field) || field.startsWith(formatPath(path)))
  const theirs = ownershipOf(live)?.others.map(([, fields]): unknown => JSON.parse(fields)) ?? []
  return lostFields(body, live).filter(
    (path) => path[0] !== 'metadata' && isBlamed(path) && theirs.some((set) => setAt(set, ...path)),
  )
}

async function applyOver(
  children: ChildClient,
  kind: Kind,
  live: AnyObject,
  body: Body,
  { patch, cleared, kept }: Leftovers,
  { isExact, covered }: Precondition,
): Promise<AnyObject> {
  const { client, parent } = children
  const { operator } = parent.marks
  const { name, namespace, uid } = live.metadata
  let base = live
  if (patch) {
    // A repair is based on a newer version than was covered.
    if (covered) await parent.confirm()
    const fieldManager = repairManager(operator)
    base = await client.call({ verb: 'patch', kind, name, namespace, body: patch, fieldManager })
    if (cleared.length > 0)
      children.warn(
        'FieldsCleared',
        `Removed ${listFields(cleared.map(formatPath))} from ${describe(kind, live.metadata)}. ` +
          'Someone else had set that, and it cannot stand beside what the operator applies.',
      )
    base = (await takeOverFields(client, kind, base, operator, [fieldManager], body)) ?? base
  }
  const annotations = { ...body.metadata.annotations, [parent.marks.kept]: kept[0] && JSON.stringify(kept) }
  const send = (resourceVersion: string | undefined, mayConflict?: boolean): Promise<AnyObject> => {
    const metadata = { ...body.metadata, uid, resourceVersion, annotations }
    const call: ReconcileCall = {
      verb: 'apply',
      kind,
      name,
      namespace,
      body: { ...body, metadata },
      force: true,
      mayConflict,
    }
    return client.call(call)
  }
  const { resourceVersion } = base.metadata
  if (base === covered)
    try {
      return await send(resourceVersion, !isExact)
    } catch (error) {
      if (isExact || !isApiError(error, 409)) throw error
    }
  // The change since may have been the garbage collector's, and the apply would give an orphan its owner back.
  if (covered && !patch) await parent.confirm()
  return send(isExact ? resourceVersion : undefined)
}
