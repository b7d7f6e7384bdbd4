/** The two annotations by which a person steers any operator: one pauses an object, and one runs it now. */
import type { StandardStatus } from '../../resource/conditions.ts'
import { fieldOf } from '../../resource/json.ts'
import type { AnyObject } from '../../resource/object.ts'
import type { Middleware } from './middleware.ts'

const PAUSED = 'setpoint.dev/paused'
const RECONCILE_AT = 'setpoint.dev/reconcile-at'
/** Tells our condition from one of the same type that the author keeps. */
const REASON = 'PausedByAnnotation'

export function isPaused({ metadata }: AnyObject): boolean {
  return metadata.annotations?.[PAUSED]?.trim().toLowerCase() === 'true'
}

/** Whether an edit asks for a run now, by ending a pause or with a new `reconcile-at`. */
export function requestsRun(old: AnyObject, current: AnyObject): boolean {
  const [before, now] = [old, current].map(({ metadata }) => metadata.annotations?.[RECONCILE_AT])
  return (isPaused(old) && !isPaused(current)) || (now !== undefined && now !== before)
}

/** Runs nothing for a paused object. It keeps its finalizer, so that a deletion takes neither it nor its children. */
export const pausing: Middleware = async (reconcile, next) => {
  const { object, phase, context, keepsConditions, memory } = reconcile
  const { conditions = [] } = (fieldOf(object, 'status') ?? {}) as StandardStatus
  if (!isPaused(object) || phase === 'gone') {
    delete memory['paused']
    if (keepsConditions && conditions.some(({ type, reason }) => type === 'Paused' && reason === REASON))
      await context.setStatus({}, { conditions: { Paused: undefined } })
    return next()
  }
  if (phase === 'left') return { outcome: 'skipped' }

  await reconcile.holdDeletion()
  const what = phase === 'deleting' ? 'Its deletion waits' : 'Nothing is done for it'
  const message = `The object is paused. ${what} until the annotation ${PAUSED} is removed.`
  if (keepsConditions)
    await context.setStatus({}, { conditions: { Paused: { status: true, reason: REASON, message } } })
  if (memory['paused'] !== phase) {
    context.event(phase === 'deleting' ? 'Warning' : 'Normal', 'Paused', message)
    context.log[phase === 'deleting' ? 'warn' : 'info'](message)
  }
  memory['paused'] = phase
  return { outcome: 'skipped' }
}
