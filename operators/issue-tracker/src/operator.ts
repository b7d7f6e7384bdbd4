import { countObjects, defineOperator } from 'setpoint'
import { Issue } from './issue.ts'
import { labelByStatus } from './status-label.ts'
import { requireTitle } from './title.ts'
import { issues } from './watcher.ts'

export { Issue }

export default defineOperator({
  name: 'issue-tracker',
  watchers: [issues],
  webhooks: [labelByStatus, requireTitle],
  metrics: [
    countObjects(Issue, {
      name: 'issue_tracker_project_issue_watcher_issues',
      help: 'Issues, by status.',
      labels: { status: (issue) => issue.spec.status },
      always: [{ status: 'open' }, { status: 'closed' }],
      maxSeries: 1000,
    }),
  ],
  // A selector is immutable, and this is the one that existing installs have.
  deployment({ spec }) {
    if (spec) spec.selector = { matchLabels: { 'control-plane': 'controller-manager' } }
  },
})
