/** How an object is doing. Others write its status, so nothing about its shape is assumed. */
import type { ControllerLoop } from '../controller/runtime/controller-loop.ts'
import { fieldOf } from '../resource/json.ts'
import type { AnyObject } from '../resource/object.ts'
import { isReady } from '../resource/readiness.ts'
import { clip } from './diff.ts'
import { fightFlags } from './fight.ts'
import type { History, ObjectHistory } from './history.ts'
import { hotLoopFlags } from './hot-loop.ts'
import type { Row, ShownCondition, State } from './wire.ts'

/** A shorter run would only make its row jump about. */
const LONG_RUN = 3000

const BY_RESULT: Partial<Record<string, State>> = { error: 'failing', stalled: 'stalled', waiting: 'waiting' }

function textOf(owner: unknown, field: string): string {
  const value = fieldOf(owner, field)
  return typeof value === 'string' || typeof value === 'number' ? clip(String(value), 1000) : ''
}

export function conditionsOf(object: AnyObject | undefined): ShownCondition[] {
  const conditions = fieldOf(fieldOf(object, 'status'), 'conditions')
  return (Array.isArray(conditions) ? conditions : []).slice(0, 32).map((each: unknown) => ({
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

function currentState(
  loop: ControllerLoop,
  key: string,
  object?: AnyObject,
  last?: ObjectHistory['last'],
): Pick<Row, 'state' | 'message'> {
  if (!object) return { state: 'gone' }
  if (!loop.owns(key)) return { state: 'elsewhere', message: progressOf(object) }
  const byResult = last && BY_RESULT[last.result]
  const age = loop.age(key) ?? 0
  if (age >= LONG_RUN && byResult !== 'failing')
    return { state: 'running', message: `The handler has been running for ${Math.round(age / 1000)} s.` }
  if (byResult) return { state: byResult, message: last?.message }
  const state = stateOf(object)
  return { state: last || state === 'deleting' ? state : 'pending', message: progressOf(object) }
}

/** Joins what the cache says of an object now with how its last reconcile ended. */
export function rowOf(
  history: History,
  loop: ControllerLoop,
  key: string,
  object: AnyObject | undefined,
  now: number,
): Row {
  const known = history.get({ controller: loop.name, key })
  const track = !object || known?.uid === object.metadata.uid ? known : undefined
  const { state, message } = currentState(loop, key, object, track?.last)
  const isHere = state !== 'gone' && state !== 'elsewhere'
  return {
    controller: loop.name,
    key,
    kind: loop.controller.kind.kind,
    state,
    message,
    flags: isHere ? [...hotLoopFlags(track?.streak, now), ...fightFlags(track?.fights, now)] : [],
    runs: track?.runs ?? 0,
    lastAt: track?.last?.at,
    nextAt: isHere ? track?.last?.nextAt : undefined,
  }
}
