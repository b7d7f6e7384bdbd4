import { inspect } from 'node:util'
import type { Logger, LogMethod } from '../telemetry/logger.ts'

/** One line of an operator's log, with its fields. */
export interface LogLine {
  readonly level: 'debug' | 'info' | 'warn' | 'error'
  readonly message: string
  readonly [field: string]: unknown
}

export function formatLine({ level, message, ...fields }: LogLine): string {
  return `${level} ${message} ${inspect(fields, { breakLength: Infinity, compact: true })}`
}

/** Adds each line to `lines`, and also prints it if `SETPOINT_TEST_LOG` is set. */
export function recordingLogger(lines: LogLine[], bound: object = {}): Logger {
  const method =
    (level: LogLine['level']): LogMethod =>
    (first: string | object, message: string = '') => {
      const given = typeof first === 'string' ? { message: first } : { ...first, message }
      const line = { ...bound, ...given, level }
      lines.push(line)
      if (process.env.SETPOINT_TEST_LOG) process.stderr.write(`${formatLine(line)}\n`)
    }
  return {
    debug: method('debug'),
    info: method('info'),
    warn: method('warn'),
    error: method('error'),
    child: (fields) => recordingLogger(lines, { ...bound, ...fields }),
  }
}
