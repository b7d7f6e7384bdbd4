/** Finds the instance of a backup and its Elasticsearch, or says what the backup is waiting for. */
import type { ContextWith, Watch } from 'setpoint'
import { ConfigMap, type PersistentVolumeClaim, Pod, type Secret } from 'setpoint/kinds'
import { type Condition, progressing, recheck, stalled } from '../condition.ts'
import { checkConfig } from '../config.ts'
import { Monocle, type MonocleObject } from '../monocle.ts'
import { namesOf } from '../names.ts'
import { backupRepository, folderInUse } from './folder.ts'
import type { BackupObject, MonocleBackup } from './kind.ts'
import { attach, isSamePlace, placeOf, type Repository } from './repository.ts'
import { type Search, searchIn, serverOf } from './search.ts'
import type { Subject } from './take.ts'

export type InstanceReader = ContextWith<{
  parent: typeof MonocleBackup
  reads: typeof Secret | typeof ConfigMap | typeof PersistentVolumeClaim
  watches: Watch<typeof Monocle, 'folder'> | Watch<typeof Pod, 'instance'>
  pods: 'portForward'
}>

export interface Instance {
  readonly monocle: MonocleObject
  readonly repository: Repository
  readonly repositoryUid?: string
  readonly search: Search
}

function waiting(message: string): Condition {
  return recheck('10s', progressing('WaitingForInstance', message))
}

export async function reachInstance(
  { metadata: { namespace }, spec: { instance } }: BackupObject,
  context: InstanceReader,
): Promise<Instance | Condition> {
  const its = `Monocle "${instance}"`
  const monocle = await context.get(Monocle, instance)
  if (!monocle)
    return stalled('InstanceMissing', `There is no ${its} in this namespace. Make it, or delete this backup.`)
  const repository = backupRepository(monocle)
  if (!repository) return stalled('NoRepository', `${its} has no spec.backup. Give it one, with a claim or a bucket.`)
  const { condition, isUsable, claim } = await attach('backup', repository, instance, context)
  if (!isUsable) return condition
  if (!isSamePlace(monocle.status?.backup?.repository, repository))
    return waiting(`The folder of ${its} has not been chosen yet.`)
  const folder = folderInUse(monocle)
  const writers = folder ? await context.list(Monocle, { index: { folder } }) : []
  const rival = writers.find(({ metadata }) => metadata.uid !== monocle.metadata.uid)?.metadata
  if (rival)
    return stalled(
      'FolderShared',
      `Monocle "${rival.namespace}/${rival.name}" also backs up to ${placeOf(repository)}, and two writers would ` +
        'corrupt it. Give one of them another spec.backup.path.',
    )
  const pod = serverOf(instance, await context.list(Pod, { namespace, index: { instance } }), 'backup', repository)
  if (pod) return { monocle, repository, repositoryUid: claim?.metadata.uid, search: searchIn(pod, context) }
  return waiting(monocle.spec?.suspend ? `${its} is suspended.` : `Elasticsearch of ${its} has not started yet.`)
}

/** What to back up. An index that is not yet restored or is known to be lost must not pass for a good backup. */
export async function subjectOf(backup: BackupObject, context: InstanceReader): Promise<Subject | Condition> {
  const found = await reachInstance(backup, context)
  if ('reason' in found) return found
  const { metadata, status: { version, claim, dataVersions, conditions } = {} } = found.monocle
  const its = `Monocle "${metadata.name}"`
  if (!version || !claim) return waiting(`The API of ${its} has not started yet.`)
  if (conditions?.some(({ reason }) => reason === 'ClaimReplaced'))
    return recheck('10s', stalled('ClaimReplaced', `${its} has lost its index. Follow its Stalled condition.`))
  const configMap = await context.get(ConfigMap, namesOf(metadata.name).api)
  const { text: config, content } = await checkConfig(metadata.name, { configMap, isNew: false, awaitsRestore: false })
  if (config === undefined)
    return recheck('10s', stalled('ConfigMissing', `${its} has no config.yaml to back up. Restore its ConfigMap.`))
  const time = context.now().toISOString()
  return {
    ...found,
    config,
    origin: {
      uid: backup.metadata.uid,
      time,
      version: dataVersions?.api,
      volume: claim.volume,
      hasInvalidConfig: content ? undefined : true,
    },
  }
}
