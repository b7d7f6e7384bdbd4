/**
 * Bad input from a person: a flag, a file or a declaration. Commands print its message and no stack trace.
 *
 * @example
 * ```ts
 * if (!process.env.REGION) throw new ConfigError('REGION is not set. Set it to a region such as eu-west-1.')
 * ```
 */
export class ConfigError extends Error {
  override readonly name: string = 'ConfigError'
}

/**
 * Throw this from a handler when retrying cannot help. The object is marked `Stalled`,
 * and runs again when it or something it uses changes.
 *
 * @example
 * ```ts
 * if (site.spec.image.endsWith(':latest')) {
 *   throw new TerminalError('spec.image must name a fixed version.', { reason: 'UnpinnedImage' })
 * }
 * ```
 */
export class TerminalError extends Error {
  override readonly name: string = 'TerminalError'
  /** The reason on the condition and the Event, in CamelCase. */
  readonly reason: string

  constructor(message: string, options: { reason?: string; cause?: unknown } = {}) {
    super(message, options)
    this.reason = options.reason ?? 'TerminalError'
  }
}

/** The message of anything that was thrown. */
export function messageOf(error: unknown): string {
  if (error instanceof Error) return error.message || error.name
  try {
    return typeof error === 'string' ? error : (JSON.stringify(error) ?? 'undefined')
  } catch {
    return 'a value that is not an Error was thrown'
  }
}

/** The message, and those of its causes that add something: alone, Node's `fetch` says only "fetch failed". */
export function fullMessageOf(error: unknown, depth: number = 4): string {
  const own = messageOf(error)
  if (!(error instanceof Error) || depth === 0) return own
  const causes: unknown[] =
    error instanceof AggregateError ? error.errors.slice(0, 3) : error.cause == null ? [] : [error.cause]
  const more = causes.map((cause) => fullMessageOf(cause, depth - 1)).filter((text) => !own.includes(text))
  return more.length > 0 ? `${own.replace(/\.$/, '')}: ${more.join('; ')}` : own
}
