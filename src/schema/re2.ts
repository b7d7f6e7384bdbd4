/** Translates a JavaScript regular expression to RE2, which the API server runs, or refuses it. */
import { Unsupported } from './open-api.ts'

/** JavaScript's `\s` is wider than RE2's. */
const space = String.raw`\s\v\p{Z}\x{FEFF}`
const notSpace = String.raw`\x00-\x08\x0E-\x1F\pL\pM\pN\pP\pS\x7F-\x9F`
const escape = String.raw`\\(?:u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|u[\da-fA-F]{4}|x[\da-fA-F]{2}|c[a-zA-Z]|k<|0\d?|.)`
const unicodeEscape = String.raw`\\[upP]\{[^}]*\}`

type RefusePattern = (what: string) => never

export function toRe2({ source, flags }: Pick<RegExp, 'source' | 'flags'>, path: string): string {
  const refuse: RefusePattern = (what) => {
    throw new Unsupported(
      path,
      `has a regular expression with ${what}, which the API server's RE2 does not have. Rewrite it, or use withRule().`,
    )
  }
  const unknownFlag = /[^dgimsu]/.exec(flags)
  if (unknownFlag) refuse(`the flag "${unknownFlag[0]}"`)
  const escapes = flags.includes('u') ? `${unicodeEscape}|${escape}` : escape
  const tokens = new RegExp(String.raw`${escapes}|\[(?:\\.|[^\]\\])*\]|\(\?(?:<?[=!]|<[^>]*>)`, 'gs')
  const body = source.replace(tokens, (token) => {
    if (token.startsWith('\\')) return translateEscape(token, false, refuse)
    if (token.startsWith('[')) return translateClass(token, escapes, refuse)
    return token.endsWith('>') ? '(' : refuse('a lookahead or lookbehind')
  })
  if (largestCount(source) > 1000) refuse('a count above 1000 (nested counts multiply)')
  const modes = flags.replace(/[^ims]/g, '')
  return modes ? `(?${modes})${body}` : body
}

/** A pattern that matches exactly this text. */
export function quoteRe2(text: string): string {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&')
}

function largestCount(source: string): number {
  const groups = [1]
  let last = 1
  for (const [token, min, max] of source.matchAll(/\\u\{\w+\}|\\.|\[(?:\\.|[^\]\\])*\]|\{(\d+)(?:,(\d*))?\}|./gs)) {
    if (token === '(') groups.push(1)
    last = token === ')' ? (groups.pop() ?? 1) : min ? last * Number(max || min) : 1
    groups.push(Math.max(groups.pop() ?? 1, last))
  }
  return Math.max(...groups)
}

function translateClass(token: string, escapes: string, refuse: RefusePattern): string {
  if (['[^]', '[\\s\\S]', '[\\S\\s]'].includes(token)) return '[\\s\\S]'
  if (token === '[]') return '[^\\s\\S]'
  // A dash beside a class such as \d is a plain dash, and "[" must not start a POSIX class.
  const parts = new RegExp(String.raw`(?<=\\[dwsDWS])-|-(?=\\[dwsDWS])|${escapes}|\[`, 'gs')
  const members = token
    .slice(1, -1)
    .replace(parts, (part) => (part.length === 1 ? `\\${part}` : translateEscape(part, true, refuse)))
  return `[${members}]`
}

function translateEscape(token: string, inClass: boolean, refuse: RefusePattern): string {
  const rest = token.slice(1)
  if (rest === 's') return inClass ? space : `[${space}]`
  if (rest === 'S') return inClass ? notSpace : `[^${space}]`
  if (rest === 'b' && inClass) return codePoint(8)
  if (rest === '0') return codePoint(0)
  if (/^(\d|k<)/.test(rest)) return refuse('a backreference or an octal escape')
  if (/^c./.test(rest)) return codePoint(rest.charCodeAt(1) % 32)
  if (/^[pP]\{/.test(rest)) {
    const [, category, script] = /\{(?:([CLMNPSZ][a-z]?)|(?:Script|sc)=(\w+))\}/.exec(rest) ?? []
    return `\\${rest[0]}{${category ?? script ?? refuse(`the property ${token}`)}}`
  }
  if (/^u./.test(rest)) {
    const units = (rest.match(/[\da-f]+/gi) ?? []).map((digits) => parseInt(digits, 16))
    const code = String.fromCodePoint(...units).codePointAt(0) ?? 0
    return code >= 0xd800 && code <= 0xdfff ? refuse('half of a surrogate pair') : codePoint(code)
  }
  const meaningful = /^([dDwWbtnrfv]|x..|[!-.:-@[-^`{-~])$/.test(rest) || (rest === 'B' && !inClass)
  return meaningful ? token : rest
}

function codePoint(code: number): string {
  return `\\x{${code.toString(16).toUpperCase()}}`
}
