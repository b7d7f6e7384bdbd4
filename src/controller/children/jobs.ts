/**
 * Runs an unchanged Job once, although its `ttlSecondsAfterFinished` removes it.
 *
 * The result goes into the parent's record, which then stands in for the Job. A Job could finish and expire while the
 * operator is away, so it lives for an hour at least until its result has been recorded.
 */
import { isApiError } from '../../client/errors.ts'
import { TerminalError } from '../../resource/errors.ts'
import { fieldOf } from '../../resource/json.ts'
import type { Kind } from '../../resource/kind.ts'
import type { AnyObject, ObjectKey } from '../../resource/object.ts'
import type { Marks } from '../api/marks.ts'
import type { JobRecord } from '../api/record.ts'
import { childId, describe } from '../api/report.ts'
import type { Parent } from '../reconcile/parent.ts'
import type { Body } from './body.ts'
import type { ChildClient } from './child-client.ts'

interface Job extends AnyObject {
  readonly spec?: { readonly ttlSecondsAfterFinished?: number }
  readonly status?: {
    readonly conditions?: readonly { type: string; status: string; reason?: string; lastTransitionTime: string }[]
  }
}

/** In seconds. */
const SHORTEST_UNRECORDED_TTL = 3600
/** How far the cluster's clock may be ahead of ours. */
const CLOCK_SKEW = 60_000
/** Keeps the record well within the size of an annotation. */
const MOST_RECORDED = 400

function isJob({ group, kind }: Kind): boolean {
  return group === 'batch' && kind === 'Job'
}

/** The body to send: with a short time to live extended, unless the result of the live Job is on record. */
export function withTtlExtended({ marks, record }: Parent, kind: Kind, body: Body, live?: AnyObject): Body {
  const spec = isJob(kind) ? (body as Body & Pick<Job, 'spec'>).spec : undefined
  const ttl = spec?.ttlSecondsAfterFinished ?? Infinity
  if (ttl >= SHORTEST_UNRECORDED_TTL) return body
  const recorded = record.jobs?.[childId(kind, body.metadata)]
  const isOver = recorded?.status && recorded.uid === live?.metadata.uid
  const extended = { ...body, spec: isOver ? spec : { ...spec, ttlSecondsAfterFinished: SHORTEST_UNRECORDED_TTL } }
  const annotations = { ...body.metadata.annotations, [marks.ttl]: String(ttl) }
  return { ...extended, metadata: { ...body.metadata, annotations } }
}

/** The record of the Job with this key and body, if it has expired. One that a person deleted sooner is run again. */
export function expiredJob(
  { parent: { record }, state }: ChildClient,
  kind: Kind,
  key: ObjectKey,
  hash: string,
  live?: AnyObject,
): JobRecord | undefined {
  const recorded = record.jobs?.[childId(kind, key)]
  if (!recorded || (live?.metadata.uid === recorded.uid && !live.metadata.deletionTimestamp)) return undefined
  const isGone = !live || live.metadata.uid === recorded.uid
  const mayHaveExpired = isGone && recorded.hash === hash && Date.now() > recorded.expires - CLOCK_SKEW
  if (mayHaveExpired && recorded.status) return recorded
  if (mayHaveExpired && !state.runningJobs?.has(recorded.uid))
    throw new TerminalError(
      `${describe(kind, key)} was removed while the operator was away, so its result is unknown. To run it again, change what it is made from.`,
      { reason: 'JobResultUnknown' },
    )
  delete record.jobs?.[childId(kind, key)]
  return undefined
}

/** The time to live that the Job was asked to have. */
function ttlOf({ metadata, spec }: Job, marks: Marks): number | undefined {
  const asked = metadata.annotations?.[marks.ttl]
  return asked && spec?.ttlSecondsAfterFinished === SHORTEST_UNRECORDED_TTL
    ? Number(asked)
    : spec?.ttlSecondsAfterFinished
}

function recordOf(job: Job, marks: Marks): JobRecord {
  const { uid, labels, annotations, creationTimestamp = '' } = job.metadata
  const origin = labels?.[marks.child]
  const about = {
    uid,
    hash: origin === 'ensured' ? '' : (annotations?.[marks.hash] ?? ''),
    applied: origin === 'applied' || undefined,
  }
  const end = job.status?.conditions?.find((each) => /^(Complete|Failed)$/.test(each.type) && each.status === 'True')
  if (!end)
    return { ...about, expires: Date.parse(creationTimestamp) + (job.spec?.ttlSecondsAfterFinished ?? 0) * 1000 }
  const { type, status, reason, lastTransitionTime } = end
  const counts = ['succeeded', 'failed', 'completionTime'].map((field) => [field, fieldOf(job.status, field)])
  return {
    ...about,
    expires: Date.parse(lastTransitionTime) + (ttlOf(job, marks) ?? 0) * 1000,
    status: { ...Object.fromEntries(counts), conditions: [{ type, status, reason, lastTransitionTime }] },
  }
}

/** Records each Job that has a time to live, and gives those that have finished the one that they were asked to have. */
export async function recordJobs(children: ChildClient): Promise<void> {
  const { client, parent, state } = children
  const { marks, record } = parent
  const kind = children.views.map((view) => view.kind).find(isJob)
  const all: Job[] = kind ? children.list(kind) : []
  const jobs = all.filter((job) => ttlOf(job, marks) !== undefined && job.metadata.labels?.[marks.child] !== 'created')
  if (!kind || jobs.length === 0) return
  const seen = jobs.map((job): [string, JobRecord] => [childId(kind, job.metadata), recordOf(job, marks)])
  const entries = Object.entries({ ...record.jobs, ...Object.fromEntries(seen) })
  record.jobs = Object.fromEntries(entries.sort(([, a], [, b]) => b.expires - a.expires).slice(0, MOST_RECORDED))
  const running = seen.flatMap(([, { uid, status }]) => (status ? [] : uid))
  const stillRunning = Object.values(record.jobs).flatMap(({ uid, status }) =>
    !status && state.runningJobs?.has(uid) ? uid : [],
  )
  state.runningJobs = new Set([...running, ...stillRunning])
  parent.keepRecord()
  await parent.saveMarks()
  for (const job of jobs) {
    const { name, namespace, uid, deletionTimestamp } = job.metadata
    const ttlSecondsAfterFinished = ttlOf(job, marks)
    const isExtended = ttlSecondsAfterFinished !== job.spec?.ttlSecondsAfterFinished
    if (!isExtended || deletionTimestamp || !record.jobs[childId(kind, job.metadata)]?.status) continue
    const body = { metadata: { uid }, spec: { ttlSecondsAfterFinished } }
    // If a policy refuses the change, the Job only stays a little longer.
    await client.call({ verb: 'patch', kind, name, namespace, body }).catch((error: unknown) => {
      if (!isApiError(error) || error.code >= 500) throw error
    })
  }
}
