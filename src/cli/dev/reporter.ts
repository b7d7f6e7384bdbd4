/** Prints each failure on its reconcile's line and not in the log. The first time, it adds the author's stack frames. */
import { relative } from 'node:path'
import type { StartOptions } from '../../operator/options.ts'
import { authorsFrames } from '../../project/import-operator.ts'
import { fieldOf } from '../../resource/json.ts'
import { createLogger } from '../../telemetry/create-logger.ts'
import type { Level, Logger, LogMethod } from '../../telemetry/logger.ts'
import { paint } from '../output.ts'
import { oneLine, reportLine } from './report-line.ts'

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
