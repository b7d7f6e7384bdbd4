/** How an object is doing: what the cache says of it now, joined with how its last reconcile ended. */
import { isPaused } from '../controller/api/pause.ts'
import type { ControllerLoop } from '../controller/runtime/controller-loop.ts'
import type { AnyObject } from '../resource/object.ts'
import type { Redact } from './diff.ts'
import { fightFlags } from './fight.ts'
import type { History, ObjectHistory } from './history.ts'
import { hotLoopFlags } from './hot-loop.ts'
import { conditionsOf, progressOf, quote, stateOf } from './status.ts'
import { stageOf } from './upgrades.ts'
import type { Row, State } from './wire.ts'

/** A shorter run would only make its row jump about. */
const LONG_RUN = 3000

const BY_RESULT: Partial<Record<string, State>> = { error: 'failing', stalled: 'stalled', waiting: 'waiting' }

/** Where another controller keeps `Ready`, the object's state is that one's, and this one has only its own condition. */
function isWellInItself({ conditions }: ControllerLoop, object: AnyObject): boolean {
  return !!conditions && conditions !== 'standard' && !conditionsOf(object).some(({ type }) => type === conditions)
}

function currentState(
  loop: ControllerLoop,
  key: string,
  redact: Redact,
  object?: AnyObject,
  last?: ObjectHistory['last'],
): Pick<Row, 'state' | 'message'> {
  if (!object) return { state: 'gone' }
  if (!loop.owns(key)) return { state: 'elsewhere', message: progressOf(object, redact) }
  const byResult = last && BY_RESULT[last.result]
  const age = loop.age(key) ?? 0
  if (age >= LONG_RUN && byResult !== 'failing')
    return { state: 'running', message: `The handler has been running for ${Math.round(age / 1000)} s.` }
  if (isPaused(object)) {
    const what = object.metadata.deletionTimestamp ? 'Its deletion waits' : 'Nothing is done for it'
    return { state: 'paused', message: `${what} until the annotation setpoint.dev/paused is removed.` }
  }
  if (byResult) return { state: byResult, message: last?.message }
  const [state, stage] = [stateOf(object), stageOf(loop, object)]
  // Waiting for a turn does not explain why an object is not ready.
  if (stage && (stage.state !== 'upgrade queued' || state === 'ready'))
    return { state: stage.state, message: quote(stage.message, redact) }
  if (last && state !== 'deleting' && isWellInItself(loop, object)) return { state: 'ready' }
  return { state: last || state === 'deleting' ? state : 'pending', message: progressOf(object, redact) }
}

export function rowOf(
  history: History,
  loop: ControllerLoop,
  key: string,
  object: AnyObject | undefined,
  now: number,
  redact: Redact,
): Row {
  const known = history.get({ controller: loop.name, key })
  const track = !object || known?.uid === object.metadata.uid ? known : undefined
  const { state, message } = currentState(loop, key, redact, object, track?.last)
  const isActive = state !== 'gone' && state !== 'elsewhere' && state !== 'paused'
  const flags = isActive ? [...hotLoopFlags(track?.streak, now), ...fightFlags(track?.fights, now)] : []
  // During a fight's pause the reconcile fails with the words that the flag has already.
  const isFlagged = flags.length > 0 && track?.fights?.some((fight) => message === `${fight.message} ${fight.remedy}`)
  return {
    controller: loop.name,
    key,
    kind: loop.controller.kind.kind,
    state,
    message: isFlagged ? undefined : message,
    flags,
    runs: track?.runs ?? 0,
    lastAt: track?.last?.at,
    nextAt: isActive ? track?.last?.nextAt : undefined,
  }
}
