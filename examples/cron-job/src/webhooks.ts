import { defineConversion, defineMutator, defineValidator, deny, scheduleProblem } from 'setpoint'
import { CronJob, CronJobV2 } from './cron-job.ts'

/** A Job's name must fit a label of 63 characters, and its scheduled time takes 11. */
const LONGEST_NAME = 52

export const defaults = defineMutator(CronJob, {
  mutate: (cronJob) => ({
    ...cronJob,
    spec: { suspend: false, successfulJobsHistoryLimit: 3, failedJobsHistoryLimit: 1, ...cronJob.spec },
  }),
})

export const validation = defineValidator(CronJob, {
  validate({ metadata, spec }) {
    if (metadata.name.length > LONGEST_NAME) return deny(`metadata.name must be at most ${LONGEST_NAME} characters.`)
    const problem = scheduleProblem(spec.schedule, { timeZone: spec.timeZone })
    return problem ? deny(problem) : undefined
  },
})

// v2 has no place for a schedule such as "@daily", so all of it goes in `minute`, and comes back from there.
export const versions = defineConversion(CronJob, CronJobV2, {
  up({ spec }) {
    const text = spec.schedule.trim()
    const fields = text.startsWith('@') ? [text] : text.split(/\s+/)
    const [minute, hour, dayOfMonth, month, dayOfWeek] = fields.map((each) => (each === '*' ? undefined : each))
    return { spec: { ...spec, schedule: { minute, hour, dayOfMonth, month, dayOfWeek } } }
  },
  down({ spec }) {
    // A new object is converted for the mutator before its schema is checked. Text must not pass as five absent fields.
    if (typeof spec.schedule !== 'object') throw new Error('In v2, spec.schedule has fields, such as minute and hour.')
    const { minute = '*', hour = '*', dayOfMonth = '*', month = '*', dayOfWeek = '*' } = spec.schedule
    const rest = [hour, dayOfMonth, month, dayOfWeek].join(' ')
    return { spec: { ...spec, schedule: minute.startsWith('@') && rest === '* * * *' ? minute : `${minute} ${rest}` } }
  },
})
