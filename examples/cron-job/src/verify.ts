import { defineVerification } from 'setpoint/testing'

export default defineVerification({
  scenarios: {
    runs: { steps: { 'let a run pass': (t) => t.clock.advance('5m'), 'hold the next ones': (t) => t.node.holdJob() } },
  },
  fields: {
    'CronJob.spec.schedule': { example: '1 2 3 4 5' },
    'CronJob.spec.timeZone': { example: 'Europe/Paris' },
  },
})
