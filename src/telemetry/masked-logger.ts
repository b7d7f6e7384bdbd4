/** Loggers that pass what they are given through a `Masker`, and do no work for a level that is off. */
import { Masker } from '../resource/secrets.ts'
import { describeError, type Level, type Logger, type LogMethod } from './logger.ts'

/** Rewrites text so that it is safe to show. */
export type Mask = (text: string) => string

/** The fields in which Setpoint says what a line outside a handler is about. */
const OWN_FIELDS: ReadonlySet<string> = new Set([
  'controller',
  'webhook',
  'service',
  'task',
  'operation',
  'kind',
  'object',
  'name',
  'namespace',
  'namespaces',
  'server',
  'lease',
  'resource',
  'trace_id',
])

interface Settings {
  readonly sink: Logger
  readonly masker: Masker
  /** Gives nothing while there is nothing to mask. */
  readonly mask: () => Mask | undefined
  /** The names of the fields that are never masked. */
  readonly exempt?: ReadonlySet<string>
  /** Fields of every line that are never masked. */
  readonly own?: object
  /** Fields of every line that are masked as the line's own are. */
  readonly given?: object
}

class MaskedLogger implements Logger {
  readonly debug: LogMethod = this.#method('debug')
  readonly info: LogMethod = this.#method('info')
  readonly warn: LogMethod = this.#method('warn')
  readonly error: LogMethod = this.#method('error')
  readonly settings: Settings

  constructor(settings: Settings) {
    this.settings = settings
  }

  isLevelEnabled(level: Level): boolean {
    return this.settings.sink.isLevelEnabled?.(level) ?? true
  }

  child(fields: Record<string, unknown>): Logger {
    const { sink, exempt, given } = this.settings
    const isOwn = Object.keys(fields).every((key) => exempt?.has(key))
    return new MaskedLogger({
      ...this.settings,
      ...(isOwn ? { sink: sink.child(fields) } : { given: { ...given, ...fields } }),
    })
  }

  #method(level: Level): LogMethod {
    return (first: string | object, second?: string) => {
      if (!this.isLevelEnabled(level)) return
      try {
        this.#write(level, first, second)
      } catch {
        // An embedding program's logger may throw when its stream fails. There is nowhere left to report that.
      }
    }
  }

  #write(level: Level, first: string | object, second?: string): void {
    const { sink, exempt, own, given } = this.settings
    const [more, message] =
      typeof first === 'string' ? [{}, first] : [first instanceof Error ? { err: first } : first, second]
    const fields = { ...given, ...more }
    const mask = this.settings.mask()
    const kept = Object.entries(fields).filter(([key]) => exempt?.has(key))
    const line = { ...own, ...(mask ? maskFields(fields, mask) : fields), ...Object.fromEntries(kept) }
    const text = mask && typeof message === 'string' ? mask(message) : message
    if (text !== undefined && Object.keys(line).length === 0) sink[level](text)
    else sink[level](line, text)
  }
}

function settingsOf(log: Logger, masker: Masker): Settings {
  const mask: Mask = (text) => masker.mask(text)
  const { sink = log, own, given } = log instanceof MaskedLogger ? log.settings : {}
  return { sink, own, given, masker, mask: () => (masker.size > 0 ? mask : undefined) }
}

/**
 * The logger for lines outside a handler. It carries the operator's masker to every part that is given a logger.
 * @param cached - Knows the Secrets that came into the caches, which a `map` or an index sees before any handler does.
 */
export function operatorLogger(log: Logger, masker: Masker, cached: Masker = new Masker()): Logger {
  const both: Mask = (text) => cached.mask(masker.mask(text))
  const mask = (): Mask | undefined => (masker.size + cached.size > 0 ? both : undefined)
  return new MaskedLogger({ ...settingsOf(log, masker), mask, exempt: OWN_FIELDS })
}

/** The masker of the operator that a logger belongs to. */
export function maskerOf(log: Logger): Masker {
  return log instanceof MaskedLogger ? log.settings.masker : new Masker()
}

/**
 * A logger for a handler. Each line has the fields of `own` as they are, and all else is masked.
 * `own` is read for each line, so that the trace id can be added once the span has begun.
 */
export function handlerLogger(log: Logger, masker: Masker, own: object = {}): Logger {
  return new MaskedLogger({ ...settingsOf(log, masker), own })
}

function maskFields(fields: object, mask: Mask): object {
  const seen = new WeakSet<object>()
  const text = JSON.stringify(fields, (_, value: unknown) => {
    if (typeof value === 'string' || typeof value === 'bigint') return mask(String(value))
    if (typeof value === 'number') return mask(String(value)) === String(value) ? value : mask(String(value))
    if (typeof value !== 'object' || value === null) return value
    if (seen.has(value)) return '(repeated)'
    seen.add(value)
    if (value instanceof Error) return describeError(value)
    if (ArrayBuffer.isView(value) || ('type' in value && value.type === 'Buffer')) return '(bytes)'
    return value
  })
  return JSON.parse(text) as object
}
