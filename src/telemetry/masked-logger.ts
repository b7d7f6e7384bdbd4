import type { Logger, LogMethod } from './logger.ts'

/** Rewrites text so that it is safe to show. */
export type Mask = (text: string) => string

/** A logger whose messages and fields pass through a mask, for as long as `current` gives one. */
export function maskedLogger(log: Logger, current: () => Mask | undefined, bindings: object = {}): Logger {
  const method =
    (level: Exclude<keyof Logger, 'child'>): LogMethod =>
    (first: string | object, second?: string) => {
      const [given, message] =
        typeof first === 'string' ? [{}, first] : [first instanceof Error ? { err: first } : first, second]
      const fields = { ...bindings, ...given }
      const mask = current()
      log[level](mask ? maskFields(fields, mask) : fields, mask && message ? mask(message) : message)
    }
  const child = (more: object): Logger => maskedLogger(log, current, { ...bindings, ...more })
  return { debug: method('debug'), info: method('info'), warn: method('warn'), error: method('error'), child }
}

function maskFields(fields: object, mask: Mask): object {
  const seen = new WeakSet<object>()
  const text = JSON.stringify(fields, (_, value: unknown) => {
    if (typeof value === 'string' || typeof value === 'bigint') return mask(String(value))
    if (typeof value !== 'object' || value === null) return value
    if (seen.has(value)) return '(repeated)'
    seen.add(value)
    if (value instanceof Error) return { type: value.name, message: value.message, stack: value.stack }
    return 'type' in value && value.type === 'Buffer' ? '(bytes)' : value
  })
  return JSON.parse(text) as object
}
