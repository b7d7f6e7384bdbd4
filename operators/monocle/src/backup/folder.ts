/**
 * Chooses the folder that an instance writes to. Two servers that write to one would corrupt it.
 *
 * The same manifests may be applied in a cluster that the operator cannot see, so no part of a manifest is enough to
 * name the folder. A new one is named after the instance's UID. An existing one is used only if the status of an object
 * in this cluster records it, so it never moves, and an instance that is made anew carries on in it.
 */
import type { MonocleObject } from '../monocle.ts'
import { isCopy } from './copies.ts'
import type { BackupObject } from './kind.ts'
import { isSamePlace, placeOf, type Repository } from './repository.ts'
import { newestFirst } from './retention.ts'

const LAST_SEGMENT = /\/\d{8}-[0-9a-f]{8}$/

/** The date is for the person who has to pick the folder from a listing, after the cluster is lost. */
function lastSegmentOf({ metadata: { creationTimestamp = '', uid } }: MonocleObject): string {
  return `${creationTimestamp.slice(0, 10).replaceAll('-', '')}-${uid.slice(0, 8)}`
}

export function parentPathOf({ metadata, spec }: MonocleObject): string {
  return spec?.backup?.path ?? `${metadata.namespace}/${metadata.name}`
}

/** A record with another UID was copied along with its instance, perhaps from a cluster that still writes there. */
function ownRepository({ metadata, status }: MonocleObject): Repository | undefined {
  const { repository, uid = metadata.uid } = status?.backup ?? {}
  return uid === metadata.uid ? repository : undefined
}

/** `backups` are those of the instance's name. Without them the answer holds only once status records it. */
export function backupRepository(
  monocle: MonocleObject,
  backups: readonly BackupObject[] = [],
): Repository | undefined {
  if (!monocle.spec?.backup) return undefined
  const { claim, s3 } = monocle.spec.backup
  const path = parentPathOf(monocle)
  const recorded = [
    ownRepository(monocle),
    ...newestFirst(backups).map((each) => (isCopy(each) ? undefined : each.status?.repository)),
  ]
  const used = recorded.find(
    (each) =>
      each &&
      isSamePlace(each, { claim, s3, path: each.path }) &&
      // An earlier build wrote to the path itself.
      (each.path === path || each.path.replace(LAST_SEGMENT, '') === path),
  )
  return { claim, s3, path: used?.path ?? `${path}/${lastSegmentOf(monocle)}` }
}

/** Is the same for two instances that would write to one folder. A claim's name holds only within its namespace. */
export function folderInUse(monocle: MonocleObject): string | undefined {
  const repository = monocle.spec?.suspend ? undefined : backupRepository(monocle)
  if (!repository) return undefined
  return `${placeOf(repository)} at ${repository.s3 ? repository.s3.endpoint : monocle.metadata.namespace}`
}
