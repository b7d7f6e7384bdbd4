import { type Controller, defineController, type Health, podAccess, reading, requeueAfter, watching } from 'setpoint'
import { ConfigMap, PersistentVolumeClaim, Pod, Secret } from 'setpoint/kinds'
import { type Condition, storedCondition } from '../condition.ts'
import { Monocle } from '../monocle.ts'
import { APP, instanceOf } from '../names.ts'
import { markOriginal } from './copies.ts'
import { discard } from './discard.ts'
import { folderInUse } from './folder.ts'
import { subjectOf } from './instance.ts'
import { isFinished, MonocleBackup } from './kind.ts'
import { snapshotInUse } from './restore-source.ts'
import { type Step, take } from './take.ts'

function healthOf({ status, severity, reason, message }: Condition): Health {
  return { ready: status, stalled: severity === 'stalled', reason, message }
}

export const backupController: Controller<typeof MonocleBackup> = defineController(MonocleBackup, {
  watches: [
    watching(Monocle, { indexes: { restoring: snapshotInUse, folder: folderInUse } }),
    watching(Pod, { labels: APP, indexes: { instance: instanceOf } }),
  ],
  reads: [
    reading(Secret, { verbs: ['get'] }),
    reading(ConfigMap, { verbs: ['get'] }),
    reading(PersistentVolumeClaim, { verbs: ['get'] }),
  ],
  writes: [{ kind: MonocleBackup, verbs: ['patch', 'delete'] }],
  pods: podAccess({ portForward: true }),

  async reconcile(backup, context) {
    const { setStatus, event } = context
    const { spec, status: { phase = 'Pending', conditions } = {} } = backup
    await markOriginal(backup, backup.status?.repository, context)
    // `Ready` also tells of a discard, so the result has a condition of its own.
    let result = isFinished(backup) ? storedCondition(conditions, 'Completed', 'stalled') : undefined
    if (!result) {
      const subject = await subjectOf(backup, context)
      const { status, condition }: Step =
        'reason' in subject ? { status: { phase }, condition: subject } : await take(backup, subject)
      await setStatus(status, { ...healthOf(condition), conditions: { Completed: condition } })
      if (!backup.status?.repository) await markOriginal(backup, status.repository, context)
      const isNews = condition.reason !== storedCondition(conditions, 'Completed')?.reason
      if (isNews) event(condition.severity ? 'Warning' : 'Normal', condition.reason, condition.message)
      if (!isFinished({ ...backup, status })) return condition.recheck ? requeueAfter(condition.recheck) : undefined
      // The discard starts from the stored result.
      if (spec.discard) return requeueAfter('1s')
      result = condition
    }
    const state = spec.discard || phase === 'Discarding' ? await discard(backup, context) : result
    if (state) await setStatus({}, healthOf(state))
    return state?.recheck ? requeueAfter(state.recheck) : undefined
  },
})
