import { CronJob, Job } from '../../kinds/workloads.ts'
import { lastRun, nextRun } from '../../queue/schedule.ts'
import { timestamp } from '../../resource/conditions.ts'
import type { DraftOf } from '../../resource/kind.ts'
import {
  childrenOf,
  type Controller,
  controllerFor,
  isTerminating,
  referenceTo,
  remove,
  writeStatus,
} from './controller.ts'
import { endOf } from './jobs.ts'

const SCHEDULED = 'batch.kubernetes.io/cronjob-scheduled-timestamp'

/** A Job from `kubectl create job --from` has the CronJob as its owner too, but neither holds up a run nor is replaced. */
function isRunning(job: DraftOf<typeof Job>): boolean {
  return !endOf(job) && job.metadata.annotations?.[SCHEDULED] !== undefined
}

export const cronJobs: Controller = controllerFor(CronJob, { owns: [Job] }, async (cronJob, context) => {
  const { metadata, spec, status } = cronJob
  if (!spec || isTerminating(cronJob)) return
  const { schedule, timeZone, concurrencyPolicy, jobTemplate, startingDeadlineSeconds = Infinity } = spec
  const { namespace } = metadata
  const found = childrenOf(context, cronJob, Job)
  const running = found.filter(isRunning)
  const limits = { Complete: spec.successfulJobsHistoryLimit, Failed: spec.failedJobsHistoryLimit }
  for (const [type, limit = Infinity] of Object.entries(limits))
    for (const job of found
      .filter((each) => endOf(each)?.type === type)
      .reverse()
      .slice(limit))
      await remove(context, Job, job)

  let { lastScheduleTime } = status ?? {}
  const now = new Date()
  const options = { timeZone, since: new Date(lastScheduleTime ?? metadata.creationTimestamp ?? now) }
  const due = spec.suspend ? undefined : lastRun(schedule, now, options)
  const isHeld = concurrencyPolicy === 'Forbid' && running.length > 0
  if (due && !isHeld && now.getTime() - due.getTime() <= startingDeadlineSeconds * 1000) {
    const name = `${metadata.name}-${Math.floor(due.getTime() / 60_000)}`
    if (!context.objects.find(Job, { name, namespace })) {
      if (concurrencyPolicy === 'Replace') for (const job of running) await remove(context, Job, job)
      const { labels } = jobTemplate.metadata ?? {}
      const annotations = { ...jobTemplate.metadata?.annotations, [SCHEDULED]: timestamp(due) }
      await context.client.create(Job, {
        metadata: { name, namespace, labels, annotations, ownerReferences: [referenceTo(cronJob)] },
        spec: jobTemplate.spec,
      })
    }
    lastScheduleTime = timestamp(due)
  }
  context.hasCome(nextRun(schedule, now, options).getTime())
  const successes = [status?.lastSuccessfulTime, ...found.map((job) => job.status?.completionTime)]
  await writeStatus(context, CronJob, cronJob, {
    lastScheduleTime,
    lastSuccessfulTime: successes
      .filter((time) => time !== undefined)
      .sort()
      .at(-1),
    active: childrenOf(context, cronJob, Job)
      .filter(isRunning)
      .map(({ apiVersion, kind, metadata: { name, uid } }) => ({ apiVersion, kind, name, namespace, uid })),
  })
})
