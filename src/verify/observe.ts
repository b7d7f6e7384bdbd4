/** What a run has left behind so far, in the form that runs are compared in. */
import { ConfigError, messageOf } from '../resource/errors.ts'
import { fieldOf } from '../resource/json.ts'
import type { AnyObject } from '../resource/object.ts'
import { type Run, succeeded } from './run.ts'
import { stepContext } from './script.ts'
import { type ObjectSnapshot, type Snapshot, snapshotOfObject, snapshotOfOutside, type Tally } from './snapshot.ts'
import { changedKinds, isOfKind, parentKinds } from './target.ts'

/** What the author's `outside` says of other systems, if there is one. */
export async function outsideOf(run: Run): Promise<ObjectSnapshot[]> {
  const { verification } = run.target
  if (!verification.outside) return []
  try {
    return [snapshotOfOutside(await verification.outside(stepContext(run)), run.kit.namespace)]
  } catch (error) {
    throw new ConfigError(`"outside" failed: ${messageOf(error)}`)
  }
}

/** Whether a built-in workload controller made the object, and would make it again. */
export function isWorkloadPart({ target }: Run, { kind, metadata }: AnyObject): boolean {
  return (
    ['Pod', 'ReplicaSet', 'ControllerRevision'].includes(kind) &&
    !!metadata.ownerReferences?.some((owner) => /^(apps|batch)\//.test(owner.apiVersion)) &&
    !parentKinds(target.operator).some((each) => each.kind === kind)
  )
}

export async function snapshotOf(run: Run): Promise<Snapshot> {
  const changed = changedKinds(run.target.operator)
  const things = run.mirror.objects
    .filter(({ object }) => changed.some((kind) => isOfKind(object, kind)) && !isWorkloadPart(run, object))
    .map((seen) => snapshotOfObject(seen.kind, seen.object, run.kit.namespace, run.isParent(seen)))
  return { things: [...things, ...(await outsideOf(run))], tallies: talliesOf(run) }
}

function talliesOf(run: Run): Tally[] {
  const tallies = new Map<string, Tally>()
  const deleted = new Set<unknown>()
  for (const write of run.kit.writes.filter((each) => succeeded(each) && !each.subresource)) {
    const identity = run.identityOf(write)
    if (!identity || (write.code !== 201 && write.verb !== 'delete')) continue
    const tally = tallies.get(identity.label) ?? { ...identity, creates: 0, deletes: 0 }
    tallies.set(identity.label, tally)
    // An object that takes a while to go may be asked twice.
    const uid = fieldOf(fieldOf(write.response, 'details') ?? fieldOf(write.response, 'metadata'), 'uid') ?? write
    if (write.code === 201) tally.creates++
    else if (!deleted.has(uid) && deleted.add(uid)) tally.deletes++
  }
  return [...tallies.values()]
}
