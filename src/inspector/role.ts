/**
 * Tells the reconcile that explains a change from the dozen that follow it.
 *
 * One edit makes a run that writes the children. Those writes come back as watch events, pods come and go, and each
 * step of the rollout is another run. The first is the `cause`, and the rest are its `effect`s.
 */
import type { ObjectId, ReconcileReport, Trigger, WriteRecord } from '../controller/api/report.ts'
import { changedFields } from '../resource/json.ts'
import { labelOf } from './hot-loop.ts'
import type { Role } from './wire.ts'

/** After a longer silence a run stands by itself: a pod that fails a day later is no effect of the last edit. */
const LONGEST_GAP = 2 * 60_000
const MOST_AWAITED = 100
const MOST_FIELDS = 8
const STATUS = /^status\b/
/** Kubernetes itself makes and changes these in the course of a rollout. */
const ROLLOUT_KINDS = new Set(['Pod', 'ReplicaSet', 'PersistentVolumeClaim', 'EndpointSlice', 'Endpoints'])

/** What the runs before this one have left behind. */
interface Earlier {
  readonly last?: Pick<ReconcileReport, 'result'> & { readonly at: number }
  readonly awaited?: readonly string[]
}

export interface Judgement extends Pick<Earlier, 'awaited'> {
  readonly role?: Role
  /** The report's triggers, with those that explain the run first. */
  readonly triggers: readonly Trigger[]
}

function hasFailed(result: ReconcileReport['result'] | undefined): boolean {
  return result === 'error' || result === 'stalled'
}

function changedOnly({ fields, hasMoreFields }: Trigger, parts: RegExp): boolean {
  return fields !== undefined && !hasMoreFields && fields.every((field) => parts.test(field))
}

/** One text for each thing that a trigger says has happened, so that it can be compared with a write's echo. */
function eventsOf(object: ObjectId, { cause, fields = [] }: Trigger): string[] {
  const parts = cause === 'changed' ? fields.filter((field) => !STATUS.test(field)) : [cause]
  return parts.slice(0, MOST_FIELDS).map((part) => `${labelOf(object)} ${part}`)
}

function echoOf(write: WriteRecord): string[] {
  const { before, after } = write
  if (!before || !after) return eventsOf(write, { cause: after ? 'created' : 'deleted' })
  const fields = changedFields(before, after)
  // A new label may bring the object into a watch, which reports it as created.
  const entering = fields.some((field) => field.startsWith('metadata.labels.')) ? [`${labelOf(write)} created`] : []
  return [...entering, ...eventsOf(write, { cause: 'changed', fields })]
}

export function judge({ last, awaited: earlier = [] }: Earlier, report: ReconcileReport): Judgement {
  const { triggers, result, startedAt } = report
  const isRecent = last !== undefined && startedAt - last.at <= LONGEST_GAP
  const awaited = isRecent ? earlier : []
  const written = report.writes.filter(({ error }) => !error)
  const writes = written.filter((write) => labelOf(write) !== labelOf(report.object))
  const undid = writes.filter(({ reverted }) => reverted).map(labelOf)
  const telling = triggers.filter((trigger) => trigger.cause !== 'retry' && !changedOnly(trigger, STATUS))
  const eventsAbout = (trigger: Trigger): string[] => eventsOf(trigger.object ?? report.object, trigger)
  const isAwaited = (event: string): boolean => awaited.includes(event)

  const news = telling.filter((trigger) => {
    const { cause, object } = trigger
    if (cause === 'requeue' || cause === 'resync') return writes.length > 0
    if (!object) return !trigger.fields || !eventsAbout(trigger).every(isAwaited)
    if (undid.includes(labelOf(object))) return true
    if (ROLLOUT_KINDS.has(object.kind.kind) || eventsAbout(trigger).some(isAwaited)) return false
    // Other controllers keep their books in annotations and finalizers.
    return writes.length > 0 || !changedOnly(trigger, /^(status|metadata)\b/)
  })
  const seen = telling.flatMap(eventsAbout)
  const unseen = new Set([...awaited.filter((event) => !seen.includes(event)), ...written.flatMap(echoOf)])
  // A failure, the run that ends one, and a repair are never folded away.
  const follows = isRecent && !hasFailed(result) && !hasFailed(last.result) && undid.length === 0
  return {
    role: news.length > 0 ? 'cause' : follows ? 'effect' : undefined,
    triggers: [...news, ...triggers.filter((each) => !news.includes(each))],
    awaited: unseen.size > 0 ? [...unseen].slice(-MOST_AWAITED) : undefined,
  }
}
