import type { Priority } from '../queue/work-queue.ts'
import { milliseconds } from '../resource/duration.ts'
import type { Pass } from './pass.ts'
import type { Trigger } from './report.ts'
import type { Ending } from './run-pass.ts'
import { hasChanged } from './steps.ts'

export interface NextRun {
  readonly delay: number
  readonly cause: Trigger['cause']
  readonly priority: Priority
}

/** Remembers how a pass ended, and says when the object is next due. */
export function conclude(pass: Pass, { failure, requeue }: Ending): NextRun | undefined {
  const { key, memory, object, latest, finalizing } = pass
  const { declaration, dependencies, cache } = pass.setup
  memory.failures = failure && (memory.failures ?? 0) + 1
  memory.attempts = failure && (memory.attempts ?? 0) + Number(failure.result === 'error' && !failure.cutOff)
  memory.failedAt = failure && object.metadata.generation
  memory.cutOff = failure && (failure.cutOff || cache.problems().length > 0)
  memory.doubts = failure && pass.api.doubts.length > 0 ? pass.api.doubts : undefined
  if (failure?.delay !== undefined) return { delay: failure.delay, cause: 'retry', priority: 'fresh' }
  if (!failure) {
    dependencies.retain(key, pass.reads)
    memory.edited = false
    // The latest state is the cached one, so keeping it costs no memory.
    if (declaration.type === 'watcher')
      memory.handled = finalizing ? undefined : hasChanged(declaration, object, latest) ? object : latest
  }
  const resync = declaration.resync === undefined || finalizing ? Infinity : milliseconds(declaration.resync)
  if (requeue && requeue.requeueAfter <= resync)
    return { delay: requeue.requeueAfter, cause: 'requeue', priority: 'fresh' }
  return resync < Infinity ? { delay: resync, cause: 'resync', priority: 'background' } : undefined
}
