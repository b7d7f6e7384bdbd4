/** The repositories that an instance's Elasticsearch should have now. */
import type { ContextWith } from 'setpoint'
import { type PersistentVolumeClaim, Secret } from 'setpoint/kinds'
import type { Condition } from '../condition.ts'
import type { Monocle, MonocleObject } from '../monocle.ts'
import type { Observed } from '../observe.ts'
import { deletedJustNow } from '../user-data.ts'
import { backupRepository } from './folder.ts'
import type { MonocleBackup } from './kind.ts'
import { attach, type PodParts, podPartsOf } from './repository.ts'
import { type Source, sourceOf } from './restore-source.ts'

type Attacher = ContextWith<{
  parent: typeof Monocle
  owns: typeof Secret
  reads: typeof MonocleBackup | typeof PersistentVolumeClaim
}>

export interface Attachments {
  readonly repositories: PodParts
  /** Of the backup's repository. The instance serves without it, so it is a warning at worst. */
  readonly RepositoryAttached?: Condition
  /** What to restore, or what stands in the way. */
  readonly source?: Source | Condition
}

export async function attachRepositories(
  monocle: MonocleObject,
  { awaitsRestore, restore: record }: Pick<Observed, 'awaitsRestore' | 'restore'>,
  context: Attacher,
): Promise<Attachments> {
  const { name } = monocle.metadata
  const target = backupRepository(monocle)
  const source = awaitsRestore ? await sourceOf(monocle, record, context) : undefined
  const backup = target && (await attach('backup', target, name, context))
  const restore =
    source && 'repository' in source ? await attach('restore', source.repository, name, context) : undefined
  // This has the Secret watched, so that new credentials reach Elasticsearch.
  if (backup?.secret) await context.ensure(Secret, backup.secret.metadata.name, deletedJustNow, { retain: true })
  return {
    repositories: podPartsOf([backup, restore]),
    RepositoryAttached:
      backup?.condition.status === false ? { ...backup.condition, severity: 'warning' } : backup?.condition,
    source: restore?.isUsable === false ? restore.condition : source,
  }
}
