/**
 * Makes the scheduled backups, has the old ones discarded, and reports the last success.
 *
 * It is a controller of its own, so that backups go on while something else about the instance is failing. A backup is
 * named after its scheduled time and recorded afterwards, so a crash neither loses nor repeats one.
 */
import { type ConditionInput, type Controller, defineController, lastRun, nextRun, requeueAt } from 'setpoint'
import { scheduleProblem, watching } from 'setpoint'
import { isApiError } from 'setpoint/client'
import { Monocle, type MonocleObject } from '../monocle.ts'
import { labelsOf } from '../names.ts'
import { type BackupObject, isFinished, isKept, isScheduled, MonocleBackup, SCHEDULED } from './kind.ts'
import { backupRepository } from './repository.ts'
import { expired, newestFirst, successesOf } from './retention.ts'

type Verdict = Required<ConditionInput<boolean | 'Unknown'>>

function nameOf(instance: string, time: Date): string {
  return `${instance}-${time.toISOString().slice(0, 19).replace(/[-:]/g, '').replace('T', '-')}`
}

/** A new instance needs a backup of its own, even if an earlier one of its name has made that of the last run. */
function freeName({ metadata, status }: MonocleObject, due: Date, others: readonly BackupObject[]): string {
  const name = nameOf(metadata.name, due)
  const isTaken =
    !status?.backup?.lastScheduleTime && others.some((each) => each.metadata.name === name && isKept(each))
  return isTaken ? nameOf(metadata.name, new Date(metadata.creationTimestamp ?? due)) : name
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

export const scheduleController: Controller<typeof Monocle> = defineController(Monocle, {
  name: 'backup-schedule',
  watches: [watching(MonocleBackup, { indexes: { instance: ({ spec }) => spec.instance } })],
  writes: [{ kind: MonocleBackup, verbs: ['create', 'patch'] }],

  async reconcile(monocle, { list, store, setStatus, event, now }) {
    const { metadata, spec = {}, status = {} } = monocle
    const { name, namespace } = metadata
    const repository = backupRepository(monocle)
    if (!repository) return setStatus({ backup: undefined }, { conditions: { BackedUp: undefined } })
    const { schedule = '@daily', timeZone, keep = 7 } = spec.backup ?? {}
    const time = now()
    const backups = await list(MonocleBackup, { namespace, index: { instance: name } })
    const successes = successesOf(backups, repository, status.claim?.volume)
    const [success] = successes
    const problem = scheduleProblem(schedule, { timeZone })

    let lastScheduleTime = status.backup?.lastScheduleTime
    const since = new Date(lastScheduleTime ?? 0)
    const due = problem || spec.suspend ? undefined : lastRun(schedule, time, { timeZone, since })
    const unfinished = backups.find((each) => isScheduled(each) && !isFinished(each))
    const next = due && freeName(monocle, due, success ? [] : backups)
    const overdue = next && unfinished?.metadata.name !== next ? unfinished : undefined
    if (next && !overdue) {
      const labels = { ...labelsOf(name), [SCHEDULED]: 'true' }
      await store(MonocleBackup)
        .add({ metadata: { name: next, namespace, labels }, spec: { instance: name } })
        .catch((error: unknown) => {
          if (!isApiError(error, 409)) throw error
        })
      lastScheduleTime = due.toISOString()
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
        : (status.backup?.dueTime ?? time.toISOString())
    const verdict = problem
      ? { status: false, reason: 'InvalidSchedule', message: `spec.backup: ${problem}` }
      : verdictOf(backups, success, overdue)
    const backup = { lastSuccess: success?.metadata.name, lastSuccessTime, lastScheduleTime, dueTime }
    await setStatus({ backup }, { conditions: { BackedUp: verdict } })
    const before = status.conditions?.find(({ type }) => type === 'BackedUp')
    if (verdict.status === false && before?.reason !== verdict.reason) event('Warning', verdict.reason, verdict.message)
    return problem ? undefined : requeueAt(nextRun(schedule, time, { timeZone }))
  },
})
