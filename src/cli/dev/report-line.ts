/** One line for one reconcile: the object, why it ran, what it wrote, and how long it took. */
import { relative } from 'node:path'
import type { ObjectId, ReconcileReport, Trigger, WriteRecord } from '../../controller/api/report.ts'
import type { StandardStatus } from '../../resource/conditions.ts'
import { equalJson, fieldOf } from '../../resource/json.ts'
import { type AnyObject, formatKey } from '../../resource/object.ts'
import { paint } from '../output.ts'
import type { StartOptions } from '../../operator/options.ts'
import { authorsFrames } from '../../project/import-operator.ts'
import { createLogger } from '../../telemetry/create-logger.ts'
import type { Level, Logger, LogMethod } from '../../telemetry/logger.ts'

const CAUSES: Record<Trigger['cause'], string> = {
  start: 'operator started',
  created: 'created',
  changed: 'changed',
  deleted: 'deleted',
  retry: 'retry',
  requeue: 'requeue',
  resync: 'resync',
  requested: 'asked for by an annotation',
  external: 'triggered',
  served: 'a kind came or went',
}

/** Text from the cluster must not break the line or send escape codes to the terminal. */
export function oneLine(text: string): string {
  return text.replace(/\s*[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}]+\s*/gu, ' ')
}

export function formatDuration(milliseconds: number): string {
  if (milliseconds < 999.5) return `${Math.round(milliseconds)}ms`
  return milliseconds < 120_000 ? `${(milliseconds / 1000).toFixed(1)}s` : `${Math.round(milliseconds / 60_000)}m`
}

function firstFew(items: readonly string[], most: number): string {
  const distinct = [...new Set(items)]
  return distinct.slice(0, most).join(', ') + (distinct.length > most ? ` and ${distinct.length - most} more` : '')
}

function isSame(a: ObjectId, b: ObjectId): boolean {
  return a.kind.kind === b.kind.kind && formatKey(a) === formatKey(b)
}

function nameOf(object: ObjectId, self: ObjectId): string {
  return `${object.kind.kind} ${object.namespace === self.namespace ? object.name : formatKey(object)}`
}

function why({ cause, object, by, fields = [] }: Trigger, self: ObjectId): string {
  const subject = object && !isSame(object, self) ? `${nameOf(object, self)} ` : ''
  const paths = fields.map((path) => path.replace(/^(status)\..*|^metadata\.(\w+).*/, '$1$2'))
  return `${subject}${paths.length > 0 ? `${firstFew(paths, 2)} ` : ''}${CAUSES[cause]}${by ? ` by controller ${by}` : ''}`
}

/** Such as `Ready` or `not ready: Progressing`, if the object has a Ready condition. */
export function readiness(object: AnyObject | undefined): string | undefined {
  const { conditions } = (fieldOf(object, 'status') ?? {}) as StandardStatus
  const ready = Array.isArray(conditions) ? conditions.find(({ type }) => type === 'Ready') : undefined
  return ready && (ready.status === 'True' ? 'Ready' : `not ready: ${ready.reason}`)
}

function what(write: WriteRecord, self: ObjectId): string {
  const { verb, subresource, before, after, error, reverted } = write
  const target = [nameOf(write, self), subresource].filter(Boolean).join(' ')
  if (error) return `could not ${verb} ${target}`
  if (isSame(write, self) && verb !== 'delete') {
    const state = readiness(after)
    if (subresource === 'status') return state ? `status (${state})` : 'status'
    if (before && !equalJson(before.metadata.finalizers, after?.metadata.finalizers)) return 'finalizer'
  }
  if (subresource === 'eviction') return `evicted ${nameOf(write, self)}`
  if (verb === 'delete') return `deleted ${target}`
  if (reverted) return `repaired ${target} (changed by ${reverted})`
  return `${verb === 'create' || (verb === 'apply' && !before) ? 'created' : 'updated'} ${target}`
}

function outcome({ result, message, nextIn }: ReconcileReport): string {
  const words = { success: '', requeue: '', waiting: 'waiting', error: 'failed', stalled: 'stalled' }[result]
  const next = nextIn === undefined || result === 'success' ? '' : `again in ${formatDuration(nextIn)}`
  const text = oneLine([words && message ? `${words}: ${message}` : words, next].filter(Boolean).join('; '))
  return text && paint(result === 'error' || result === 'stalled' ? 'red' : 'yellow', text)
}

export function reportLine(report: ReconcileReport): string {
  const { object, handler, triggers, writes } = report
  const named = report.controller === object.kind.kind.toLowerCase() ? undefined : report.controller
  const by = [named, handler !== 'reconcile' && handler].filter(Boolean).join(' ')
  const reasons = triggers.map((trigger) => why(trigger, object))
  // Leave out a conflict if the same reconcile then retried the write and succeeded.
  const wasRetried = (write: WriteRecord, index: number): boolean =>
    write.error !== undefined && writes.slice(index + 1).some((later) => !later.error && isSame(later, write))
  const written = writes.filter((write, index) => !wasRetried(write, index)).map((write) => what(write, object))
  for (const { subresource, name, program = 'a command', error } of report.streams ?? []) {
    const done = { exec: `ran ${program} in`, log: 'read the log of', portforward: 'connected to' }[subresource]
    written.push(`${error ? `${subresource} failed on` : done} Pod ${name}`)
  }
  return [
    paint('dim', new Date(report.startedAt).toTimeString().slice(0, 8)),
    paint('bold', `${object.kind.kind} ${oneLine(formatKey(object))}`) + (by && ` (${by})`),
    paint('cyan', `[${oneLine(firstFew(reasons, 3))}]`),
    written.length > 0 ? oneLine(firstFew(written, 12)) : paint('dim', 'no writes'),
    paint('dim', formatDuration(report.duration)),
    outcome(report),
  ]
    .filter(Boolean)
    .join('  ')
}

/** Prints each failure on its reconcile's line and not in the log. The first time, it adds the author's stack frames. */
export function reporter(
  level: StartOptions['logLevel'] = 'info',
  show: (line: string) => void,
): Pick<StartOptions, 'log' | 'onReconcile'> {
  /** Taken from the log line of a failed reconcile, which comes just before its report. Secrets are already masked. */
  let stack: unknown
  const filtered = (log: Logger): Logger => {
    const method =
      (name: Level): LogMethod =>
      (first: string | object, message?: string) => {
        if (typeof first === 'string') return log[name](first)
        const isEnding = ['handler', 'reason', 'failures'].every((field) => field in first)
        if (isEnding) stack = fieldOf(first, 'stack')
        if (!isEnding || level === 'debug') log[name](first, message)
      }
    const child = (fields: Record<string, unknown>): Logger => filtered(log.child(fields))
    return { debug: method('debug'), info: method('info'), warn: method('warn'), error: method('error'), child }
  }
  return {
    log: filtered(createLogger({ level, format: 'text' })),
    onReconcile(report) {
      show(reportLine(report))
      const frames = report.failures === 1 && typeof stack === 'string' ? authorsFrames(stack) : []
      for (const frame of frames) show(paint('dim', `    at ${oneLine(relative('.', frame))}`))
      stack = undefined
    },
  }
}
