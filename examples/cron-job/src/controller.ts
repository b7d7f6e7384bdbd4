import { type BodyOf, defineController, lastRun, nextRun, type ObjectOf, requeueAt } from 'setpoint'
import { Job } from 'setpoint/kinds'
import { CronJob } from './cron-job.ts'

type AnyJob = ObjectOf<typeof Job>

const SCHEDULED_AT = 'batch.tutorial.kubebuilder.io/scheduled-at'

export const cronJobs = defineController(CronJob, {
  owns: [Job],
  async reconcile(cronJob, { children, ensure, remove, setStatus, now }) {
    const { metadata, spec, status } = cronJob
    const { schedule, timeZone, concurrencyPolicy, startingDeadlineSeconds = Infinity } = spec
    const jobs = (outcome?: string): AnyJob[] => children(Job).filter((job) => outcomeOf(job) === outcome)

    // Status remembers a run whose Job is gone, and a Job one that a crash kept out of status.
    const started = children(Job).map((job) => job.metadata.annotations?.[SCHEDULED_AT])
    let last = latest([status?.lastScheduleTime, ...started])
    const [time, timing] = [now(), { timeZone, since: last ?? new Date(metadata.creationTimestamp ?? 0) }]
    const due = spec.suspend ? undefined : lastRun(schedule, time, timing)
    const isInTime = due && seconds(time) - seconds(due) <= startingDeadlineSeconds

    if (isInTime && !(concurrencyPolicy === 'Forbid' && jobs().length > 0)) {
      if (concurrencyPolicy === 'Replace') for (const job of jobs()) await remove(Job, job.metadata.name)
      await ensure(Job, `${metadata.name}-${seconds(due)}`, () => jobFor(cronJob, due))
      last = due
    }

    const active = jobs().map(({ apiVersion, kind, metadata: { namespace, name, uid } }) => {
      return { apiVersion, kind, namespace, name, uid }
    })
    await setStatus({ active: active.length > 0 ? active : undefined, lastScheduleTime: last && format(last) })

    // Only now that status has the last run may its Job go. Names sort by time, so the oldest come first.
    const limits = { Complete: spec.successfulJobsHistoryLimit, Failed: spec.failedJobsHistoryLimit }
    for (const [outcome, limit = Infinity] of Object.entries(limits))
      for (const job of jobs(outcome).reverse().slice(limit)) await remove(Job, job.metadata.name)

    return spec.suspend ? undefined : requeueAt(nextRun(schedule, time, timing))
  },
})

function jobFor({ spec: { jobTemplate } }: ObjectOf<typeof CronJob>, time: Date): BodyOf<typeof Job> {
  const { labels, annotations } = jobTemplate.metadata ?? {}
  return { metadata: { labels, annotations: { ...annotations, [SCHEDULED_AT]: format(time) } }, spec: jobTemplate.spec }
}

/** `Complete` or `Failed`, once the Job has finished. */
function outcomeOf(job: AnyJob): string | undefined {
  return job.status?.conditions?.find(({ type, status }) => /^(Complete|Failed)$/.test(type) && status === 'True')?.type
}

function latest(timestamps: readonly (string | undefined)[]): Date | undefined {
  const times = timestamps.map((each) => Date.parse(each ?? '')).filter(Number.isFinite)
  return times.length > 0 ? new Date(Math.max(...times)) : undefined
}

function seconds(time: Date): number {
  return Math.floor(time.getTime() / 1000)
}

function format(time: Date): string {
  return time.toISOString().replace('.000', '')
}
