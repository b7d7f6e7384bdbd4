import { defineKind } from 'setpoint'
import { jobTemplateSpec, objectReference, timestamp } from 'setpoint/schemas'
import { z } from 'zod'

const names = { group: 'batch.tutorial.kubebuilder.io', kind: 'CronJob', description: 'Runs a Job on a schedule.' }

const spec = z.object({
  timeZone: z.string().optional().describe('The zone of the schedule, such as Europe/Paris. Default: UTC.'),
  startingDeadlineSeconds: z.int().min(0).optional().describe('How late a run may start. Default: however late.'),
  concurrencyPolicy: z
    .enum(['Allow', 'Forbid', 'Replace'])
    .default('Allow')
    .describe('Whether a run starts beside unfinished Jobs, waits for them, or deletes them.'),
  suspend: z.boolean().optional().describe('Starts no more Jobs. Those that have started go on.'),
  jobTemplate: jobTemplateSpec,
  successfulJobsHistoryLimit: z.int32().min(0).optional().describe('How many completed Jobs to keep.'),
  failedJobsHistoryLimit: z.int32().min(0).optional().describe('How many failed Jobs to keep.'),
})

const status = z.object({
  active: z.array(objectReference).optional().describe('The Jobs that have not finished.'),
  lastScheduleTime: timestamp.optional().describe('The scheduled time of the latest run that was started.'),
})

export const CronJob = defineKind({
  ...names,
  version: 'v1',
  storage: true,
  spec: spec.extend({ schedule: z.string().describe('In cron format, such as "0 3 * * *" or "@daily".') }),
  status,
})

const field = z.string().optional().describe('A cron field. Default: *.')

export const CronJobV2 = defineKind({
  ...names,
  version: 'v2',
  spec: spec.extend({
    schedule: z.object({ minute: field, hour: field, dayOfMonth: field, month: field, dayOfWeek: field }),
  }),
  status,
})
