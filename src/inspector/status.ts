/** What an object says of itself. Others write its status, so nothing about its shape is assumed. */
import { fieldOf } from '../resource/json.ts'
import type { AnyObject } from '../resource/object.ts'
import { isReady } from '../resource/readiness.ts'
import { abridge } from './diff.ts'
import type { ShownCondition, State } from './wire.ts'

function textOf(owner: unknown, field: string): string {
  const value = fieldOf(owner, field)
  return typeof value === 'string' || typeof value === 'number' ? abridge(String(value), 1000) : ''
}

export function conditionsOf(object: AnyObject | undefined): ShownCondition[] {
  const conditions = fieldOf(fieldOf(object, 'status'), 'conditions')
  return (Array.isArray(conditions) ? conditions : []).map((each: unknown) => ({
    type: textOf(each, 'type'),
    status: textOf(each, 'status'),
    reason: textOf(each, 'reason'),
    message: textOf(each, 'message'),
  }))
}

function looksReady(object: AnyObject): boolean {
  try {
    return isReady(object)
  } catch {
    return false
  }
}

/** Such as `2/3 ready`, `Pending` or the message of a condition. */
export function progressOf(object: AnyObject): string | undefined {
  const { deletionTimestamp, finalizers } = object.metadata
  if (deletionTimestamp && finalizers?.length) return `Held by ${finalizers.join(', ')}`
  const status = fieldOf(object, 'status')
  if (object.apiVersion === 'apps/v1' && status) {
    const wanted = textOf(fieldOf(object, 'spec'), 'replicas') || textOf(status, 'desiredNumberScheduled')
    return `${textOf(status, 'readyReplicas') || textOf(status, 'numberReady') || 0}/${wanted} ready`
  }
  const summary = conditionsOf(object).find(({ type }) => ['Ready', 'Stalled', 'Failed'].includes(type))
  return summary?.message || (summary?.status === 'False' && summary.reason) || textOf(status, 'phase') || undefined
}

export function stateOf(object: AnyObject): State {
  if (object.metadata.deletionTimestamp) return 'deleting'
  if (looksReady(object)) return 'ready'
  const holds = (type: string): boolean =>
    conditionsOf(object).some((each) => each.type === type && each.status === 'True')
  if (holds('Stalled')) return 'stalled'
  return holds('Failed') ? 'failing' : 'not ready'
}
