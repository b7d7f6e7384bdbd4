/** Middleware that tells what a reconcile did: to `onReconcile`, to the log and to a trace. */
import type { Cache } from '../../cache/cache.ts'
import { displacedManager, hasRegained } from '../../cache/transform.ts'
import type { Call, Interceptor } from '../../client/api.ts'
import { ConnectionError, isApiError } from '../../client/errors.ts'
import { programOf } from '../../client/streams/errors.ts'
import { messageOf } from '../../resource/errors.ts'
import { type AnyObject, formatKey, parseKey } from '../../resource/object.ts'
import { type Masker, maskSecret } from '../../resource/secrets.ts'
import { compareVersions } from '../../resource/version.ts'
import type { Logger } from '../../telemetry/logger.ts'
import type { Tracing } from '../../telemetry/tracing.ts'
import { TimeoutError } from '../api/errors.ts'
import { repairManager } from '../api/marks.ts'
import { type Middleware, type Reconcile, type Result, succeeded } from '../api/middleware.ts'
import {
  childId,
  type Fight,
  type ReconcileReport,
  type StreamRecord,
  targetId,
  type WriteRecord,
} from '../api/report.ts'
import type { ReconcileCall } from '../reconcile/interceptors.ts'

/** Gets each report, and a function that masks the values of the Secrets which that reconcile saw, if it saw any. */
export type ReportListener = (report: ReconcileReport, mask: (text: string) => string, hasSeenSecret: boolean) => void

/** A webhook that rewrites one child rewrites them all, and each Event is a request. The log names every one. */
const MOST_FIGHT_EVENTS = 10

export function reporting(cache: Pick<Cache, 'peek'>, listener: ReportListener, masker: Masker): Middleware {
  return async (reconcile, next) => {
    const { controller, kind, object, triggers, failures, writes, mask } = reconcile
    reconcile.intercept(recordingWrites(writes, reconcile, cache))
    const streams: StreamRecord[] = []
    reconcile.intercept(recordingStreams(streams))
    const [startedAt, started] = [reconcile.context.now().getTime(), performance.now()]
    const result = await next()
    if (result.outcome === 'skipped') return result
    const report: ReconcileReport = {
      controller,
      object: { kind, ...parseKey(formatKey(object.metadata)) },
      uid: object.metadata.uid,
      handler: reconcile.handler.name,
      triggers,
      writes: writes.map((write) => (write.error ? { ...write, error: mask(write.error) } : write)),
      ...(streams.length > 0 && {
        streams: streams.map((each) => ({
          ...each,
          program: each.program && mask(each.program),
          error: each.error && mask(each.error),
        })),
      }),
      skipped: reconcile.unchanged,
      fights: reconcile.fights.map((fight) => ({ ...fight, message: mask(fight.message) })),
      startedAt,
      duration: performance.now() - started,
      result: result.outcome,
      message: result.message && mask(result.message),
      failures: succeeded(result) ? 0 : failures + 1,
      nextIn: result.requeueAfter,
    }
    listener(report, mask, masker.hasSeenSecret)
    return result
  }
}

function recordingWrites(writes: WriteRecord[], reconcile: Reconcile, cache: Pick<Cache, 'peek'>): Interceptor {
  // The cache does not have every object that a reconcile writes to, so the replies are kept as well.
  const replies = new Map([[childId(reconcile.kind, reconcile.object.metadata), reconcile.handled()]])
  const newest = (call: Call): AnyObject | undefined => {
    const [cached, seen] = [cache.peek(call.kind, targetId(call)), replies.get(childId(call.kind, targetId(call)))]
    if (!cached || !seen) return cached ?? seen
    return (compareVersions(cached.metadata.resourceVersion, seen.metadata.resourceVersion) ?? 0) > 0 ? cached : seen
  }
  return {
    async call(call: ReconcileCall, next) {
      const { verb, kind, subresource } = call
      if (call.dryRun || call.metadataOnly || call.raw) return next(call)
      const before = verb === 'get' || (verb === 'create' && !subresource) ? undefined : newest(call)
      const record = (after?: AnyObject, error?: string): void => {
        if (verb === 'get') return
        const isSameBody = verb === 'apply' && before && after && hashOf(before) && hashOf(before) === hashOf(after)
        const isRepair = before && after && (isSameBody || call.fieldManager?.endsWith(repairManager('')))
        writes.push({
          ...targetId({ ...call, name: call.name ?? after?.metadata.name }),
          verb,
          subresource,
          error,
          reverted: isRepair ? undoneManager(before, after) : undefined,
          before: before && maskSecret(before),
          after: after && maskSecret(after),
        })
      }
      const reply = await next(call).catch((error: unknown) => {
        if (isApiError(error, 404)) replies.delete(childId(kind, targetId(call)))
        const isExpected = (verb === 'delete' && isApiError(error, 404)) || (call.mayConflict && isApiError(error, 409))
        if (!isExpected) record(undefined, messageOf(error))
        throw error
      })
      const after = reply.kind === kind.kind && verb !== 'delete' ? reply : undefined
      if (after) replies.set(childId(kind, after.metadata), after)
      record(after)
      return reply
    },
  }
}

