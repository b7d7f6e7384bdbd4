import { parseKey } from '../resource/object.ts'
import { isApiError } from '../client/errors.ts'
import { Timeout } from './failure.ts'
import type { Pass } from './pass.ts'
import type { ReconcileReport } from './report.ts'
import type { Ending } from './run-pass.ts'
import type { Step } from './steps.ts'

export function resultOf({ failure, requeue }: Ending): ReconcileReport['result'] {
  return failure?.result ?? (requeue ? 'requeue' : 'success')
}

export function reportOf(pass: Pass, step: Step, ending: Ending, duration: number, nextIn?: number): ReconcileReport {
  const { name, kind } = pass.setup.declaration
  return {
    controller: name,
    object: { kind, ...parseKey(pass.key) },
    uid: pass.object.metadata.uid,
    handler: step.handler,
    triggers: pass.triggers,
    writes: pass.api.writes.map((write) => (write.error ? { ...write, error: pass.redact(write.error) } : write)),
    skipped: pass.skipped,
    startedAt: Date.now() - duration,
    duration,
    result: resultOf(ending),
    message: ending.failure?.message,
    failures: pass.memory.failures ?? 0,
    nextIn,
  }
}

/** An outage fails every pass, and the cache has already said so: those lines are for debugging. */
export function logEnding(pass: Pass, step: Step, { failure, error }: Ending, duration: number): void {
  const fields = { handler: step.handler, ms: Math.round(duration) }
  if (!failure) return pass.log(fields).debug('Reconciled.')
  const details = {
    ...fields,
    reason: failure.reason,
    failures: pass.memory.failures,
    retryInMs: failure.delay && Math.round(failure.delay),
  }
  const inOutage = (failure.cutOff || isApiError(error)) && pass.setup.cache.problems().length > 0
  // A timeout was logged when it struck.
  if (
    failure.result === 'waiting' ||
    inOutage ||
    error instanceof Timeout ||
    (failure.cutOff && failure.shown === 'nowhere')
  )
    return pass.log(details).debug(failure.message)
  if (failure.result === 'stalled')
    return pass.log(details)[failure.delay && pass.memory.failures !== 1 ? 'debug' : 'warn'](failure.message)
  const stack = error instanceof Error && !isApiError(error) && !failure.cutOff ? error.stack : undefined
  pass.log(details).error({ stack }, failure.message)
}
