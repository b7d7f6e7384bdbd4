/**
 * Makes the scheduled backups, has the old ones discarded, and reports the last success.
 *
 * It is a controller of its own, so that backups go on while something else about the instance is failing. A backup is
 * named after its scheduled time and recorded afterwards, so a crash neither loses nor repeats one.
 */
import { type ConditionInput, type Controller, defineController, lastRun, nextRun, requeueAt } from 'setpoint'
import { type ContextWith, reading, requeueAfter, scheduleProblem, watching, type Writes } from 'setpoint'
import { isApiError } from 'setpoint/client'
import { PersistentVolumeClaim, Secret } from 'setpoint/kinds'
import { Monocle, type MonocleObject, type Status } from '../monocle.ts'
import { labelsOf } from '../names.ts'
import { backupRepository } from './folder.ts'
import { type BackupObject, isFinished, isKept, isScheduled, MonocleBackup, SCHEDULED } from './kind.ts'
import { attach, type Attachment, isSamePlace } from './repository.ts'
import { expired, newestFirst, successesOf } from './retention.ts'

type Verdict = Required<ConditionInput<boolean | 'Unknown'>>
type Scheduler = ContextWith<{
  parent: typeof Monocle
  writes: Writes<typeof MonocleBackup, 'create'> | Writes<typeof PersistentVolumeClaim, 'patch'>
}>

/** Put on the claim for the snapshots, so that it can be watched without caching every claim in the cluster. */
const REPOSITORY = 'monocle.change-metrics.io/repository'

function nameOf(instance: string, time: Date): string {
  return `${instance}-${time.toISOString().slice(0, 19).replace(/[-:]/g, '').replace('T', '-')}`
}

/** A run from before the instance was made is named after that moment, since an earlier instance may have made its own. */
function nameOfRun({ metadata: { name, creationTimestamp } }: MonocleObject, due: Date): string {
  const created = new Date(creationTimestamp ?? due)
  return nameOf(name, created > due ? created : due)
}

function about({ metadata, status }: BackupObject, reason?: string): Verdict {
  const result = status?.conditions?.find(({ type }) => type === 'Completed')
  const message = `MonocleBackup "${metadata.name}": ${result?.message ?? 'It has not begun.'}`
  return { status: false, reason: reason ?? result?.reason ?? 'Pending', message }
}

/** `overdue` is a scheduled backup that is still not done when the next is due. */
function verdictOf(backups: readonly BackupObject[], success?: BackupObject, overdue?: BackupObject): Verdict {
  const needsHelp = ({ status }: BackupObject): boolean =>
    status?.conditions?.some((each) => each.type === 'Stalled' && each.status === 'True') ?? false
  const blocked = backups.find((each) => !isFinished(each) && needsHelp(each))
  if (blocked) return about(blocked)
  if (overdue) return about(overdue, 'Overdue')
  const latest = newestFirst(backups).find((each) => each === success || each.status?.phase === 'Failed')
  if (!latest) return { status: 'Unknown', reason: 'NoBackupYet', message: 'No backup of this data has finished yet.' }
  return { ...about(latest), status: latest === success }
}

async function addBackup(
  { metadata }: MonocleObject,
  name: string,
  { store }: Pick<Scheduler, 'store'>,
): Promise<void> {
  const labels = { ...labelsOf(metadata.name), [SCHEDULED]: 'true' }
  await store(MonocleBackup)
    .add({ metadata: { name, namespace: metadata.namespace, labels }, spec: { instance: metadata.name } })
    .catch((error: unknown) => {
      if (!isApiError(error, 409)) throw error
    })
}

async function watchClaim({ claim }: Attachment, { store }: Pick<Scheduler, 'store'>): Promise<void> {
  if (claim && claim.metadata.labels?.[REPOSITORY] !== 'true')
    await store(PersistentVolumeClaim).patch(claim.metadata.name, { metadata: { labels: { [REPOSITORY]: 'true' } } })
}

/** Records which repository is in use, and when it took another's place, which names its first backup. */
async function noteRepository(
  { metadata: { uid }, status }: MonocleObject,
  { repository, claim, isUsable }: Attachment,
  time: Date,
  { setStatus }: Pick<Scheduler, 'setStatus'>,
): Promise<Status['backup']> {
  const stored = status?.backup
  const repositoryUid = claim?.metadata.uid
  const record = { ...stored, dueTime: stored?.dueTime ?? time.toISOString(), repository, repositoryUid, uid }
  if (!isUsable) return stored
  if (!stored?.repository || (isSamePlace(stored.repository, repository) && stored.repositoryUid === repositoryUid))
    return record
  const backup = { ...record, moveTime: time.toISOString() }
  await setStatus({ backup })
  return backup
}

