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
