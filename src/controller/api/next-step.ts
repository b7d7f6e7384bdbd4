import { backoff } from '../../resource/backoff.ts'
import { fieldOf, hashJson } from '../../resource/json.ts'
import type { Middleware, Result } from './middleware.ts'

const REASON = 'NextStep'
/** How many steps back a workflow is recognised as going in a circle. */
const REMEMBERED = 32
const WARN_AFTER = 3

interface Steps {
  /** Hashes of the status that each step left. */
  readonly seen: readonly string[]
  /** How many steps in a row have left a status that an earlier one left. */
  readonly repeats: number
}

/**
 * Return this from a handler that has recorded a step in status, to run it again at once. The object is not ready
 * meanwhile. If status stops changing or goes in a circle, the runs back off.
 *
 * @example
 * ```ts
 * if (!site.status?.snapshot) {
 *   await setStatus({ snapshot: await services.storage.snapshot(site.metadata.name) })
 *   return nextStep()
 * }
 * ```
 */
export function nextStep(): Result {
  return { outcome: 'requeue', reason: REASON, requeueAfter: 0 }
}

export function isNextStep(result: Result | void): boolean {
  return result?.reason === REASON
}

export const dampingSteps: Middleware = async (reconcile, next) => {
  const result = await next()
  const { memory, context, edited } = reconcile
  const earlier = edited ? undefined : (memory['steps'] as Steps | undefined)
  delete memory['steps']
  if (!isNextStep(result)) return result
  const status = hashJson({ ...(fieldOf(reconcile.handled(), 'status') as object), operatorStates: undefined })
  const repeats = earlier?.seen.includes(status) ? earlier.repeats + 1 : 0
  const seen = [...new Set([status, ...(earlier?.seen ?? [])])].slice(0, REMEMBERED)
  memory['steps'] = { seen, repeats } satisfies Steps
  if (repeats >= WARN_AFTER) {
    const message =
      'The handler keeps returning nextStep() with a status that it has had before, so it is run less and less often. ' +
      'Record each step with setStatus, or return requeueAfter to wait.'
    context.event('Warning', 'NoProgress', message)
    context.log.warn(message)
  }
  return repeats > 0 ? { ...result, requeueAfter: backoff(repeats, 100, 300_000) } : result
}
