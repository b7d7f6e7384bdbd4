/** Decides which backups count, and which have had their time. */
import { type BackupObject, isKept, isScheduled } from './kind.ts'
import { isSamePlace, type Repository } from './repository.ts'

const FAILURES_KEPT = 3

/** A backup that failed before its snapshot began has no time of its own. */
function timeOf({ metadata, status }: BackupObject): number {
  return Date.parse(status?.time ?? metadata.creationTimestamp ?? '')
}

export function newestFirst(backups: readonly BackupObject[]): BackupObject[] {
  return backups.toSorted((a, b) => timeOf(b) - timeOf(a) || b.metadata.name.localeCompare(a.metadata.name))
}

/** Where the instance's data and its snapshots are now. */
export interface Whereabouts {
  readonly repository: Repository
  readonly repositoryUid?: string
  readonly volume?: string
}

/**
 * The good backups of the data that the instance has now, newest first. Those of earlier data do not count, or an
 * instance that came back empty would push out the very backups that hold what was lost. A volume can come back empty
 * under its old name, so they must also be of the same Elasticsearch cluster as the newest.
 */
export function successesOf(
  backups: readonly BackupObject[],
  { repository, repositoryUid, volume }: Whereabouts,
): BackupObject[] {
  const here = newestFirst(backups).filter(
    ({ metadata, status }) =>
      status?.phase === 'Succeeded' &&
      !metadata.deletionTimestamp &&
      isSamePlace(status.repository, repository) &&
      status.repositoryUid === repositoryUid &&
      status.volume === volume,
  )
  return here.filter(({ status }) => status?.server === here[0]?.status?.server)
}

/** Only scheduled backups expire. A failure never takes a success's place, and the last valid config always stays. */
export function expired(
  backups: readonly BackupObject[],
  successes: readonly BackupObject[],
  keep: number,
): BackupObject[] {
  const scheduled = successes.filter(isKept).filter(isScheduled)
  const lastValid = scheduled.find(({ status }) => !status?.hasInvalidConfig)
  const oldestKept = scheduled[keep - 1]
  const failures = newestFirst(backups).filter(
    (each) => isScheduled(each) && each.status?.phase === 'Failed' && !each.spec.discard,
  )
  return [
    ...scheduled.slice(keep).filter((each) => each !== lastValid),
    ...failures.filter((each, i) => i >= FAILURES_KEPT || (oldestKept && timeOf(each) < timeOf(oldestKept))),
  ]
}
