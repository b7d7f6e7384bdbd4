/** How important a log line is. */
export type Level = 'debug' | 'info' | 'warn' | 'error'

/** A structured logger. A pino logger is one. */
export interface Logger {
  debug: LogMethod
  info: LogMethod
  warn: LogMethod
  error: LogMethod
  /** A logger that adds these fields to every line. */
  child(fields: Record<string, unknown>): Logger
  /** Saves the work of masking a line that would be dropped. Without it, every level counts as on. */
  isLevelEnabled?(level: Level): boolean
}

/** Writes one line, with or without fields. */
export interface LogMethod {
  (message: string): void
  (fields: object, message?: string): void
}

export const silentLogger: Logger = {
  debug() {},
  info() {},
  warn() {},
  error() {},
  child: () => silentLogger,
  isLevelEnabled: () => false,
}

/** Leaves out an error's other fields, where HTTP libraries keep request bodies and credentials. */
export function describeError(error: unknown): unknown {
  if (!(error instanceof Error)) return error
  const cause = error.cause instanceof Error ? error.cause.message : undefined
  return { type: error.name, message: error.message, cause, stack: error.stack }
}
