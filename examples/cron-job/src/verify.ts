import { defineVerification } from 'setpoint/testing'

const pod = { restartPolicy: 'Never', containers: [{ name: 'other', image: 'busybox:1.36' }] }

export default defineVerification({
  // After these steps `verify` moves the clock twice more, so that one run replaces another.
  scenarios: {
    runs: { steps: { 'let a run pass': (t) => t.clock.advance('5m'), 'hold the next ones': (t) => t.node.holdJob() } },
  },
  fields: {
    'CronJob.spec.schedule': { example: '1 2 3 4 5' },
    'CronJob.spec.timeZone': { example: 'Europe/Paris' },
    'CronJob.spec.jobTemplate': { example: { spec: { template: { spec: pod } } } },
  },
})
