/**
 * Learns what a deleted parent's last spec wanted to keep.
 *
 * A person sets a field that means `retain` and deletes the object at once, or while the operator is down. No reconcile
 * has seen that edit, so the child or the outside thing would be deleted. The handler therefore runs once more, as a dry
 * run in which nothing is written. That can only spare things. If it does not get as far as one, that is spared too.
 */
import type { Interceptor } from '../../client/api.ts'
import { ConnectionError, isApiError } from '../../client/errors.ts'
import { messageOf, TerminalError } from '../../resource/errors.ts'
import type { Kind } from '../../resource/kind.ts'
import type { ObjectKey } from '../../resource/object.ts'
import type { AnyContext, Health, PruneOptions, RetainOptions } from '../api/context.ts'
import type { Controller } from '../api/define-controller.ts'
import type { Reconcile } from '../api/middleware.ts'
import { isNextStep } from '../api/next-step.ts'
import { childId } from '../api/report.ts'
import type { ChildClient } from '../children/child-client.ts'
import { atStake, mayRetainMore, retainAsWished } from '../children/retention.ts'
import { inputHash } from '../reconcile/parent.ts'
import { keyOf } from '../reconcile/reads.ts'

export interface Outcome {
  /** Whether the handler ended well, and not with an error or to wait for something. */
  readonly isComplete: boolean
  /** Whether it called `prune`, which says that what it has not asked for is not wanted. */
  readonly hasPruned: boolean
  /** What to say of a thing that is spared because the run did not settle it. */
  readonly doubt: string
}

/** How the layer in `externals/` takes part in the run. */
export interface Listener {
  /** Adds to the context. `interrupt` takes an error after which the run is no answer, and has to be repeated. */
  extend(context: AnyContext, interrupt: (error: unknown) => void): AnyContext
  conclude(outcome: Outcome): void
}

type Body = object | (() => unknown)

/** Nothing is created here, so a handler that creates until it has enough children would never end. */
const MOST_CREATES = 500
/** How often the run is repeated for an error that may pass, or after it has run out of time. */
const TRIES = 3
const DOUBT = 'the object was edited, and the handler has not said since whether that edit retains it'

/** Cleanup that has begun may take away what the handler needs, so for children the first answer stands. */
export function owesLastWishes({ memory, object }: Reconcile, children: ChildClient): boolean {
  return mayRetainMore(children) && memory['lastWishes'] !== inputHash(object)
}

function dryWhile(isDry: () => boolean): Interceptor {
  return {
    call: (call, next) => next(isDry() && call.verb !== 'get' ? { ...call, dryRun: true } : call),
    stream: (call, next) => next(isDry() && call.subresource !== 'log' ? { ...call, dryRun: true } : call),
  }
}

export async function learnLastWishes(
  reconcile: Reconcile,
  controller: Controller,
  children: ChildClient,
  listener?: Listener,
): Promise<void> {
  const { object, failures, context, memory } = reconcile
  const interruptions: unknown[] = []
  const wishes = new Map<string, boolean>()
  // A watcher has no one function that says what should exist.
  let [isListening, creates, isComplete] = [true, 0, !controller.adapter]
  let [hasFailed, hasPruned] = [false, false]
  reconcile.intercept(dryWhile(() => isListening))

  const standIn = async (metadata: ObjectKey, body: Body): Promise<object> => ({
    ...(typeof body === 'function' ? await body() : body),
    metadata,
  })
  const child = async (kind: Kind, name: string | ObjectKey, body: Body, options?: RetainOptions): Promise<object> => {
    const key = keyOf(object, kind, name)
    wishes.set(childId(kind, key), Boolean(options?.retain))
    return (await children.client.find(kind, key)) ?? standIn(key, body)
  }
  const failed = (error: unknown): undefined => {
    const isOutage =
      error instanceof ConnectionError || (isApiError(error) && (error.code >= 500 || error.code === 429))
    const mayPass = !(error instanceof TerminalError) && failures < TRIES
    hasFailed = true
    if (isOutage || mayPass) interruptions.push(error)
    else context.log.debug(`The last spec could not be read to its end. ${messageOf(error)}`)
  }
  const calls: Partial<Record<keyof AnyContext, unknown>> = {
    ...context,
    dryRun: true,
    apply: child,
    ensure: child,
    replace: child,
    async create(kind: Kind, prefix: string | ObjectKey, body: object) {
      if (++creates > MOST_CREATES) throw new Error('The handler keeps creating children.')
      return standIn(keyOf(object, kind, prefix), body)
    },
    attempt: async (work: () => unknown) => (async () => work())().catch(failed),
    async remove(kind: Kind, name: string | ObjectKey) {
      wishes.set(childId(kind, keyOf(object, kind, name)), false)
    },
    async prune({ keep = [] }: PruneOptions = {}) {
      if (hasFailed) return
      hasPruned = true
      const spared = new Set(keep.map((each) => each?.metadata.uid))
      for (const { kind, object: each, origin } of atStake(children)) {
        const id = childId(kind, each.metadata)
        if (origin === 'applied' && !wishes.has(id) && !spared.has(each.metadata.uid)) wishes.set(id, false)
      }
    },
    async setStatus(_: object, { ready, stalled }: Health = {}) {
      if (ready === false || stalled) isComplete = false
    },
    event() {},
  }
  const dry = children.withApplyAll?.(calls as AnyContext) ?? (calls as AnyContext)

  // It is counted beforehand, since a handler that runs out of time may never return.
  const unfinished = Number(memory['unfinishedDryRuns'] ?? 0)
  memory['unfinishedDryRuns'] = unfinished + 1
  try {
    const given = listener?.extend(dry, (error) => interruptions.push(error)) ?? dry
    if (unfinished >= TRIES || isNextStep(await controller.reconcile(object, given))) isComplete = false
  } catch (error) {
    failed(error)
  } finally {
    isListening = false
  }
  context.signal.throwIfAborted()
  memory['unfinishedDryRuns'] = unfinished
  // A spec that cannot work must not hold up its deletion, but a try that may go better next time is no answer.
  if (interruptions.length > 0) throw interruptions[0]
  listener?.conclude({ isComplete: isComplete && !hasFailed, hasPruned, doubt: DOUBT })
  if (!owesLastWishes(reconcile, children)) return
  await retainAsWished(children, wishes, DOUBT)
  memory['lastWishes'] = inputHash(object)
}
