/** Finds the values of Secrets in text, however they were escaped, encoded or cut short on the way. */
import { decodePercent, looksRandom, type Match, type SecretIndex, SHORTEST } from './secrets-index.ts'

/** As for a URL in JSON, which an error quotes in its turn. */
const DEEPEST_ESCAPING = 3

const CONTROLS: Readonly<Record<string, string>> = { a: '\x07', b: '\b', f: '\f', n: '\n', r: '\r', t: '\t', v: '\v' }
/** The escapes of JSON, of Go's `%q` and of URLs. */
const ESCAPES: readonly (readonly [RegExp, (escape: string) => string])[] = [
  [
    /\\(?:u[\da-fA-F]{4}|U000[\da-fA-F]{5}|x[\da-fA-F]{2}|[abfnrtv"'\\/])/g,
    (escape) =>
      escape.length > 2
        ? String.fromCodePoint(parseInt(escape.slice(2), 16))
        : (CONTROLS[escape.charAt(1)] ?? escape.charAt(1)),
  ],
  [/%[0-7][\da-f]|%[c-f][\da-f](?:%[89ab][\da-f])+/gi, decodePercent],
]
const BASE64 = /[\w+/-]{12,}={0,2}/g
/** What `JSON.parse` quotes of its input. */
const JSON_EXCERPT = /(?<=(?:', |^|: )(?:\.\.\.)?").{1,40}?(?="(?:\.\.\.)? is not valid JSON)/gs
/** Text in quotes, or next to an ellipsis. */
const QUOTED =
  /(?<=["'`]|\.\.\.|\u2026)[^\s"'`\u2026]{8,200}?(?=["'`\s]|\.\.\.|\u2026|$)|(?<!\S)\S{8,200}?(?=\.\.\.|\u2026)/g
/** Any line may have quotes, so the search for what is in them must not grow with the number of Secrets. */
const QUOTED_REACH = 128 * 1024
/** A parser of YAML or TOML shows lines of its input, numbered or not, above a line with a caret. */
const CARET_LINE = /^[ |-]*\^+ *$/m
const SOURCE_LINE =
  /(?<=^|\u2026|\.\.\. |\d \| |\d: {2})(?! *\d+(?: \||: {2})| *\.\.\. )[^\n\u2026]+?(?= \.\.\.$|\u2026|$)/gm

/**
 * The matches come in no order, and may overlap.
 * @param isShown - Whether a value is public, and so is not to be found.
 */
export function findValues(
  text: string,
  indexes: readonly SecretIndex[],
  isShown: (value: string) => boolean,
  depth: number = DEEPEST_ESCAPING,
): Match[] {
  const isHidden = (within: string, { start, end }: Match): boolean => !isShown(within.slice(start, end))
  const valuesIn = (within: string): Match[] =>
    indexes.flatMap((index) => index.find(within)).filter((match) => isHidden(within, match))
  const isFragment = (part: string, reach: number = Infinity): boolean =>
    part.length >= SHORTEST && indexes.some((index) => index.hasFragment(part, reach)) && !isShown(part)
  const where = (pattern: RegExp, test: (found: string) => boolean): Match[] =>
    [...text.matchAll(pattern)]
      .filter(([found]) => test(found))
      .map(({ 0: found, index }) => ({ start: index, end: index + found.length }))
  return [
    ...valuesIn(text),
    // As in a header for basic authentication, where the value is encoded together with other text.
    ...where(BASE64, (run) => valuesIn(Buffer.from(run, 'base64').toString()).length > 0),
    ...where(QUOTED, (part) => looksRandom(part) && isFragment(part, QUOTED_REACH)),
    ...(text.includes(' is not valid JSON') ? where(JSON_EXCERPT, (part) => isFragment(part.trim())) : []),
    ...(CARET_LINE.test(text) ? where(SOURCE_LINE, (line) => isFragment(line.trim())) : []),
    ...(depth > 0 ? ESCAPES : []).flatMap(([pattern, decode]) =>
      findUnescaped(text, pattern, decode, (plain) => findValues(plain, indexes, isShown, depth - 1)),
    ),
  ]
}

/** Searches text with one kind of escape undone, and gives the matches' places in the text as it was. */
function findUnescaped(
  text: string,
  pattern: RegExp,
  decode: (escape: string) => string,
  find: (plain: string) => Match[],
): Match[] {
  const origins: number[] = []
  let next = 0
  const plain = text.replace(pattern, (escape: string, index: number) => {
    const decoded = decode(escape)
    while (next < index) origins.push(next++)
    for (let i = 0; i < decoded.length; i++) origins.push(index)
    next += escape.length
    return decoded
  })
  if (next === 0) return []
  const origin = (index: number): number => origins[index] ?? next + index - origins.length
  return find(plain).map(({ start, end }) => ({ start: origin(start), end: origin(end) }))
}
