/**
 * Follows the issues for one reader: a list, then each change, and `stale` while the cluster cannot be followed.
 * Every watch starts from a fresh list, so nothing that happened in an outage is missed.
 */
import { setTimeout as sleep } from 'node:timers/promises'
import { type Client, isApiError } from 'setpoint/client'
import { Issue } from '../src/issue.ts'
import { viewOf } from './issues.ts'
import type { FeedEvent, IssueView } from './wire.ts'

/** The shortest time between two lists, in milliseconds. */
const PACE = 1000

export async function* followIssues(client: Client, namespace: string, signal: AbortSignal): AsyncGenerator<FeedEvent> {
  while (!signal.aborted) {
    const paced = sleep(PACE, undefined, { ref: false })
    try {
      yield* listAndWatch(client, namespace, signal)
    } catch (error) {
      if (signal.aborted) return
      // A 410 only asks for a new list.
      if (!isApiError(error, 410))
        yield { type: 'stale', reason: error instanceof Error ? error.message : String(error) }
    }
    await paced
  }
}

async function* listAndWatch(client: Client, namespace: string, signal: AbortSignal): AsyncGenerator<FeedEvent> {
  const issues: IssueView[] = []
  const resourceVersion = await client.listEach(Issue, { namespace, signal }, (issue) => issues.push(viewOf(issue)))
  yield { type: 'list', namespace, issues }
  for await (const { type, object } of client.watch(Issue, { namespace, resourceVersion, signal }))
    if (type !== 'BOOKMARK') yield { type: type === 'DELETED' ? 'deleted' : 'changed', issue: viewOf(object) }
}
