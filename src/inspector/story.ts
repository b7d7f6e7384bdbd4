/** Turns a report into what the timeline shows. It holds no object, and is of bounded size whatever the reconcile did. */
import type { ObjectId, ReconcileReport, WriteRecord } from '../controller/api/report.ts'
import { formatKey, type ObjectKey } from '../resource/object.ts'
import { abridge, clip, differencesOf, type Redact, showDifference } from './diff.ts'
import type { Judgement } from './role.ts'
import type { Named, Story, Write } from './wire.ts'

const MOST_WRITES = 40
const MOST_SKIPPED = 40
const MOST_CHANGES_A_WRITE = 80
/** Characters of diffs. Once they are spent, further writes show only their first few changes. */
const DIFF_BUDGET = 24_000
const FEW_CHANGES = 3
const LONGEST_MESSAGE = 2000

export function nameOf(kind: string, key: ObjectKey, parent: ObjectKey): Named {
  return { kind, name: key.namespace === parent.namespace ? key.name : formatKey(key) }
}

function actionOf({ verb, before, after, error, reverted }: WriteRecord): Pick<Write, 'action' | 'note'> {
  if (error) return { action: 'failed', note: abridge(`${verb}: ${error}`, LONGEST_MESSAGE) }
  if (verb === 'delete') return { action: 'deleted' }
  const by = reverted === 'unknown' ? 'a client that Kubernetes does not record' : reverted
  if (by) return { action: 'reverted', note: `Undid a change by ${by}.` }
  if (verb === 'create' || (verb === 'apply' && !before)) return { action: 'created' }
  if (after && !before) return { action: 'updated', note: 'Its earlier state is not cached, so this is all of it.' }
  return { action: 'updated' }
}

export function storyOf(report: ReconcileReport, { role, triggers }: Judgement, redact: Redact): Story {
  const named = (id: ObjectId): Named => nameOf(id.kind.kind, id, report.object)
  let budget = DIFF_BUDGET
  const writes = report.writes.slice(0, MOST_WRITES).map((write): Write => {
    const all = differencesOf(write)
    const changes = all.slice(0, MOST_CHANGES_A_WRITE).flatMap((difference, index) => {
      if (budget <= 0 && index >= FEW_CHANGES) return []
      const change = showDifference(difference, redact)
      budget -= JSON.stringify(change).length
      return change
    })
    const more = all.length - changes.length
    return {
      ...named(write),
      ...actionOf(write),
      subresource: write.subresource,
      external: write.external,
      changes,
      more,
    }
  })
  const { streams = [] } = report
  for (const { subresource, program = 'The command', exitCode, error, ...pod } of streams.slice(0, MOST_WRITES)) {
    const note = error
      ? abridge(error, LONGEST_MESSAGE)
      : exitCode === undefined
        ? undefined
        : `${program} exited with ${exitCode}.`
    writes.push({
      ...nameOf('Pod', pod, report.object),
      action: error ? 'failed' : 'opened',
      subresource,
      note,
      changes: [],
      more: 0,
    })
  }
  const skipped = report.skipped.slice(0, MOST_SKIPPED).map(named)
  return {
    handler: report.handler,
    result: report.result,
    message: report.message && abridge(report.message, LONGEST_MESSAGE),
    role,
    triggers: triggers.map(({ cause, object, by, fields, hasMoreFields }) => ({
      cause,
      object: object && named(object),
      by,
      fields: fields?.map((field) => clip(field, 200)),
      hasMoreFields,
    })),
    moreTriggers: triggers.reduce((sum, { omitted = 0 }) => sum + omitted, 0),
    writes,
    moreWrites: report.writes.length + streams.length - writes.length,
    skipped,
    moreSkipped: report.skipped.length - skipped.length,
  }
}
