import type { Priority } from '../queue/work-queue.ts'
import { milliseconds } from '../resource/duration.ts'
import { retryDelay } from './failure.ts'
import { childId } from './family.ts'
import { type Hold, LONGEST_HOLD_FOR_OTHERS } from './hold.ts'
import type { Pass } from './pass.ts'
import type { Trigger } from './report.ts'
import type { Ending } from './run-pass.ts'
import { hasChanged } from './steps.ts'

export interface NextRun {
  readonly delay: number
  readonly cause: Trigger['cause']
  readonly priority: Priority
}

function holdAfter({ api: { changed }, setup, object }: Pass, delay: number): Hold | undefined {
  if (changed.length === 0) return undefined
  const own = childId(setup.declaration.kind, object.metadata)
  const now = performance.now()
  return {
    written: new Set(changed.map((each) => childId(each.kind, each))),
    wroteParent: changed.findLast((each) => childId(each.kind, each) === own),
    until: now + delay,
    othersFrom: now + Math.min(delay, LONGEST_HOLD_FOR_OTHERS),
  }
}

/** Remembers how a pass ended, and says when the object is next due. */
export function conclude(pass: Pass, { failure, requeue }: Ending): NextRun | undefined {
  const { key, memory, object, latest, finalizing } = pass
  const { declaration, dependencies, cache } = pass.setup
  memory.failures = failure && (memory.failures ?? 0) + 1
  memory.attempts = failure && (memory.attempts ?? 0) + Number(failure.result === 'error' && !failure.cutOff)
  memory.failedAt = failure && pass.generation
  memory.hold = failure && holdAfter(pass, failure.delay ?? retryDelay(declaration, memory.failures ?? 1))
  memory.cutOff = failure && (failure.cutOff || cache.problems().length > 0)
  memory.doubts = failure && pass.api.doubts.length > 0 ? pass.api.doubts : undefined
  if (failure?.delay !== undefined) return { delay: failure.delay, cause: 'retry', priority: 'fresh' }
  if (!failure) {
    dependencies.retain(key, pass.reads)
    memory.edited = false
    // The latest state is the cached one, so keeping it costs no memory.
    if (declaration.type === 'watcher') {
      const handled = { ...object, metadata: { ...object.metadata, generation: pass.generation } }
      const isOver = finalizing || (pass.handler === 'leave' && !requeue)
      memory.handled = isOver ? undefined : hasChanged(declaration, handled, latest) ? handled : latest
    }
  }
  const resync =
    declaration.resync === undefined || finalizing || pass.handler === 'leave'
      ? Infinity
      : milliseconds(declaration.resync)
  if (requeue && requeue.requeueAfter <= resync)
    return { delay: requeue.requeueAfter, cause: 'requeue', priority: 'fresh' }
  return resync < Infinity ? { delay: resync, cause: 'resync', priority: 'background' } : undefined
}
