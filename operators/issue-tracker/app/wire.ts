/** What the server and the page say to each other. */

export interface IssueView {
  readonly name: string
  /** Tells an issue from an earlier one of the same name. */
  readonly uid: string
  /** Send it back in `If-Match` to change or delete the issue. */
  readonly etag: string
  readonly title: string
  readonly description: string
  readonly status: string
  readonly createdAt?: string
  /** When the operator last handled it. */
  readonly processedAt?: string
  /** It has been deleted, and a finalizer still holds it. */
  readonly deleting: boolean
}

export const FIELDS = ['title', 'description', 'status', 'name'] as const
export type Field = (typeof FIELDS)[number]

/** One reason for a refusal, with its field if it is about one. */
export interface Problem {
  readonly field?: Field
  readonly message: string
}

/** One message of `GET /events`. A `list` replaces all that came before it. */
export type FeedEvent =
  | { readonly type: 'list'; readonly namespace: string; readonly issues: readonly IssueView[] }
  | { readonly type: 'changed' | 'deleted'; readonly issue: IssueView }
  | { readonly type: 'stale'; readonly reason: string }
  | { readonly type: 'heartbeat' }

/** The feed is never silent for longer than this many milliseconds. */
export const HEARTBEAT = 5000
