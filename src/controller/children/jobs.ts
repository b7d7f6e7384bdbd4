/**
 * Runs an unchanged Job once, although its `ttlSecondsAfterFinished` removes it.
 *
 * The result goes into the parent's record, which then stands in for the Job. A Job could finish and expire while the
 * operator is down, so it gets its real time to live only after its result has been recorded.
 */
import { fieldOf } from '../../resource/json.ts'
import type { Kind } from '../../resource/kind.ts'
import type { AnyObject } from '../../resource/object.ts'
import type { FinishedJob, ParentRecord } from '../api/record.ts'
import { childId } from '../api/report.ts'
import type { Parent } from '../reconcile/parent.ts'
import type { Body } from './body.ts'
import type { ChildClient } from './child-client.ts'

interface Job extends AnyObject {
  readonly spec?: { readonly ttlSecondsAfterFinished?: number }
  readonly status?: {
    readonly conditions?: readonly { type: string; status: string; reason?: string; lastTransitionTime: string }[]
  }
}

/** The largest value that the field takes. Leaving it out instead would offend policies that demand one. */
const WITHHELD = 2 ** 31 - 1
/** How far the cluster's clock may be ahead of ours. */
const CLOCK_SKEW = 60_000
const MOST_RECORDED = 200

function isJob({ group, kind }: Kind): boolean {
  return group === 'batch' && kind === 'Job'
}

/** The body to send: with its time to live withheld, unless the result of the live Job is on record. */
export function withTtlWithheld({ marks, record }: Parent, kind: Kind, body: Body, live?: AnyObject): Body {
  const spec = isJob(kind) ? (body as Body & Pick<Job, 'spec'>).spec : undefined
  if (spec?.ttlSecondsAfterFinished == null) return body
  const annotations = { ...body.metadata.annotations, [marks.ttl]: String(spec.ttlSecondsAfterFinished) }
  const isRecorded = live && record.jobs?.[childId(kind, live.metadata)]?.uid === live.metadata.uid
  const withheld = { ...body, spec: isRecorded ? spec : { ...spec, ttlSecondsAfterFinished: WITHHELD } }
  return { ...withheld, metadata: { ...body.metadata, annotations } }
}

/** The record of the Job with this id and body, if it has expired. One that a person deleted sooner is run again. */
export function expiredJob(record: ParentRecord, id: string, hash: string, live?: AnyObject): FinishedJob | undefined {
  const finished = record.jobs?.[id]
  if (!finished || (live?.metadata.uid === finished.uid && !live.metadata.deletionTimestamp)) return undefined
  const isGone = !live || live.metadata.uid === finished.uid
  if (isGone && finished.hash === hash && Date.now() > finished.expires - CLOCK_SKEW) return finished
  delete record.jobs?.[id]
  return undefined
}

/** Records the result of each finished Job that has a time to live, and then lets it expire. */
export async function recordFinishedJobs(children: ChildClient): Promise<void> {
  const kind = children.options.owned.views.map((view) => view.kind).find(isJob)
  if (!kind) return
  const { client, parent } = children
  const { marks, record } = parent
  const toRelease: [Job, number][] = []
  for (const job of children.list(kind) as Job[]) {
    const { uid, labels, annotations = {}, deletionTimestamp } = job.metadata
    const isWithheld = job.spec?.ttlSecondsAfterFinished === WITHHELD && annotations[marks.ttl] !== undefined
    const ttl = isWithheld ? Number(annotations[marks.ttl]) : job.spec?.ttlSecondsAfterFinished
    const end = job.status?.conditions?.find((each) => /^(Complete|Failed)$/.test(each.type) && each.status === 'True')
    if (!end || ttl === undefined || labels?.[marks.child] === 'created') continue
    const { type, status, reason, lastTransitionTime } = end
    const counts = ['succeeded', 'failed', 'completionTime'].map((field) => [field, fieldOf(job.status, field)])
    const finished: FinishedJob = {
      applied: labels?.[marks.child] === 'applied' || undefined,
      hash: labels?.[marks.child] === 'ensured' ? '' : (annotations[marks.hash] ?? ''),
      uid,
      expires: Date.parse(lastTransitionTime) + ttl * 1000,
      status: { ...Object.fromEntries(counts), conditions: [{ type, status, reason, lastTransitionTime }] },
    }
    record.jobs = { ...record.jobs, [childId(kind, job.metadata)]: finished }
    if (isWithheld && !deletionTimestamp) toRelease.push([job, ttl])
  }
  if (!record.jobs) return
  const newestFirst = Object.entries(record.jobs).sort(([, a], [, b]) => b.expires - a.expires)
  record.jobs = Object.fromEntries(newestFirst.slice(0, MOST_RECORDED))
  parent.keepRecord()
  await parent.saveMarks()
  // A Job whose result the record has no room for keeps waiting, since it would otherwise run again.
  for (const [job, ttlSecondsAfterFinished] of toRelease) {
    const { name, namespace, uid } = job.metadata
    if (!record.jobs[childId(kind, job.metadata)]) continue
    const body = { metadata: { uid }, spec: { ttlSecondsAfterFinished } }
    await client.call({ verb: 'patch', kind, name, namespace, body })
  }
}
