/**
 * Chooses what a pass does, and keeps the finalizers around it.
 *
 * The choice is made from the object as it is now and the last state handled, never from the event that queued it,
 * so a retry cannot replay a stale event. Cleanup is chosen only for an object that is being deleted.
 */
import type { StandardStatus } from '../resource/conditions.ts'
import { TerminalError } from '../resource/errors.ts'
import { equalJson, fieldOf } from '../resource/json.ts'
import type { AnyObject } from '../resource/object.ts'
import { isReady } from '../resource/readiness.ts'
import { validateSpec } from '../schema/validate.ts'
import { collectDistantChildren } from './child-deletion.ts'
import { type AnyContext, createContext } from './create-context.ts'
import type { Outcome, Requeue } from './declaration.ts'
import type { Watcher } from './define-watcher.ts'
import { trimEnsured } from './ensure.ts'
import { adoptChildren, distantChildren, holdForDistantChildren } from './family.ts'
import { saveMarks } from './finalizers.ts'
import { recordFinishedJobs } from './jobs.ts'
import { claimOn, hasLeft } from './leavers.ts'
import type { Located } from './locate.ts'
import { hasFinalizer, markPrefix, withoutMarks } from './marks.ts'
import type { Memory } from './memory.ts'
import type { Pass } from './pass.ts'
import { ownRecord, storedRecord } from './record.ts'
import type { ReconcileReport, Trigger } from './report.ts'
import { throwSetback } from './setbacks.ts'
import type { Setup } from './setup.ts'
import { isEdit } from './triggers.ts'

export interface Step {
  readonly handler: ReconcileReport['handler']
  readonly finalizing: boolean
  /** What the last callback said in status stands. */
  readonly silent?: boolean
  run(pass: Pass): Promise<Requeue | void>
}

type Callback = (context: AnyContext) => Outcome

async function call(pass: Pass, callback: Callback): Promise<Requeue | void> {
  const outcome = await callback(createContext(pass))
  pass.signal.throwIfAborted()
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
      const { marks, setup } = pass
      const hasDistantChildren = distantChildren(pass).length > 0
      const before = finalizers.before ?? (hasDistantChildren ? marks.finalizer : undefined)
      const keepsMarks = before !== undefined || setup.owned.length > 0
      pass.record.left = undefined
      if (hasDistantChildren) pass.record.anchored = true
      // Before the spec is judged, because the `kubectl replace` that made it invalid has also dropped the finalizer.
      if (keepsMarks) await saveMarks(pass, before)
      if (hasDistantChildren) await holdForDistantChildren(pass)
      await adoptChildren(pass)
      await recordFinishedJobs(pass)
      const problem = validateSpec(setup.declaration.kind, pass.object)
      if (problem) throw new TerminalError(problem, { reason: 'InvalidSpec' })
      try {
        const outcome = await call(pass, callback)
        trimEnsured(pass)
        if (keepsMarks) await saveMarks(pass, finalizers.after)
        return outcome
      } catch (error) {
        // What the handler did before it failed must be on record too. Its own error is the one to report.
        if (keepsMarks) await saveMarks(pass).catch(() => {})
        throw error
      }
    },
  }
}

/** Finalizers of this operator that none of its controllers will remove, as after a controller was renamed. */
export function unknownFinalizers({ operator, knownFinalizers }: Setup, { metadata }: AnyObject): string[] {
  const isUnknown = (each: string): boolean => each.startsWith(markPrefix(operator)) && !knownFinalizers.has(each)
  return metadata.finalizers?.filter(isUnknown) ?? []
}

export function unknownFinalizerMessage(finalizer: string): string {
  const name = finalizer.replace(/^.*\/|-pending$/g, '')
  return (
    `No controller of this operator removes the finalizer "${finalizer}", so deletion cannot finish. ` +
    `If the controller "${name}" was renamed, give it formerNames: ['${name}']. ` +
    'If it was dropped, remove the finalizer once its cleanup is done.'
  )
}

/** Cleanup that says it is not ready has no event to wait for, so it is run again, less often the longer it takes. */
function nextCleanup({ metadata }: AnyObject): Requeue {
  const age = Date.now() - Date.parse(metadata.deletionTimestamp ?? '')
  return { requeueAfter: Math.min(Math.max(age / 4, 1000), 60_000) }
}

