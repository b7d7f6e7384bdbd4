/**
 * Tells a loop that never comes to rest from one that is merely busy.
 *
 * Speed alone proves nothing: rollouts, polling and backoff are quick too. What counts is an unbroken streak of
 * reconciles that all write, and that are woken either by the write before them, or by one object that keeps being edited.
 */
import type { ObjectId, ReconcileReport, Trigger } from '../controller/api/report.ts'
import { listFields } from '../controller/children/field-set.ts'
import { formatKey } from '../resource/object.ts'
import type { Flag, Story } from './wire.ts'

const ECHOES = 10
const EDITS = 30
/** A longer pause between two reconciles ends a streak. */
const PAUSE = 3000
/** How long the flag outlives a streak that ended without a quiet reconcile. */
const LINGER = 15_000

export interface Streak {
  /** What the last writing reconcile wrote. */
  readonly wrote: readonly string[]
  readonly echoes: number
  /** The object whose edits woke the last `edits` reconciles. */
  readonly source?: string
  readonly edits: number
  readonly endedAt: number
  readonly flag?: Flag
}

export function labelOf(id: ObjectId): string {
  return `${id.kind.kind} ${formatKey(id)}`
}

/** Such as ` (spec.replicas, data.a)`. */
function inBrackets(paths: readonly string[]): string {
  return paths.length > 0 ? ` (${listFields(paths)})` : ''
}

/** The streak after one more reconcile, if it goes on. */
export function followStreak(before: Streak | undefined, report: ReconcileReport, story: Story): Streak | undefined {
  const { object: self, triggers, startedAt, duration, result } = report
  // Undoing someone's change is a fight, and has a flag of its own.
  const writes = report.writes.filter(
    ({ error, reverted, before, after }) =>
      !error && !reverted && (!after || after.metadata.resourceVersion !== before?.metadata.resourceVersion),
  )
  // A loop that deletes and recreates a child waits in between.
  if (writes.length === 0) return result === 'waiting' ? before : undefined
  const last = before && startedAt - before.endedAt <= PAUSE ? before : undefined
  const about = ({ object = self }: Trigger): string => labelOf(object)
  const changes = triggers.filter(({ cause }) => cause === 'changed' || cause === 'created' || cause === 'deleted')
  const isProgress = ({ object, fields }: Trigger): boolean =>
    object !== undefined && fields !== undefined && fields.every((field) => /^status\b/.test(field))
  const news = changes.filter((trigger) => !isProgress(trigger))

  const echo = news.find((trigger) => last?.wrote.includes(about(trigger)))
  const edit = news.find((trigger) => about(trigger) === last?.source) ?? news[0]
  const isEdited = news.some((trigger) => !trigger.object && !trigger.by && !last?.wrote.includes(about(trigger)))
  const wrote = writes.filter(({ subresource }) => subresource !== 'status').map(labelOf)
  const echoes = echo && !isEdited && wrote.length > 0 ? (last?.echoes ?? 0) + 1 : 0
  const source = edit && about(edit)
  const edits = source && source === last?.source ? last.edits + 1 : 1

  const endedAt = startedAt + duration
  let flag: Flag | undefined
  if (echo && echoes >= ECHOES) {
    const written = story.writes[report.writes.findIndex((write) => labelOf(write) === about(echo))]
    const fields = written?.action === 'updated' ? written.changes.map(({ path }) => path) : []
    flag = {
      name: 'hot loop',
      text: `${echoes} runs in a row were woken by this controller's own write to ${about(echo)}${inBrackets(fields)}.`,
      remedy: 'Write the same thing for the same input: look for a time, a random value or an unstable order.',
      at: endedAt,
    }
  } else if (edit && edits >= EDITS)
    flag = {
      name: 'hot loop',
      text: `${edits} runs in a row were woken by a change to ${source}${inBrackets(edit.fields ?? [])}, and each wrote.`,
      remedy: 'Find what keeps changing that object. It may be another controller that answers these writes.',
      at: endedAt,
    }
  return { wrote: wrote.slice(0, 40), echoes, source, edits, endedAt, flag }
}

export function hotLoopFlags(streak: Streak | undefined, now: number): Flag[] {
  return streak?.flag && now - streak.endedAt <= LINGER ? [streak.flag] : []
}
