/** Says whether an instance has a restore to come, and from where. */
import type { ContextWith } from 'setpoint'
import { type Condition, progressing, recheck, stalled } from '../condition.ts'
import type { Monocle, MonocleObject, Status } from '../monocle.ts'
import { howToRestoreOriginal, isCopy } from './copies.ts'
import { parentPathOf } from './folder.ts'
import { isFinished, MonocleBackup } from './kind.ts'
import type { Repository } from './repository.ts'

export interface Source {
  readonly repository: Repository
  /** Unset, the newest good one is meant. */
  readonly snapshot?: string
}

/** A restore that has begun is seen through even if the spec drops it, so that the API never starts on half an index. */
export function wantsRestore({ spec }: MonocleObject, record: Status['restore']): boolean {
  const phase = record?.phase
  return phase === 'Restoring' || (spec?.restoreFrom !== undefined && phase !== 'Completed' && phase !== 'Skipped')
}

/** The name of the snapshot that the instance is restoring, or is about to. */
export function snapshotInUse(monocle: MonocleObject): string | undefined {
  const { spec: { restoreFrom } = {}, status: { restore } = {} } = monocle
  if (restore?.phase === 'Restoring') return restore.snapshot
  return wantsRestore(monocle, restore) ? (restoreFrom?.backup ?? restoreFrom?.snapshot) : undefined
}

export function howToFindFolder(monocle: MonocleObject): string {
  return (
    'Set spec.restoreFrom.path to status.backup.repository.path of the instance that was backed up. If that is lost, list ' +
    `the claim or the bucket for a folder that holds the file index.latest, such as "${parentPathOf(monocle)}/<date>-<id>".`
  )
}

export async function sourceOf(
  monocle: MonocleObject,
  restore: Status['restore'],
  { get }: Pick<ContextWith<{ parent: typeof Monocle; reads: typeof MonocleBackup }>, 'get'>,
): Promise<Source | Condition> {
  const { restoreFrom = {} } = monocle.spec ?? {}
  if (restore?.phase === 'Restoring' && restore.repository)
    return { repository: restore.repository, snapshot: restore.snapshot }
  const { backup: name, claim, s3, path, snapshot } = restoreFrom
  if (path) return { repository: { claim, s3, path }, snapshot }
  // Any default could be the folder of another cluster, or of an instance that came back empty.
  if (!name) return stalled('PathMissing', `spec.restoreFrom names no folder. ${howToFindFolder(monocle)}`)
  const backup = await get(MonocleBackup, name)
  const its = `MonocleBackup "${name}"`
  if (!backup) {
    const remedy = 'Name another in spec.restoreFrom, or give the claim or the bucket there.'
    return recheck('10s', stalled('BackupMissing', `There is no ${its} in this namespace. ${remedy}`))
  }
  const { phase, repository } = backup.status ?? {}
  // It would wait for its instance's API, which may in turn be waiting for this restore.
  if (isCopy(backup) && !repository)
    return recheck(
      '10s',
      stalled('BackupUnusable', `${its} is a copy without its status. ${howToRestoreOriginal(backup)}`),
    )
  if (!isFinished(backup)) return recheck('2s', progressing('WaitingForBackup', `${its} has not finished yet.`))
  return phase === 'Succeeded' && repository
    ? { repository, snapshot: name }
    : recheck('10s', stalled('BackupUnusable', `${its} is ${phase}. Name another in spec.restoreFrom.`))
}
