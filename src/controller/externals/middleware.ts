/** The layer that gives a handler's `apply`, `remove` and `prune` their meaning for externals, polls, and finalizes. */
import type { Kind } from '../../resource/kind.ts'
import type { AnyContext } from '../api/context.ts'
import { type External, isExternal } from '../api/external.ts'
import { type Result, succeeded } from '../api/middleware.ts'
import { isNextStep } from '../api/next-step.ts'
import { learnLastWishes, owesLastWishes } from '../runtime/last-wishes.ts'
import { requeueIn } from '../runtime/next-run.ts'
import type { EngineReconcile } from '../runtime/reconcile.ts'
import { ExternalClient } from './external-client.ts'
import { idOf } from './inventory.ts'
import { listeningFor } from './last-wishes.ts'

/** Each poll comes up to this share early, so that parents which started together drift apart. */
const JITTER = 0.1

/** @returns The context, and a function that says whether no `attempt` has failed. */
function extend(context: AnyContext, externals: ExternalClient): [AnyContext, isComplete: () => boolean] {
  let isComplete = true
  const extended: Partial<Record<keyof AnyContext, unknown>> = {
    ...context,
    apply: (type: Kind | External, name: string, body: object, options?: object) =>
      isExternal(type) ? externals.apply(type, name, body, options) : context.apply(type, name, body, options),
    remove: (type: Kind | External, name: string, options?: object) =>
      isExternal(type) ? externals.remove(type, name) : context.remove(type, name, options),
    children: (type: Kind | External) => (isExternal(type) ? externals.list(type) : context.children(type)),
    async prune(options?: object) {
      await context.prune(options)
      // A failed attempt may have stopped short of applying a thing that is still wanted.
      if (isComplete) await externals.prune()
    },
    attempt: (work: () => unknown) =>
      context.attempt(async () => {
        try {
          return await work()
        } catch (error) {
          isComplete = false
          throw error
        }
      }),
  }
  return [extended as AnyContext, () => isComplete]
}

async function beforeCleanup(reconcile: EngineReconcile, externals: ExternalClient): Promise<void> {
  const [{ controller, children }, { inventory }] = [reconcile.engine, externals]
  const isAtStake =
    inventory.isOutdated && inventory.entries.some(({ keep }) => !keep) && !(await externals.isOrphaned())
  if (isAtStake || owesLastWishes(reconcile, children))
    await learnLastWishes(reconcile, controller, children, listeningFor(externals, isAtStake))
}

export async function keepingExternals(reconcile: EngineReconcile, next: () => Promise<Result>): Promise<Result> {
  const { phase, handler, engine } = reconcile
  if (phase !== 'live' && phase !== 'deleting') return next()
  const externals = new ExternalClient(reconcile)
  const { inventory } = externals

  const run: typeof handler.run = async (object, given) => {
    const [context, isComplete] = extend(given, externals)
    await (phase === 'live' ? externals.anchor() : beforeCleanup(reconcile, externals))
    const returned = await handler.run(object, context)
    if (!isComplete() || engine.children.deferred.length > 0) return returned
    const { ready, stalled } = engine.status.health
    // The author's cleanup comes first, since it may need the things, as for a last backup.
    const isCleanedUp = !requeueIn(returned) && ready !== false && !stalled
    // A handler that has returned early, to wait for something, has not said what becomes of the things after that point.
    const hasEnded = ready !== false && !stalled && !isNextStep(returned)
    const skipped = inventory.entries.filter((entry) => !entry.keep && !externals.applied.has(idOf(entry)))
    if (phase === 'live' && skipped.every((entry) => hasEnded && !externals.isRetainable(entry)))
      inventory.complete(externals.applied)
    if (phase === 'deleting' && isCleanedUp) await externals.finalize()
    return returned
  }
  reconcile.handler = {
    ...handler,
    run: (object, context) => Promise.resolve(run(object, context)).finally(() => externals.calls.close()),
  }

  const result = await next()
  const intervals = inventory.entries.flatMap(({ type }) => externals.declared(type)?.pollInterval ?? [])
  // One part that is stalled must not end the repair of the others.
  const isPartlyStalled =
    result.outcome === 'stalled' && result.reason !== 'RetriesExhausted' && externals.applied.size > 0
  if (phase !== 'live' || !(succeeded(result) || isPartlyStalled) || intervals.length === 0) return result
  const poll = Math.min(...intervals) * (1 - JITTER * Math.random())
  return { ...result, requeueAfter: Math.min(poll, result.requeueAfter ?? Infinity) }
}
