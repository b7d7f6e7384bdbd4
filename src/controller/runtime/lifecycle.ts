/** Runs the handler, and keeps the finalizer, the record and the children's marks around it. There is one function for each phase. */
import { TerminalError } from '../../resource/errors.ts'
import { validateSpec } from '../../schema/validate.ts'
import type { Logger } from '../../telemetry/logger.ts'
import type { Health } from '../api/context.ts'
import { hasChildren } from '../api/declaration.ts'
import type { Controller } from '../api/define-controller.ts'
import type { Marks } from '../api/marks.ts'
import type { Result } from '../api/middleware.ts'
import { heldFinalizer, ownRecord } from '../api/record.ts'
import type { ChildClient } from '../children/child-client.ts'
import { collectCrossNamespace } from '../children/delete.ts'
import { recordJobs } from '../children/jobs.ts'
import { explainUnknownFinalizer, unknownFinalizers } from '../reconcile/finalizers.ts'
import type { Parent } from '../reconcile/parent.ts'
import type { Target } from '../watch/target.ts'

type RunHandler = () => Promise<Result>

const SUCCESS: Result = { outcome: 'success' }
/** How long a deleted object outside the filter is left to its own install before the log mentions it. */
const OTHER_INSTALLS_TURN = 60_000

function timeSinceDeletion({ object }: Pick<Target, 'object'>): number {
  return Date.now() - Date.parse(object.metadata.deletionTimestamp ?? '')
}

/** Whether a reconcile has anything to do. @param isRemembered - Whether this process has worked on the object. */
export function isWorkOwed(target: Target, marks: Marks, known: ReadonlySet<string>, isRemembered: boolean): boolean {
  const { phase, claim, object, marked } = target
  if (phase === 'gone') return true
  // Another install may have taken an object that left, and then only memory shows that it was this one's.
  if (phase === 'left') return claim === 'ours' || claim === 'copy' || isRemembered
  return (
    phase === 'live' || heldFinalizer(marked, marks) !== undefined || unknownFinalizers(object, marks, known).length > 0
  )
}

/** An object that another install holds is never touched, but that install may no longer exist. */
export function leaveToOtherInstall(target: Target, log: Logger): Result {
  if (target.claim !== 'theirs' || !target.object.metadata.deletionTimestamp) return { outcome: 'skipped' }
  const requeueAfter = OTHER_INSTALLS_TURN - timeSinceDeletion(target)
  if (requeueAfter > 0) return { outcome: 'skipped', requeueAfter }
  const { name, namespace } = target.object.metadata
  log.warn(
    { name, namespace },
    "This object is outside the controller's filter, and its deletion waits for an install with another filter. " +
      'If there is none, edit the object to match this filter, and it will be cleaned up.',
  )
  return { outcome: 'skipped' }
}

/** A controller with neither cleanup nor children has nothing that a deletion could take. */
export async function holdDeletion(
  { finalize, marksFirstSuccess, ...controller }: Controller,
  { isNew, marked, phase }: Target,
  parent: Parent,
): Promise<void> {
  const { marks, record } = parent
  if (phase !== 'live' || !(finalize || hasChildren(controller))) return
  if (!finalize && !heldFinalizer(marked, marks)) record.postponed = true
  await parent.saveMarks(isNew && marksFirstSuccess ? marks.pendingFinalizer : marks.finalizer)
}

export async function reconcileLive(
  controller: Controller,
  { isNew }: Target,
  children: ChildClient,
  runHandler: RunHandler,
): Promise<Result> {
  const { parent } = children
  const { marks, record } = parent
  const { kind, finalize, marksFirstSuccess } = controller
  const hasCrossNamespace = children.crossNamespace().length > 0
  const finalizer = finalize || hasCrossNamespace || record.retainable ? marks.finalizer : undefined
  const saveMarks = async (wanted?: string | null): Promise<void> =>
    finalize || hasChildren(controller) ? parent.saveMarks(wanted) : undefined

  record.left = undefined
  if (hasCrossNamespace) record.anchored = true
  const unheld = record.postponed && !record.anchored ? null : undefined
  record.postponed = undefined
  // Before the spec is judged, because the `kubectl replace` that made it invalid has also dropped the finalizer.
  await saveMarks(isNew && marksFirstSuccess ? marks.pendingFinalizer : (finalizer ?? unheld))
  if (hasCrossNamespace) await children.holdParent()
  await children.adopt()
  await recordJobs(children)
  const problem = validateSpec(kind, parent.object)
  if (problem) throw new TerminalError(problem, { reason: 'InvalidSpec' })
  const result = await runHandler().catch(async (error: unknown) => {
    // What the handler did before it failed must be on record too. Its own error is the one to report.
    await saveMarks().catch(() => {})
    throw error
  })
  await saveMarks(finalizer)
  warnIfRecordIsFull(children)
  return result
}

/** Only a reconcile that has written the record warns, so that a settled object stays quiet. */
function warnIfRecordIsFull({ parent: { object, latest, marks, record }, warn }: ChildClient): void {
  if (!record.children || object.metadata.annotations?.[marks.record] === latest.metadata.annotations?.[marks.record])
    return
  const stored = ownRecord(latest, marks)?.children
  const room = stored ? Object.keys(stored).length : Infinity
  if (Object.keys(record.children).length > room)
    warn(
      'RecordFull',
      `This object's annotations have room to record only ${room} of the children that "ensure" made. Any other ` +
        'that loses its labels and owner, as by kubectl replace, will outlive it. Spread them over more objects.',
    )
}

/** @param known - The finalizers that any of the operator's controllers answers for. */
export async function reconcileDeleting(
  target: Target,
  children: ChildClient,
  runHandler: RunHandler,
  health: () => Health,
  known: ReadonlySet<string>,
): Promise<Result> {
  const { parent } = children
  if (heldFinalizer(target.marked, parent.marks)) {
    const result = await runHandler()
    if (result.outcome === 'requeue') return result
    // Cleanup that says it is not ready has no event to wait for, so it is run again, less often the longer it takes.
    if (health().ready === false || health().stalled)
      return { outcome: 'requeue', requeueAfter: Math.min(Math.max(timeSinceDeletion(target) / 4, 1000), 60_000) }
    await collectCrossNamespace(children, target.propagation)
    await parent.saveMarks(null)
  }
  const [unknown] = unknownFinalizers(parent.latest, parent.marks, known)
  if (unknown) throw new TerminalError(explainUnknownFinalizer(unknown), { reason: 'UnknownFinalizer' })
  return SUCCESS
}

/** For an object outside the filter. Its children and its finalizer stay until it is deleted. */
export async function reconcileLeft(
  { marksFirstSuccess }: Controller,
  { claim, object, marked }: Target,
  children: ChildClient,
  runHandler: RunHandler,
): Promise<Result> {
  const { parent } = children
  const { marks, record } = parent
  // Nothing was ever done for a copy that was made outside the filter, so there is nothing to clean up.
  if (claim === 'copy') return parent.saveMarks(null).then(() => SUCCESS)
  if (claim !== 'ours') return runHandler()
  const finalizer = marksFirstSuccess ? marks.pendingFinalizer : marks.finalizer
  if (marked !== object) await parent.saveMarks(finalizer)
  await children.adopt()
  const result = record.left ? SUCCESS : await runHandler()
  if (result.outcome === 'requeue') return result
  record.left = true
  await parent.saveMarks(finalizer)
  return result
}
