import { backoff } from '../resource/backoff.ts'
import { milliseconds } from '../resource/duration.ts'
import { messageOf } from '../resource/errors.ts'
import { isFinallyDeleted } from '../cache/cache.ts'
import type { Requeue } from './declaration.ts'
import { classify, type Failure, Timeout } from './failure.ts'
import type { Pass } from './pass.ts'
import type { Setup } from './setup.ts'
import { writeStatus } from './status.ts'
import type { Step } from './steps.ts'

/** How a pass ended. `interrupted` is a shutdown or a lost Lease, which leaves the object to someone else. */
export interface Ending {
  readonly requeue?: Requeue
  readonly failure?: Failure
  readonly error?: unknown
  readonly interrupted?: boolean
}

export function timeoutOf({ declaration }: Setup): number {
  return milliseconds(declaration.timeout ?? '2m')
}

/** Resolves with false if status still lacks the failure. */
async function show(pass: Pass, { shown, result, reason, message, cutOff }: Failure): Promise<boolean> {
  if (shown === 'nowhere' || pass.located.standing === 'gone' || isFinallyDeleted(pass.latest)) return true
  if (shown === 'everywhere' && !cutOff)
    pass.event({
      type: 'Warning',
      reason,
      message,
      series: pass.setup.declaration.name,
      isNews: !pass.memory.failures || pass.memory.failedAt !== pass.generation,
    })
  const verdict = { ready: false, stalled: result === 'stalled', failed: shown === 'everywhere', reason, message }
  try {
    await writeStatus(pass, {}, verdict)
    return true
  } catch (error) {
    pass.log().debug(`The failure is not in status. ${messageOf(error)}`)
    return false
  }
}

async function succeed(pass: Pass, step: Step): Promise<Ending> {
  const requeue = (await step.run(pass)) ?? undefined
  if (step.silent) return { requeue }
  if (!step.finalizing) await writeStatus(pass, {}, { ...pass.health, ready: pass.health.ready ?? true })
  else if (requeue) await writeStatus(pass, {}, { reason: 'Finalizing', ...pass.health, ready: false })
  return { requeue }
}

/** Runs a step within its timeout and shows the result on the object. Resolves only once the handler has settled. */
export async function runPass(pass: Pass, step: Step): Promise<Ending> {
  const { setup, memory, signal } = pass
  const failures = (memory.failures ?? 0) + 1
  let overdue: { failure: Failure; error: Error; shown: Promise<void> } | undefined
  const timeout = timeoutOf(setup)
  // Reported at once, since a handler that ignores its signal may never settle.
  const timer = setTimeout(() => {
    if (signal.aborted) return
    const error = new Timeout(
      `The ${step.handler} handler ran longer than ${timeout} ms. Pass context.signal to what it waits for, or raise "timeout".`,
    )
    pass.abort(error)
    const failure = classify(pass, error, failures)
    pass.log().error(failure.message)
    const aftermath = pass.aftermath()
    overdue = { failure, error, shown: show(aftermath, failure).then(() => aftermath.close()) }
  }, timeout).unref()
  pass.handler = step.handler
  pass.finalizing = step.finalizing
  const attributes = { 'setpoint.controller': setup.declaration.name, 'setpoint.object': pass.key }
  let error: unknown
  try {
    const ending = await setup.tracing.span(`${step.handler} ${setup.declaration.kind.kind}`, attributes, (traceId) => {
      pass.traceId = traceId
      return succeed(pass, step).catch((thrown: unknown) => {
        error = thrown
        // The span records what is thrown here, and spans leave the process.
        throw pass.api.secrets.size > 0 ? new Error(pass.redact(messageOf(thrown))) : thrown
      })
    })
    // The last write may have finished after the timeout was reported, which then needs its retry.
    return overdue ?? ending
  } catch {
    clearTimeout(timer)
    if (overdue) return overdue
    if (signal.aborted) return { interrupted: true }
    const failure = classify(pass, error, failures)
    if (await show(pass, failure)) return { failure, error }
    // Even a terminal failure is retried until it has been shown, or the object would go on looking well.
    return { failure: { ...failure, delay: failure.delay ?? backoff(failures, 100, 300_000) }, error }
  } finally {
    clearTimeout(timer)
    await overdue?.shown
    await pass.close()
  }
}
