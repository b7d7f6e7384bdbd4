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

/**
 * The good backups of the data that the instance has now, newest first. Those of an earlier volume do not count, or an
 * instance that came back empty would push out the very backups that hold what was lost.
 */
export function successesOf(
  backups: readonly BackupObject[],
  repository: Repository,
  volume: string | undefined,
): BackupObject[] {
  return newestFirst(backups).filter(
    (each) => isKept(each) && isSamePlace(each.status?.repository, repository) && each.status?.volume === volume,
  )
}

/** Only scheduled backups expire, and a failure never takes a success's place. */
export function expired(
  backups: readonly BackupObject[],
  successes: readonly BackupObject[],
  keep: number,
): BackupObject[] {
  const scheduled = successes.filter(isScheduled)
  const oldestKept = scheduled[keep - 1]
  const failures = newestFirst(backups).filter(
    (each) => isScheduled(each) && each.status?.phase === 'Failed' && !each.spec.discard,
  )
  return [
    ...scheduled.slice(keep),
    ...failures.filter((each, i) => i >= FAILURES_KEPT || (oldestKept && timeOf(each) < timeOf(oldestKept))),
  ]
}
