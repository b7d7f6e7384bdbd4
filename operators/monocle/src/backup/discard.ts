/**
 * Deletes a backup's snapshot, and then the backup. It is the only code that deletes a snapshot.
 *
 * A good snapshot goes only if nothing is restoring it, and another good one is seen in the same repository. There is no
 * finalizer, so deleting an instance, a namespace or the CRD deletes no snapshot.
 */
import type { ContextWith, Watch, Writes } from 'setpoint'
import type { ConfigMap, PersistentVolumeClaim, Pod, Secret } from 'setpoint/kinds'
import { type Condition, progressing, recheck, stalled } from '../condition.ts'
import { Monocle } from '../monocle.ts'
import { reachInstance } from './instance.ts'
import { type BackupObject, isKept, MonocleBackup } from './kind.ts'
import { isSamePlace, placeOf } from './repository.ts'
import { Refusal } from './search.ts'
import { deleteSnapshot, isComplete, listSnapshots, register, type Snapshot } from './snapshots.ts'
import { isSnapshotOf } from './take.ts'

type Discarder = ContextWith<{
  parent: typeof MonocleBackup
  reads: typeof Secret | typeof ConfigMap | typeof PersistentVolumeClaim
  watches: Watch<typeof Monocle, 'restoring' | 'folder'> | Watch<typeof Pod, 'instance'>
  writes: Writes<typeof MonocleBackup, 'delete'>
  pods: 'portForward'
}>

const OR_FORGET = 'To forget the backup and leave its snapshot, delete this object.'

async function objection(
  { metadata: { name, namespace }, status }: BackupObject,
  snapshots: readonly Snapshot[],
  { list }: Discarder,
): Promise<Condition | undefined> {
  const [restorer] = await list(Monocle, { index: { restoring: name } })
  if (restorer) {
    const its = `Monocle "${restorer.metadata.namespace}/${restorer.metadata.name}"`
    return recheck('10s', progressing('BeingRestored', `${its} is restoring this backup. It is discarded afterwards.`))
  }
  const good = new Set(snapshots.filter(isComplete).map(({ snapshot }) => snapshot))
  const others = (await list(MonocleBackup, { namespace })).filter(
    (each) => isKept(each) && isSamePlace(each.status?.repository, status?.repository) && good.has(each.metadata.name),
  )
  if (others.length > 0 || !good.has(name)) return undefined
  return recheck('1m', stalled('LastSuccess', 'This is the last good backup, so it stays until another has succeeded.'))
}

async function discardSnapshot(backup: BackupObject, context: Discarder): Promise<Condition | undefined> {
  const { metadata, status: { phase, repository: place } = {} } = backup
  if (!place) return undefined
  const found = await reachInstance(backup, context)
  if ('reason' in found) return { ...found, message: `Cannot delete the snapshot yet. ${found.message}` }
  const { search, repository } = found
  if (!isSamePlace(place, repository))
    return stalled('RepositoryChanged', `The instance no longer backs up to ${placeOf(place)}. ${OR_FORGET}`)
  try {
    await register(search, 'backup', repository)
    const snapshots = await listSnapshots(search, 'backup')
    const own = snapshots.find((each) => each.snapshot === metadata.name && isSnapshotOf(backup, each))
    if (!own) return undefined
    const held = phase === 'Discarding' ? undefined : await objection(backup, snapshots, context)
    if (held) return held
    // From here on nothing may take it for a backup that can be restored.
    await context.setStatus({ phase: 'Discarding' })
    await deleteSnapshot(search, metadata.name)
    return undefined
  } catch (error) {
    if (!(error instanceof Refusal)) throw error
    const message = `Cannot delete the snapshot in ${placeOf(place)}. ${error.message} A full repository needs some room first.`
    return recheck('1m', stalled('DiscardRefused', `${message} ${OR_FORGET}`))
  }
}

/** Gives what holds the backup back, or nothing once it is gone. */
export async function discard(backup: BackupObject, context: Discarder): Promise<Condition | undefined> {
  const held = await discardSnapshot(backup, context)
  if (!held) await context.store(MonocleBackup).delete(backup.metadata.name, { uid: backup.metadata.uid })
  return held
}