function deletionStep(setup: Setup, { object, marked = object }: Located): Step | undefined {
  const { declaration: loop, marks } = setup
  const isOwed = hasFinalizer(marked, ...marks.finalizers)
  if (!isOwed && unknownFinalizers(setup, object).length === 0) return undefined
  const shown = withoutMarks(object)
  const callback: Callback = (context) =>
    loop.type === 'watcher' ? loop.delete?.(shown, context) : loop.finalize?.(shown, context)
  return {
    handler: loop.type === 'watcher' ? 'delete' : 'finalize',
    finalizing: true,
    async run(pass) {
      if (isOwed) {
        const outcome = await call(pass, callback)
        if (outcome) return outcome
        if (pass.health.ready === false || pass.health.stalled) return nextCleanup(object)
        await collectDistantChildren(pass)
        await saveMarks(pass, null)
      }
      const [unknown] = unknownFinalizers(setup, pass.latest)
      if (unknown) throw new TerminalError(unknownFinalizerMessage(unknown), { reason: 'UnknownFinalizer' })
    },
  }
}

/** For an object outside the filter. Its children and its finalizer stay until it is deleted. */
function unselectedStep(setup: Setup, located: Located, memory: Memory): Step | undefined {
  const { declaration: loop, marks } = setup
  const { object, marked } = located
  const claim = claimOn(setup, marked ?? object)
  if (claim === 'ours' && object.metadata.deletionTimestamp) return deletionStep(setup, located)
  const leave = { handler: 'leave', finalizing: false, silent: true } as const
  // Nothing was ever done for a copy that was made outside the filter, so there is nothing to clean up.
  if (claim === 'copy')
    return { ...leave, finalizing: Boolean(object.metadata.deletionTimestamp), run: (pass) => saveMarks(pass, null) }
  // Another install may have taken the object already, and then only memory shows that it was this one's.
  if (claim !== 'ours' && !memory.handled) return undefined
  return {
    ...leave,
    async run(pass) {
      const isWatcher = loop.type === 'watcher'
      const held = isWatcher && loop.add ? marks.pendingFinalizer : marks.finalizer
      if (marked) await saveMarks(pass, held)
      if (isWatcher && !(claim === 'ours' && pass.record.left)) {
        const outcome = await call(pass, (context) => loop.leave?.(withoutMarks(object), context))
        if (outcome) return outcome
      }
      pass.record.left = true
      if (claim === 'ours') await saveMarks(pass, held)
    },
  }
}

export function hasChanged({ updateOn }: Watcher, old: AnyObject, object: AnyObject): boolean {
  const [before, now] = [withoutMarks(old).metadata, withoutMarks(object).metadata]
  const content = (each: AnyObject): object => ({ ...each, metadata: undefined, status: undefined })
  if (now.generation === undefined ? !equalJson(content(old), content(object)) : before.generation !== now.generation)
    return true
  return (updateOn === 'labels' || updateOn === 'any') && !equalJson(before.labels ?? {}, now.labels ?? {})
}

/** Whether the marks show that `add` has succeeded for this very object, since it last entered the filter. */
function isAdded({ marks }: Setup, { object, marked = object, isOriginal }: Located): boolean {
  if (!hasFinalizer(marked, ...marks.finalizers.filter((each) => !each.endsWith('-pending')))) return false
  if (!storedRecord(marked, marks)) return isOriginal === true
  const record = ownRecord(marked, marks)
  return record !== undefined && !hasLeft(record, object)
}

function watcherStep(
  setup: Setup,
  watcher: Watcher,
  located: Located,
  memory: Memory,
  triggers: readonly Trigger[],
): Step | undefined {
  const { finalizer, pendingFinalizer } = setup.marks
  const object = withoutMarks(located.object)
  const handled = memory.handled && withoutMarks(memory.handled)
  // The finalizer also records that `add` succeeded, so only a watcher with none of these callbacks can do without.
  const kept = watcher.add || watcher.delete || watcher.leave ? finalizer : undefined
  if (kept && !handled && !isAdded(setup, located))
    return work('add', (context) => watcher.add?.(object, context), {
      before: watcher.add ? pendingFinalizer : kept,
      after: kept,
    })
  if (handled && (hasChanged(watcher, handled, object) || (watcher.updateOn === 'any' && memory.edited)))
    return work('update', (context) => watcher.update?.(handled, object, context), { before: kept })
  const isUnmarked = located.marked !== undefined || (kept !== undefined && !hasFinalizer(object, kept))
  if (handled && !isUnmarked && !memory.failures && triggers.every(isEdit)) return undefined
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

/** `undefined` if there is nothing to do. */
export function chooseStep(
  setup: Setup,
  located: Located,
  memory: Memory,
  triggers: readonly Trigger[],
): Step | undefined {
  const { declaration: loop, marks } = setup
  const { object, standing } = located
  if (standing === 'unselected') return unselectedStep(setup, located, memory)
  if (object.metadata.deletionTimestamp) return deletionStep(setup, located)
  if (loop.type === 'watcher') return watcherStep(setup, loop, located, memory, triggers)
  const before = loop.finalize && marks.finalizer
  return work('reconcile', (context) => loop.reconcile(withoutMarks(object), context), { before })
}
