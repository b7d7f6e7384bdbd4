/** What an object says of itself. Others write its status, so it may have any shape, and may quote a Secret. */
import { fieldOf } from '../resource/json.ts'
import type { AnyObject } from '../resource/object.ts'
import { isReady } from '../resource/readiness.ts'
import { abridge, type Redact } from './diff.ts'
import type { ShownCondition, State } from './wire.ts'

const LONGEST_TEXT = 1000

/** Text from a status as the page may show it. It is masked first, since a value that is cut would not be recognised. */
export function quote(text: string, redact: Redact): string {
  return abridge(redact(text), LONGEST_TEXT)
}

function textOf(owner: unknown, field: string): string {
  const value = fieldOf(owner, field)
  return typeof value === 'string' || typeof value === 'number' ? String(value) : ''
}

/** As they are stored. Their text needs `quote` before it is shown. */
export function conditionsOf(object: AnyObject | undefined): ShownCondition[] {
  const conditions = fieldOf(fieldOf(object, 'status'), 'conditions')
  return (Array.isArray(conditions) ? conditions : []).map((each: unknown) => ({
    type: textOf(each, 'type'),
    status: textOf(each, 'status'),
    reason: textOf(each, 'reason'),
    message: textOf(each, 'message'),
  }))
}

export function quoteCondition({ type, status, reason, message }: ShownCondition, redact: Redact): ShownCondition {
  const shown = (text: string): string => quote(text, redact)
  return { type: shown(type), status: shown(status), reason: shown(reason), message: shown(message) }
}

function looksReady(object: AnyObject): boolean {
  try {
    return isReady(object)
  } catch {
    return false
  }
}

/** Such as `2/3 ready`, `Pending` or the message of a condition. */
export function progressOf(object: AnyObject, redact: Redact): string | undefined {
  const { deletionTimestamp, finalizers } = object.metadata
  if (deletionTimestamp && finalizers?.length) return `Held by ${finalizers.join(', ')}`
  const status = fieldOf(object, 'status')
  if (object.apiVersion === 'apps/v1' && status) {
    const wanted = textOf(fieldOf(object, 'spec'), 'replicas') || textOf(status, 'desiredNumberScheduled')
    return `${textOf(status, 'readyReplicas') || textOf(status, 'numberReady') || 0}/${wanted} ready`
  }
  const summary = conditionsOf(object).find(({ type }) => ['Ready', 'Stalled', 'Failed'].includes(type))
  const text = summary?.message || (summary?.status === 'False' && summary.reason) || textOf(status, 'phase')
  return quote(text, redact) || undefined
}

export function stateOf(object: AnyObject): State {
  if (object.metadata.deletionTimestamp) return 'deleting'
  if (looksReady(object)) return 'ready'
  const holds = (type: string): boolean =>
    conditionsOf(object).some((each) => each.type === type && each.status === 'True')
  if (holds('Stalled')) return 'stalled'
  return holds('Failed') ? 'failing' : 'not ready'
}
