import { defineWatcher, type ContextWith, type ObjectOf, type Watcher, type Writes } from 'setpoint'
import { Issue } from './issue.ts'
import { statusLabel } from './status-label.ts'

type IssueContext = ContextWith<{ parent: typeof Issue; writes: Writes<typeof Issue, 'patch'> }>

export const issues: Watcher = defineWatcher(Issue, {
  finalizer: 'issue-tracker-project-issues-finalizer',
  writes: [{ kind: Issue, verbs: ['patch'] }],
  add: markProcessed,
  update: (_old, issue, context) => markProcessed(issue, context),
  sync: markProcessed,
  delete: (_issue, { log }) => log.info('Issue deleted'),
})

async function markProcessed(
  { metadata, spec }: ObjectOf<typeof Issue>,
  { setStatus, store }: IssueContext,
): Promise<void> {
  await setStatus({ processedTimestamp: new Date().toISOString() })
  // Only for an issue that the mutator never saw, such as one older than the operator.
  const status = statusLabel(spec.status)
  if (metadata.labels?.status !== status)
    await store(Issue).patch(metadata, { metadata: { labels: { status: status ?? null } } })
}
