import { Console } from 'node:console'
import type { Writable } from 'node:stream'
import { pino } from 'pino'
import type { Logger } from './logger.ts'
import { textLine, type LogRecord } from './text-line.ts'

export interface LoggerOptions {
  readonly level: 'debug' | 'info' | 'warn' | 'error' | 'silent'
  readonly format: 'json' | 'text'
  /** Default: standard error. */
  readonly stream?: Writable & { readonly isTTY?: boolean }
}

/** A logger that writes one line a call and holds nothing open. */
export function createLogger({ level, format, stream = process.stderr }: LoggerOptions): Logger {
  const { NO_COLOR, FORCE_COLOR, TERM } = process.env
  const colour = !NO_COLOR && (FORCE_COLOR ? FORCE_COLOR !== '0' : stream.isTTY === true && TERM !== 'dumb')
  // A Console swallows EPIPE without leaving a listener on a stream that the embedding program shares.
  const output = new Console({ stdout: stream, ignoreErrors: true })
  const write = (json: string): void =>
    output.log('%s', format === 'json' ? json.trimEnd() : textLine(JSON.parse(json) as LogRecord, colour))
  return pino(
    {
      level,
      base: null,
      timestamp: pino.stdTimeFunctions.isoTime,
      formatters: { level: (label) => ({ level: label }) },
      serializers: { err: describeError, error: describeError },
    },
    { write },
  )
}

/** Leaves out an error's other fields, where HTTP libraries keep request bodies and credentials. */
function describeError(error: unknown): unknown {
  if (!(error instanceof Error)) return error
  const cause = error.cause instanceof Error ? error.cause.message : undefined
  return { type: error.name, message: error.message, cause, stack: error.stack }
}
