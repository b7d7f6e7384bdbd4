/** Zod's string formats as the API server can check them. */
import { regexes } from 'zod'
import type { core } from 'zod'
import { Unsupported } from './open-api.ts'
import type { OpenApiSchema } from './open-api.ts'
import { quoteRe2, toRe2 } from './re2.ts'

type FormatDef = core.$ZodCheckStringFormatDef &
  Partial<Pick<core.$ZodURLDef, 'protocol' | 'hostname' | 'normalize'>> & {
    local?: boolean
    precision?: number | null
    prefix?: string
    suffix?: string
    includes?: string
    position?: number
  }

const seconds = String.raw`\d+([.,]\d+)?S`
const time = String.raw`T(\d+H(\d+M)?(${seconds})?|\d+M(${seconds})?|${seconds})`
const label = '[a-zA-Z0-9]([a-zA-Z0-9-]{0,61}[a-zA-Z0-9])?'

/** Formats that Zod checks with code or with lookarounds. */
const rewritten = new Map<string, OpenApiSchema>([
  ['base64', { pattern: '^([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?$' }],
  ['base64url', { pattern: '^([A-Za-z0-9_-]{4})*([A-Za-z0-9_-]{2,3})?$' }],
  ['cidrv6', { format: 'cidr', pattern: ':' }],
  ['date', { format: 'date' }],
  ['duration', { pattern: String.raw`^P(\d+W|(\d+Y(\d+M)?(\d+D)?|\d+M(\d+D)?|\d+D)(${time})?|${time})$` }],
  ['hostname', { maxLength: 253, pattern: String.raw`^${label}(\.${label})*\.?$` }],
  ['ipv6', { format: 'ipv6' }],
])

const email = String.raw`^([\w'+-]+\.)*[\w'+-]*[\w+-]@([A-Za-z0-9][A-Za-z0-9-]*\.)+[A-Za-z]{2,}$`

export function formatSchema(def: FormatDef, path: string): OpenApiSchema {
  const { format, pattern } = def
  if (format === 'url') return { format: 'uri', pattern: urlPattern(def, path) }
  if (format === 'email' && pattern?.source === regexes.email.source) return { pattern: email }
  if (def.prefix !== undefined) return { pattern: `^${quoteRe2(def.prefix)}` }
  if (def.suffix !== undefined) return { pattern: `${quoteRe2(def.suffix)}$` }
  if (def.includes !== undefined) {
    return { pattern: (def.position ? `(?s)^.{${def.position},}` : '') + quoteRe2(def.includes) }
  }
  // z.stringFormat() may reuse a name, so its own pattern wins.
  const custom = 'fn' in def && pattern?.source !== regexes.hostname.source
  const known = custom ? undefined : rewritten.get(format)
  if (known) return known
  if (!pattern || (!custom && ['emoji', 'credit_card', 'iban'].includes(format))) {
    throw new Unsupported(path, `has the format "${format}", which only code can check. Use .regex() or a validator.`)
  }
  const translated = toRe2(pattern, path)
  if (format !== 'datetime' || custom || def.local || def.precision === -1) return { pattern: translated }
  // The format checks the date, which keeps the pattern in error messages short.
  return { format: 'date-time', pattern: translated.slice(translated.indexOf('T')) }
}

function urlPattern({ protocol, hostname, normalize }: FormatDef, path: string): string {
  if (normalize) throw new Unsupported(path, 'normalizes a URL, which the API server cannot do. Use a mutator.')
  const scheme = protocol ? `(?i:${partPattern(protocol, '[a-z0-9+.-]*', path)})` : '[a-zA-Z][a-zA-Z0-9+.-]*'
  if (!hostname) return `^${scheme}:${protocol?.source === '^https?$' ? '//' : '/*'}[^/]`
  const host =
    hostname.source === regexes.domain.source
      ? String.raw`(${label}\.)+[a-zA-Z]{2,63}`
      : partPattern(hostname, '[^/?#@:]*', path)
  return `^${scheme}://([^/?#]*@)?(?i:${host})(:[0-9]*)?([/?#]|$)`
}

/** A pattern for a whole scheme or host, made fit to stand inside one for the URL. */
function partPattern(part: RegExp, filler: string, path: string): string {
  const [, start, body = '', end] = /^(\^?)(.*?)(\$?)$/s.exec(part.source) ?? []
  const bare = body.replace(/\\.|\[(?:\\.|[^\]\\])*\]/g, '')
  if (/[$^.]/.test(bare) || bare.replace(/\(.*\)/, '').includes('|')) {
    throw new Unsupported(path, 'limits part of a URL in a way that RE2 cannot embed. Use .regex() on the whole URL.')
  }
  return (start ? '' : filler) + toRe2({ source: body, flags: part.flags }, path) + (end ? '' : filler)
}
