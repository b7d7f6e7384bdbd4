/**
 * Chooses what a pass does, and keeps the finalizers around it.
 *
 * The choice is made from the object as it is now and the last state handled, never from the event that queued it,
 * so a retry cannot replay a stale event.
 */
import type { StandardStatus } from '../resource/conditions.ts'
import { TerminalError } from '../resource/errors.ts'
import { equalJson, fieldOf } from '../resource/json.ts'
import type { AnyObject } from '../resource/object.ts'
import { isReady } from '../resource/readiness.ts'
import { validateSpec } from '../schema/validate.ts'
import { deleteDistantChildren } from './child-deletion.ts'
import { type AnyContext, createContext } from './create-context.ts'
import type { Outcome, Requeue } from './declaration.ts'
import type { Watcher } from './define-watcher.ts'
import { type Ensured, noteEnsured } from './ensure.ts'
import { distantChildren } from './family.ts'
import { hasFinalizer, keepFinalizer } from './finalizers.ts'
import type { Memory } from './memory.ts'
import type { Pass } from './pass.ts'
import type { ReconcileReport, Trigger } from './report.ts'
import { throwSetback } from './setbacks.ts'
import type { Setup } from './setup.ts'
import { isEdit } from './triggers.ts'

export interface Step {
  readonly handler: ReconcileReport['handler']
  readonly finalizing: boolean
  /** No callback runs, so what the last one said in status stands. */
  readonly silent?: boolean
  run(pass: Pass): Promise<Requeue | void>
}

type Callback = (context: AnyContext) => Outcome

async function call(pass: Pass, callback: Callback): Promise<Requeue | void> {
  const ensured: Ensured = new Map()
  const outcome = await callback(createContext(pass, ensured))
  pass.signal.throwIfAborted()
  await noteEnsured(pass, ensured)
  throwSetback(pass)
  // An arrow function may return anything by accident.
  return typeof outcome?.requeueAfter === 'number' ? outcome : undefined
}

function work(
  handler: Step['handler'],
  callback: Callback,
  finalizers: { before?: string; after?: string } = {},
): Step {
  return {
    handler,
    finalizing: false,
    async run(pass) {
      const problem = validateSpec(pass.setup.declaration.kind, pass.object)
      if (problem) throw new TerminalError(problem, { reason: 'InvalidSpec' })
      // `kubectl replace` drops finalizers, and settled children cause no write that would bring this one back.
      const before = finalizers.before ?? (distantChildren(pass).length > 0 ? pass.setup.marks.finalizer : undefined)
      if (before) await keepFinalizer(pass, before)
      const outcome = await call(pass, callback)
      if (finalizers.after) await keepFinalizer(pass, finalizers.after)
      return outcome
    },
  }
}

function cleanUp(handler: Step['handler'], callback: Callback): Step {
  return {
    handler,
    finalizing: true,
    async run(pass) {
      const outcome = await call(pass, callback)
      if (outcome) return outcome
      await deleteDistantChildren(pass)
      await keepFinalizer(pass, undefined)
    },
  }
}

export function hasChanged({ updateOn }: Watcher, old: AnyObject, object: AnyObject): boolean {
  const [before, now] = [old.metadata, object.metadata]
  const content = (each: AnyObject): object => ({ ...each, metadata: undefined, status: undefined })
  if (now.generation === undefined ? !equalJson(content(old), content(object)) : before.generation !== now.generation)
    return true
  return (updateOn === 'labels' || updateOn === 'any') && !equalJson(before.labels ?? {}, now.labels ?? {})
}

function watcherStep(
  setup: Setup,
  watcher: Watcher,
  object: AnyObject,
  memory: Memory,
  triggers: readonly Trigger[],
): Step | undefined {
  const { finalizer, pendingFinalizer } = setup.marks
  const { handled } = memory
  // The finalizer also records that `add` succeeded, so only a watcher with neither callback can do without.
  const kept = watcher.add || watcher.delete ? finalizer : undefined
  const unmarked = kept !== undefined && !hasFinalizer(object, kept)
  if (unmarked && !handled)
    return work('add', (context) => watcher.add?.(object, context), {
      before: watcher.add ? pendingFinalizer : kept,
      after: kept,
    })
  if (handled && (hasChanged(watcher, handled, object) || (watcher.updateOn === 'any' && memory.edited)))
    return work('update', (context) => watcher.update?.(handled, object, context), { before: kept })
  if (handled && !unmarked && !memory.failures && triggers.every(isEdit)) return undefined
  if (watcher.sync) return work('sync', (context) => watcher.sync?.(object, context), { before: kept })
  const { observedGeneration = -1 } = (fieldOf(object, 'status') ?? {}) as StandardStatus
  const isCurrent = setup.conditions && observedGeneration === object.metadata.generation
  // With no `sync`, only `update` can see to an edit that was made, or left unfinished, before this start.
  if (
    watcher.update &&
    !(isCurrent && isReady(object) && triggers.every(({ cause }) => cause === 'start' || cause === 'changed'))
  )
    return work('update', (context) => watcher.update?.(object, object, context), { before: kept })
  return { ...work('sync', () => {}, { before: kept }), silent: isCurrent && !memory.failures }
}

/** `undefined` if there is nothing to do. `leaving` is an object that no longer matches the loop's filter. */
export function chooseStep(
  setup: Setup,
  object: AnyObject,
  memory: Memory,
  triggers: readonly Trigger[],
  leaving: boolean,
): Step | undefined {
  const { declaration: loop, marks } = setup
  if (leaving || object.metadata.deletionTimestamp) {
    if (!hasFinalizer(object, marks.finalizer, marks.pendingFinalizer)) return undefined
    return loop.type === 'watcher'
      ? cleanUp('delete', (context) => loop.delete?.(object, context))
      : cleanUp('finalize', (context) => loop.finalize?.(object, context))
  }
  if (loop.type === 'watcher') return watcherStep(setup, loop, object, memory, triggers)
  return work('reconcile', (context) => loop.reconcile(object, context), { before: loop.finalize && marks.finalizer })
}
