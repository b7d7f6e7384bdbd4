/**
 * What the app does to issues. A change or a deletion names the issue as its user saw it, and so never lands on a
 * newer edit, or on another issue that has taken the name.
 */
import { digest, type ObjectOf } from 'setpoint'
import { isApiError, type Store } from 'setpoint/client'
import { z } from 'zod'
import type { Issue } from '../src/issue.ts'
import { Refusal } from './refusal.ts'
import type { IssueView } from './wire.ts'

type Issues = Store<typeof Issue>
type StoredIssue = ObjectOf<typeof Issue>

// Only the types are checked here. The rules belong to the API server and the webhooks, so that kubectl obeys them too.
export const NewIssue = z.strictObject({
  name: z.string().optional(),
  title: z.string(),
  description: z.string().default(''),
  status: z.string().default('open'),
})
export const IssueChange = z.strictObject({ title: z.string(), description: z.string(), status: z.string() }).partial()

/** Not the resourceVersion, which moves when the operator writes the status just after each edit. */
function etagOf(issue: StoredIssue): string {
  return `"${issue.metadata.uid}.${digest(issue)}"`
}

export function viewOf(issue: StoredIssue): IssueView {
  const { metadata, spec, status } = issue
  return {
    name: metadata.name,
    uid: metadata.uid,
    etag: etagOf(issue),
    title: spec.title,
    description: spec.description,
    status: spec.status,
    createdAt: metadata.creationTimestamp,
    processedAt: status?.processedTimestamp,
    deleting: metadata.deletionTimestamp !== undefined,
  }
}

export async function getIssue(issues: Issues, name: string): Promise<StoredIssue> {
  const issue = await issues.get(name)
  return issue ?? refuseMissing(name)
}

function refuseMissing(name: string): never {
  throw new Refusal(404, `There is no issue named ${name}. It may have been deleted.`)
}

export function createIssue(issues: Issues, { name, ...spec }: z.infer<typeof NewIssue>): Promise<StoredIssue> {
  // The API server adds a random ending to a `generateName`.
  return issues.add({ metadata: name ? { name } : { generateName: `${slugOf(spec.title)}-` }, spec })
}

export async function changeIssue(
  issues: Issues,
  name: string,
  etag: string,
  change: z.infer<typeof IssueChange>,
): Promise<StoredIssue> {
  try {
    // If anyone writes between the read and the write, the store reads again, and so the check runs again.
    return await issues.update(name, (draft) => {
      requireSeen(draft, etag)
      draft.spec = { ...draft.spec, ...change }
    })
  } catch (error) {
    if (isApiError(error, 'NotFound')) refuseMissing(name)
    throw error
  }
}

export async function deleteIssue(issues: Issues, name: string, etag: string): Promise<void> {
  for (let attempt = 1; ; attempt++) {
    const issue = await getIssue(issues, name)
    requireSeen(issue, etag)
    const { uid, resourceVersion } = issue.metadata
    try {
      await issues.delete(name, { uid, resourceVersion })
      return
    } catch (error) {
      // Someone wrote in between. It may have been only the operator, so look again.
      if (!isApiError(error, 'Conflict') || attempt === 5) throw error
    }
  }
}

function requireSeen(issue: StoredIssue, etag: string): void {
  if (etagOf(issue) !== etag)
    throw new Refusal(412, 'This issue was changed or replaced since you saw it. Read it again, then try again.')
}

function slugOf(title: string): string {
  const words = title.normalize('NFKD').replace(/\p{M}/gu, '').toLowerCase()
  return (
    words
      .match(/[a-z0-9]+/g)
      ?.slice(0, 3)
      .join('-')
      .slice(0, 40)
      .replace(/-$/, '') ?? 'issue'
  )
}
