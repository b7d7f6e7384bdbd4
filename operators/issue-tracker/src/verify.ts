import { defineVerification, type Verification } from 'setpoint/testing'
import { Issue } from './issue.ts'

const verification: Verification = defineVerification({
  scenarios: {
    lifecycle: {
      steps: {
        'close an issue': (t) => t.patch(Issue, 'login-loop', { spec: { status: 'closed' } }),
        'reopen it': (t) => t.patch(Issue, 'login-loop', { spec: { status: 'open' } }),
      },
    },
    'older-issue': {
      before: (t) => t.apply(Issue, 'old', { spec: { title: 'Filed earlier', description: '', status: 'open' } }),
    },
  },
})

export default verification
