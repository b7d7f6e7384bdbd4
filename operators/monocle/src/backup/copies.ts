/**
 * Tells a MonocleBackup from a copy of it, such as one that Velero restores in another cluster.
 *
 * A copy must not lead an instance into the original's folder, nor save today's data under the original's name. It may
 * come without its status, so the mark is an annotation.
 */
import type { ContextWith, Writes } from 'setpoint'
import { type BackupObject, MonocleBackup } from './kind.ts'
import type { Repository } from './repository.ts'

/** Holds the UID of the object that took the snapshot, and the snapshot's folder. */
const ORIGINAL = 'monocle.change-metrics.io/original'

type Marker = ContextWith<{ parent: typeof MonocleBackup; writes: Writes<typeof MonocleBackup, 'patch'> }>

export async function markOriginal(
  { metadata: { name, uid, annotations } }: BackupObject,
  repository: Repository | undefined,
  { store }: Pick<Marker, 'store'>,
): Promise<void> {
  if (!repository || annotations?.[ORIGINAL]) return
  await store(MonocleBackup).patch(name, {
    metadata: { uid, annotations: { [ORIGINAL]: `${uid} ${repository.path}` } },
  })
}

export function isCopy({ metadata: { uid, annotations } }: BackupObject): boolean {
  return annotations?.[ORIGINAL]?.startsWith(`${uid} `) === false
}

export function howToRestoreOriginal({ metadata: { name, annotations } }: BackupObject): string {
  const [, path] = annotations?.[ORIGINAL]?.split(' ') ?? []
  return `To restore the original's snapshot, give spec.restoreFrom the claim or the bucket, path "${path}" and snapshot "${name}".`
}