export const scheduleController: Controller<typeof Monocle> = defineController(Monocle, {
  name: 'backup-schedule',
  watches: [
    watching(MonocleBackup, { indexes: { instance: ({ spec }) => spec.instance } }),
    watching(PersistentVolumeClaim, { labels: { [REPOSITORY]: 'true' } }),
  ],
  reads: [reading(Secret, { verbs: ['get'] })],
  writes: [
    { kind: MonocleBackup, verbs: ['create', 'patch'] },
    { kind: PersistentVolumeClaim, verbs: ['patch'] },
  ],

  async reconcile(monocle, context) {
    const { list, store, setStatus, event, now } = context
    const { metadata, spec = {}, status = {} } = monocle
    const { name, namespace } = metadata
    const backups = await list(MonocleBackup, { namespace, index: { instance: name } })
    const repository = backupRepository(monocle, backups)
    if (!repository) return setStatus({ backup: undefined }, { conditions: { BackedUp: undefined } })
    const { schedule = '@daily', timeZone, keep = 7 } = spec.backup ?? {}
    const time = now()
    const attachment = await attach('backup', repository, name, context)
    await watchClaim(attachment, context)
    const record = await noteRepository(monocle, attachment, time, context)
    const repositoryUid = attachment.claim?.metadata.uid
    const successes = successesOf(backups, { repository, repositoryUid, volume: status.claim?.volume })
    // The last good backup stays even if it is to be discarded.
    const success = successes.find(isKept) ?? successes[0]
    const problem = scheduleProblem(schedule, { timeZone })

    let lastScheduleTime = record?.lastScheduleTime
    let moveTime = success ? undefined : record?.moveTime
    const since = new Date(lastScheduleTime ?? 0)
    const isPaused = problem || spec.suspend
    const due = isPaused ? undefined : lastRun(schedule, time, { timeZone, since })
    const unfinished = backups.find((each) => isScheduled(each) && !isFinished(each))
    const next = due && nameOfRun(monocle, due)
    const overdue = next && unfinished?.metadata.name !== next ? unfinished : undefined
    if (next && !overdue) {
      await addBackup(monocle, next, context)
      lastScheduleTime = due.toISOString()
    } else if (moveTime && !unfinished && !isPaused) {
      await addBackup(monocle, nameOf(name, new Date(moveTime)), context)
      moveTime = undefined
    }
    for (const { metadata } of expired(backups, successes, keep))
      await store(MonocleBackup).patch(metadata.name, {
        metadata: { resourceVersion: metadata.resourceVersion },
        spec: { discard: true },
      })

    const lastSuccessTime = success?.status?.time
    const dueTime =
      lastSuccessTime && !problem
        ? nextRun(schedule, new Date(lastSuccessTime), { timeZone }).toISOString()
        : (record?.dueTime ?? time.toISOString())
    const { status: isAttached, reason, message, recheck } = attachment.condition
    const verdict = problem
      ? { status: false, reason: 'InvalidSchedule', message: `spec.backup: ${problem}` }
      : isAttached
        ? verdictOf(backups, success, overdue)
        : { status: false, reason, message }
    const lastSuccess = success?.metadata.name
    const backup = { ...record, lastSuccess, lastSuccessTime, lastScheduleTime, dueTime, moveTime }
    await setStatus({ backup }, { conditions: { BackedUp: verdict } })
    const before = status.conditions?.find(({ type }) => type === 'BackedUp')
    if (verdict.status === false && before?.reason !== verdict.reason) event('Warning', verdict.reason, verdict.message)
    const earlier = backups.find((each) => each.metadata.name === record?.lastSuccess)
    if (success && earlier && earlier.status?.server !== success.status?.server)
      event(
        'Warning',
        'DataReplaced',
        `Elasticsearch has started on an empty volume since MonocleBackup "${earlier.metadata.name}", which is kept.`,
      )
    if (problem) return undefined
    return recheck ? requeueAfter(recheck) : requeueAt(nextRun(schedule, time, { timeZone }))
  },
})
