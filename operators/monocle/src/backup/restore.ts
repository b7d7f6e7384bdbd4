/**
 * Fills a new instance from a snapshot, before its API first starts.
 *
 * It never overwrites or deletes an index that it did not make. It begins only on a server that has none of Monocle's,
 * and records that server in status first. No API runs until it is over, so any index found there later is its own.
 */
import type { ContextWith, ObjectOf, Writes } from 'setpoint'
import type { ConfigMap, PersistentVolumeClaim } from 'setpoint/kinds'
import { type Condition, ok, progressing, recheck, stalled, storedCondition, warning } from '../condition.ts'
import type { Monocle, MonocleObject } from '../monocle.ts'
import { namesOf } from '../names.ts'
import type { Observed } from '../observe.ts'
import { isOlder, versionOf } from '../versions.ts'
import { placeOf } from './repository.ts'
import { restoreConfig } from './restore-config.ts'
import { type Begun, markClaim } from './restore-record.ts'
import { howToFindFolder, type Source, wantsRestore } from './restore-source.ts'
import { quote, Refusal, type Search, searchIn, serverOf } from './search.ts'
import { isMonocles, readShards, type Shards } from './shards.ts'
import {
  isComplete,
  listSnapshots,
  readConfig,
  register,
  type Snapshot,
  startRestore,
  unregister,
} from './snapshots.ts'

type Restorer = ContextWith<{
  parent: typeof Monocle
  owns: typeof ConfigMap
  writes: Writes<typeof ConfigMap | typeof PersistentVolumeClaim, 'patch'>
  pods: 'portForward'
}>

interface Work {
  readonly monocle: MonocleObject
  readonly claim: ObjectOf<typeof PersistentVolumeClaim>
  readonly stored: Observed['restore']
  readonly image: string
  readonly search: Search
  readonly shards: Shards
}

const STARTING = recheck(
  '2s',
  progressing('WaitingForElasticsearch', 'The restore begins once Elasticsearch has started.'),
)

function blocked(reason: string, message: string): Condition {
  return recheck('30s', stalled(reason, message))
}

function describe({ snapshot, repository }: Source): string {
  return `snapshot "${snapshot}" in ${placeOf(repository)}`
}

/** The newest snapshot of each set of data. An instance that came back empty has begun another set. */
function newestOfEach(snapshots: readonly Snapshot[]): Snapshot[] {
  const data = snapshots.map(({ metadata }) => `${metadata?.volume} ${metadata?.server}`)
  return snapshots.filter((_, i) => data.indexOf(data[i] ?? '') === i)
}

/** Checks that the restore is safe and can work, and gives the record with which it begins. */
async function prepare({ monocle, image, search, shards }: Work, source: Source): Promise<Begun | Condition> {
  const { metadata, spec = {} } = monocle
  const { repository, snapshot: name } = source
  if (shards.indices.length > 0)
    return blocked(
      'IndexExists',
      `The claim "${namesOf(metadata.name).claim}" already holds ${shards.indices[0]}, and a restore overwrites nothing. ` +
        'Restore into an instance of another name. Or, to use the data that is there, remove spec.restoreFrom.',
    )
  // Registered anew, so that Elasticsearch does not answer from what it read at an earlier try.
  await unregister(search, 'restore')
  await register(search, 'restore', repository)
  const good = (await listSnapshots(search, 'restore')).filter(isComplete)
  const candidates = newestOfEach(good).map(({ snapshot }) => snapshot)
  if (!name && candidates.length > 1)
    return blocked(
      'SnapshotAmbiguous',
      `The snapshots in ${placeOf(repository)} are of several volumes, and the newest may be of an empty one. Name one ` +
        `in spec.restoreFrom.snapshot. The last of each volume, newest first: ${candidates.slice(0, 10).join(', ')}.`,
    )
  const chosen = good.find(({ snapshot }) => !name || snapshot === name)
  if (!chosen) {
    const names = good.slice(0, 10).map(({ snapshot }) => snapshot)
    const remedy = names.length
      ? `The newest there are ${names.join(', ')}. Name one in spec.restoreFrom.`
      : howToFindFolder(monocle)
    return blocked(
      'SnapshotMissing',
      `There is no good snapshot ${name ? `"${name}" ` : ''}in ${placeOf(repository)}. ${remedy}`,
    )
  }
  const { snapshot, indices, metadata: { version } = {} } = chosen
  if (isOlder(versionOf(image), version) && !spec.allowDowngrade)
    return blocked(
      'SnapshotTooNew',
      `Monocle ${version} has run on the data of ${describe({ repository, snapshot })}. Set spec.image to that or later.`,
    )
  const { generation = 0 } = metadata
  return {
    phase: 'Restoring',
    repository,
    snapshot,
    indices: indices.filter(isMonocles).sort(),
    server: shards.server,
    generation,
  }
}

