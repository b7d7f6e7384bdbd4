import { defineOperator } from 'setpoint'
import { cronJobs } from './controller.ts'
import { defaults, validation, versions } from './webhooks.ts'

export default defineOperator({ name: 'cron-job', controllers: [cronJobs], webhooks: [defaults, validation, versions] })
