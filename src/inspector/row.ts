import type { ControllerLoop } from '../controller/runtime/controller-loop.ts'
import type { AnyObject } from '../resource/object.ts'
import { fightFlags } from './fight.ts'
import type { History, Track } from './history.ts'
import { hotLoopFlags } from './hot-loop.ts'
import { progressOf, stateOf } from './standing.ts'
import type { Row, State } from './wire.ts'

/** A shorter run would only make its row jump about. */
const LONG_RUN = 3000

const BY_RESULT: Partial<Record<string, State>> = { error: 'failing', stalled: 'stalled', waiting: 'waiting' }

function standing(
  loop: ControllerLoop,
  key: string,
  object?: AnyObject,
  last?: Track['last'],
): Pick<Row, 'state' | 'message'> {
  if (!object) return { state: 'gone' }
  if (!loop.owns(key)) return { state: 'elsewhere', message: progressOf(object) }
  const trouble = last && BY_RESULT[last.result]
  const age = loop.age(key) ?? 0
  if (age >= LONG_RUN && trouble !== 'failing')
    return { state: 'running', message: `The handler has been running for ${Math.round(age / 1000)} s.` }
  if (trouble) return { state: trouble, message: last?.message }
  const state = stateOf(object)
  return { state: last || state === 'deleting' ? state : 'pending', message: progressOf(object) }
}

/** Joins what the cache says of an object now with how its last pass ended. */
export function rowOf(
  history: History,
  loop: ControllerLoop,
  key: string,
  object: AnyObject | undefined,
  now: number,
): Row {
  const known = history.get({ controller: loop.name, key })
  const track = !object || known?.uid === object.metadata.uid ? known : undefined
  const { state, message } = standing(loop, key, object, track?.last)
  const isHere = state !== 'gone' && state !== 'elsewhere'
  return {
    controller: loop.name,
    key,
    kind: loop.controller.kind.kind,
    state,
    message,
    flags: isHere ? [...hotLoopFlags(track?.streak, now), ...fightFlags(track?.rivalries, now)] : [],
    runs: track?.runs ?? 0,
    lastAt: track?.last?.at,
    nextAt: isHere ? track?.last?.nextAt : undefined,
  }
}