async function fail(
  { monocle, claim, search, shards }: Work,
  record: Begun,
  cause: string,
  context: Restorer,
): Promise<Condition> {
  const own = shards.indices.filter((index) => record.indices.includes(index))
  if (own.length > 0) await search('DELETE', `/${own.map(encodeURIComponent).join()}`)
  const message =
    `Cannot restore ${describe(record)}, and nothing of it was kept. ${cause} If it is damaged, name another in ` +
    'spec.restoreFrom. If the index needs more room, raise spec.storageSize. Any edit of the spec tries again.'
  const Restored = stalled('RestoreFailed', message)
  await markClaim(monocle, claim, { ...record, phase: 'Failed' }, context)
  await context.setStatus({ restore: { ...record, phase: 'Failed' } }, { conditions: { Restored } })
  return Restored
}

async function advance(work: Work, record: Begun, context: Restorer): Promise<Condition> {
  const { monocle, claim, search, shards } = work
  await markClaim(monocle, claim, record, context)
  const running = recheck('2s', progressing('Restoring', `Restoring ${describe(record)}.`))
  if (shards.indices.length === 0)
    return startRestore(search, record.snapshot, record.indices).then(
      () => running,
      (error: unknown) => {
        if (!(error instanceof Refusal)) throw error
        return fail(work, record, error.message, context)
      },
    )
  if (shards.failure) return fail(work, record, quote(shards.failure), context)
  if (!shards.areStarted) return running
  const missing = record.indices.find((index) => !shards.indices.includes(index))
  if (missing) return fail(work, record, `The index ${missing} was deleted meanwhile.`, context)
  const text = await readConfig(search)
  const obstacle = text === undefined ? undefined : await restoreConfig(monocle.metadata.name, text, context)
  if (obstacle) return obstacle
  await unregister(search, 'restore')
  await markClaim(monocle, claim, { ...record, phase: 'Completed' }, context)
  await context.setStatus({ restore: { ...record, phase: 'Completed' } })
  // The next reconcile reports it, as it restarts Elasticsearch. Until then that would look ready for use.
  return recheck('100ms', running)
}

async function restoreOn(work: Work, source: Source, context: Restorer): Promise<Condition> {
  const { phase, repository, snapshot, indices, server, generation = 0 } = work.stored ?? {}
  if (phase === 'Restoring' && server === work.shards.server && repository && snapshot && indices)
    return advance(work, { phase, repository, snapshot, indices, server, generation }, context)
  const record = await prepare(work, source).catch((error: unknown) => {
    if (!(error instanceof Refusal)) throw error
    const remedy = source.repository.s3 ? ' A bucket needs an Elasticsearch image with the plugin repository-s3.' : ''
    const message = `Cannot read ${placeOf(source.repository)}. ${error.message} Check spec.restoreFrom.${remedy}`
    return blocked('RepositoryUnreadable', message)
  })
  if ('reason' in record) return record
  await context.setStatus({ restore: record })
  return advance(work, record, context)
}

/** Takes the restore one step further, and gives the condition `Restored`. `source` is absent if none is to come. */
export async function restore(
  monocle: MonocleObject,
  { pods, claim, restore: record }: Pick<Observed, 'pods' | 'claim' | 'restore'>,
  { source, image }: { readonly source: Source | Condition | undefined; readonly image: string },
  context: Restorer,
): Promise<Condition | undefined> {
  const { metadata, spec = {}, status: { conditions } = {} } = monocle
  if (!source) {
    const { phase, repository, snapshot } = record ?? {}
    if (phase === 'Completed' && repository) return ok('Restored', `Restored ${describe({ repository, snapshot })}.`)
    if (wantsRestore(monocle, record)) await context.setStatus({ restore: { phase: 'Skipped' } })
    const skipped = 'The API was there already, so nothing was restored. Remove spec.restoreFrom.'
    return spec.restoreFrom && warning('RestoreSkipped', skipped)
  }
  const hasFailed = record?.phase === 'Failed' && record.generation === metadata.generation
  const failure = hasFailed ? storedCondition(conditions, 'Restored', 'stalled') : undefined
  if (failure) return failure
  if ('reason' in source) return source
  const pod = context.dryRun ? undefined : serverOf(metadata.name, pods.elastic, 'restore', source.repository)
  if (!pod || !claim) return { ...STARTING, recheck: undefined }
  const search = searchIn(pod, context)
  const shards = await readShards(search)
  return shards ? restoreOn({ monocle, claim, stored: record, image, search, shards }, source, context) : STARTING
}
