/**
 * Runs an unchanged Job once, although its `ttlSecondsAfterFinished` removes it.
 *
 * The result goes into the parent's record, which then stands in for the Job. A Job could finish and expire while the
 * operator is down, so it gets its real time to live only after its result has been recorded.
 */
import { fieldOf } from '../resource/json.ts'
import type { Kind } from '../resource/kind.ts'
import type { AnyObject, MetadataInput } from '../resource/object.ts'
import { childId, childrenOf } from './family.ts'
import { saveMarks } from './finalizers.ts'
import type { Pass } from './pass.ts'
import type { FinishedJob } from './record.ts'

interface Body {
  readonly metadata: MetadataInput
}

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
export function withTtlWithheld<T extends Body>(pass: Pass, kind: Kind, body: T, live?: AnyObject): T {
  const spec = isJob(kind) ? (body as T & Pick<Job, 'spec'>).spec : undefined
  if (spec?.ttlSecondsAfterFinished == null) return body
  const annotations = { ...body.metadata.annotations, [pass.marks.ttl]: String(spec.ttlSecondsAfterFinished) }
  const isRecorded = live && pass.record.jobs?.[childId(kind, live.metadata)]?.uid === live.metadata.uid
  return {
    ...body,
    metadata: { ...body.metadata, annotations },
    spec: isRecorded ? spec : { ...spec, ttlSecondsAfterFinished: WITHHELD },
  }
}

/** The record of the Job with this id and body, if it has expired. One that a person deleted sooner is run again. */
export function expiredJob(pass: Pass, id: string, hash: string, live?: AnyObject): FinishedJob | undefined {
  const finished = pass.record.jobs?.[id]
  if (!finished || (live?.metadata.uid === finished.uid && !live.metadata.deletionTimestamp)) return undefined
  const isGone = !live || live.metadata.uid === finished.uid
  if (isGone && finished.hash === hash && Date.now() > finished.expires - CLOCK_SKEW) return finished
  delete pass.record.jobs?.[id]
  return undefined
}

/** Records the result of each finished Job that has a time to live, and then lets it expire. */
export async function recordFinishedJobs(pass: Pass): Promise<void> {
  const kind = pass.setup.declaration.owns.find(isJob)
  if (!kind) return
  const { marks, record } = pass
  const toRelease: [Job, number][] = []
  for (const job of childrenOf(pass, kind) as Job[]) {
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
  pass.needsRecord = true
  await saveMarks(pass)
  // A Job whose result the record has no room for keeps waiting, since it would otherwise run again.
  for (const [job, ttlSecondsAfterFinished] of toRelease) {
    const { name, namespace, uid } = job.metadata
    if (!record.jobs[childId(kind, job.metadata)]) continue
    const body = { metadata: { uid }, spec: { ttlSecondsAfterFinished } }
    await pass.send({ verb: 'patch', type: 'merge', kind, name, namespace, body, before: job })
  }
}