/** The server records no manager for one who removes a field, as `kubectl scale --replicas=0` does. */
function undoneManager(before: AnyObject, after: AnyObject): string | undefined {
  return displacedManager(before, after) ?? (hasRegained(before, after) ? 'unknown' : undefined)
}

function recordingStreams(streams: StreamRecord[]): Interceptor {
  return {
    async stream(call, next) {
      const { subresource, namespace, name } = call
      const record = {
        subresource,
        namespace,
        name,
        program: subresource === 'exec' ? programOf(call.command) : undefined,
      }
      streams.push(record)
      try {
        const end = await next(call)
        Object.assign(record, { exitCode: end.exitCode })
        return end
      } catch (error) {
        // Being cut by its caller is how a port-forward or a followed log ordinarily ends.
        if (subresource === 'exec' || isApiError(error) || error instanceof ConnectionError)
          Object.assign(record, { error: messageOf(error) })
        throw error
      }
    },
  }
}

function hashOf({ metadata }: AnyObject): string {
  return Object.entries(metadata.annotations ?? {})
    .filter(([key]) => key.endsWith('.setpoint.dev/hash'))
    .join()
}

/** @param resultOf - Says what an error of the tracer itself means. */
export function spanning(
  tracing: Tracing,
  onTrace: (id: string) => void,
  resultOf: (error: unknown) => Result,
): Middleware {
  return async ({ controller, kind, object, handler, mask }, next) => {
    let result: Result | undefined
    const attributes = { 'setpoint.controller': controller, 'setpoint.object': formatKey(object.metadata) }
    const span = tracing.span(`${handler.name} ${kind.kind}`, attributes, async (traceId) => {
      if (traceId) onTrace(traceId)
      result = await next()
      // A span fails by what is thrown in it.
      if (!succeeded(result) && result.outcome !== 'skipped') throw new Error(mask(result.message ?? ''))
      return result
    })
    return span.catch((error: unknown) => result ?? resultOf(error))
  }
}

/** Names the other side and the fields of each fight: in an Event, a log line and a metric. */
export function warningOfFights(
  warn: (reason: string, message: string) => void,
  logWith: (own: object) => Logger,
  count: (controller: string, fight: Fight) => void,
): Middleware {
  return async ({ controller, fights }, next) => {
    const result = await next()
    for (const [index, fight] of fights.entries()) {
      const { child, against, fields, rounds } = fight
      const message = `${fight.message} ${fight.remedy}`
      if (index < MOST_FIGHT_EVENTS) warn('FieldConflict', message)
      logWith({ child: childId(child.kind, child), against, fields, rounds }).warn(message)
      count(controller, fight)
    }
    return result
  }
}

/**
 * Logs how each reconcile ended. An outage fails every one, and the cache has already said so: those lines are for debugging.
 *
 * @param logWith - Gives the reconcile's logger, with fields of the engine's that are never masked.
 */
export function logging(logWith: (own: object) => Logger, isOutage: () => boolean): Middleware {
  return async (reconcile, next) => {
    const started = performance.now()
    const result = await next()
    const { outcome, reason, message = '', error, transient, requeueAfter } = result
    if (outcome === 'skipped') return result
    const fields = { handler: reconcile.handler.name, ms: Math.round(performance.now() - started) }
    if (succeeded(result)) {
      logWith(fields).debug('Reconciled.')
      return result
    }
    const failures = reconcile.failures + 1
    const log = logWith({ ...fields, reason, failures, retryInMs: requeueAfter && Math.round(requeueAfter) })
    const isFromServer = error instanceof ConnectionError || isApiError(error)
    // A timeout was logged when it struck, and an object that is polled while stalled when it first stalled.
    const isKnown = error instanceof TimeoutError || (outcome === 'stalled' && requeueAfter && failures > 1)
    if (outcome === 'waiting' || transient || isKnown || (isFromServer && isOutage())) log.debug(message)
    else if (outcome === 'stalled') log.warn(message)
    else log.error({ stack: error instanceof Error && !isFromServer ? error.stack : undefined }, message)
    return result
  }
}
