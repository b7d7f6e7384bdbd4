/**
 * Takes one backup.
 *
 * The snapshot has the object's name and holds its UID, so wherever the operator dies it finds the snapshot again, and
 * never mistakes an earlier one of that name for it.
 */
import { type Condition, ok, progressing, recheck, stalled } from '../condition.ts'
import { howToRestoreOriginal, isCopy } from './copies.ts'
import { type BackupObject, isScheduled } from './kind.ts'
import { isSamePlace, placeOf, type Repository } from './repository.ts'
import { quote, Refusal, type Search } from './search.ts'
import { hasIndex, isComplete, listSnapshots, type Origin, register, SCHEMA_INDEX, type Snapshot } from './snapshots.ts'
import { readServer, startSnapshot, unregister, writeConfig } from './snapshots.ts'

export interface Step {
  readonly status: Omit<NonNullable<BackupObject['status']>, 'conditions' | 'observedGeneration' | 'operatorStates'>
  readonly condition: Condition
}

export interface Subject {
  readonly search: Search
  readonly repository: Repository
  readonly repositoryUid?: string
  readonly config: string
  readonly origin: Origin
}

const CHECK = 'Check that the repository has room and can be written, and that no index is red. Then make a new backup.'

function failed(reason: string, message: string): Step {
  return { status: { phase: 'Failed' }, condition: stalled(reason, message) }
}

/** A scheduled backup's name holds its time, so it knows its snapshot even after it was restored with a new UID. */
export function isSnapshotOf(backup: BackupObject, { metadata }: Snapshot): boolean {
  return metadata?.uid === backup.metadata.uid || (isScheduled(backup) && metadata?.uid !== undefined)
}

function follow(snapshot: Snapshot, { repository, repositoryUid }: Subject): Step {
  const {
    state,
    indices,
    failures,
    reason,
    metadata: { time, version, volume, server, hasInvalidConfig } = {},
  } = snapshot
  const status = {
    repository,
    repositoryUid,
    time,
    version,
    volume,
    server,
    hasInvalidConfig,
    indices: indices.toSorted(),
  }
  const place = placeOf(repository)
  if (state === 'IN_PROGRESS')
    return {
      status: { ...status, phase: 'Running' },
      condition: recheck('2s', progressing('Running', `The snapshot is being written to ${place}.`)),
    }
  const caveat = hasInvalidConfig ? ' Its config.yaml is invalid.' : ''
  if (isComplete(snapshot))
    return {
      status: { ...status, phase: 'Succeeded' },
      condition: ok('Succeeded', `The snapshot is in ${place}.${caveat}`),
    }
  const why = quote(failures[0]?.reason ?? reason ?? `state ${state}`)
  return {
    status: { ...status, phase: 'Failed' },
    condition: stalled('SnapshotFailed', `The snapshot in ${place} is incomplete. ${why} ${CHECK}`),
  }
}

async function advance(backup: BackupObject, subject: Subject): Promise<Step> {
  const { search, repository, config } = subject
  const { name } = backup.metadata
  const hasBegun = backup.status?.phase === 'Running'
  if (hasBegun && !isSamePlace(backup.status?.repository, repository))
    return failed('RepositoryChanged', 'spec.backup of the instance changed during the snapshot. Make a new backup.')
  const find = async (): Promise<Snapshot | undefined> => (await listSnapshots(search, 'backup', name))[0]
  // A snapshot also seems lost if the failure of another has had the repository unregistered.
  const snapshot = (hasBegun && (await find())) || (await register(search, 'backup', repository).then(find))
  if (snapshot && isSnapshotOf(backup, snapshot)) return follow(snapshot, subject)
  if (snapshot)
    return failed(
      'SnapshotExists',
      `An earlier snapshot "${name}" is in ${placeOf(repository)}, and stays there. Give a new backup another name.`,
    )
  if (isCopy(backup))
    return failed(
      'Copied',
      `This is a copy of another MonocleBackup, so it takes no snapshot. ${howToRestoreOriginal(backup)}`,
    )
  if (hasBegun)
    return failed('SnapshotLost', `Elasticsearch restarted during the snapshot, or could not record it. ${CHECK}`)
  if (!(await hasIndex(search, SCHEMA_INDEX)))
    return failed('IndexMissing', `Elasticsearch has no index ${SCHEMA_INDEX}. Restore a backup, or restart the API.`)
  const origin = { ...subject.origin, server: await readServer(search) }
  await writeConfig(search, config)
  await startSnapshot(search, name, origin)
  const started = { snapshot: name, state: 'IN_PROGRESS', indices: [], failures: [], start_time_in_millis: 0 }
  return follow({ ...started, metadata: origin }, subject)
}

export async function take(backup: BackupObject, subject: Subject): Promise<Step> {
  const { search, repository } = subject
  const step = await advance(backup, subject).catch((error: unknown) => {
    if (!(error instanceof Refusal)) throw error
    const remedy = /type \[s3\] does not exist/.test(error.message)
      ? 'Set spec.elasticsearch.image to an image with the plugin repository-s3.'
      : CHECK
    return failed('SnapshotRefused', `Cannot back up to ${placeOf(repository)}. ${error.message} ${remedy}`)
  })
  // After some failures Elasticsearch distrusts a repository until it is registered anew, as the next backup will do.
  if (step.status.phase === 'Failed') await unregister(search, 'backup')
  return step
}
