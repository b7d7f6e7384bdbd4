/**
 * Gives YAML the meaning that kubectl gives it. The `yaml` package reads the syntax; values, merges and
 * aliases are resolved here, because none of its schemas is kubectl's. Its messages can quote the file,
 * so only their codes are used.
 */
import { Lexer, LineCounter, isAlias, isMap, isScalar, isSeq, parseAllDocuments, visit } from 'yaml'
import type { ErrorCode, ParsedNode, Scalar, YAMLError, YAMLMap } from 'yaml'
import { ConfigError } from '../resource/errors.ts'
import type { ParsedDocument } from './json-stream.ts'
import { limits } from './limits.ts'
import { plainValue } from './scalar.ts'
import { errorAt, lineAt, tooDeep } from './text.ts'

const template = 'this is an unrendered template. Render it first, for example with `helm template`.'
const indentation = 'the indentation is wrong, or a value that contains ": " needs quotes.'

const causes: Partial<Record<ErrorCode, string>> = {
  BAD_DQ_ESCAPE: 'a double-quoted string has an unknown escape. Double the backslash, or use single quotes.',
  BAD_INDENT: 'the indentation is wrong, or a bracket is not closed.',
  BAD_SCALAR_START: 'a value starts with a reserved character. Put it in quotes.',
  BLOCK_AS_IMPLICIT_KEY: indentation,
  MISSING_CHAR: 'a closing quote or bracket, a comma, a colon or a space is missing.',
  MULTILINE_IMPLICIT_KEY: 'a key has no colon and space after it, or the indentation is wrong.',
  RESOURCE_EXHAUSTION: tooDeep,
  TAB_AS_INDENT: 'a tab is used to indent. Use spaces.',
}

/** Mistakes that come from pasting, which the parser may notice only some lines later. */
const leftovers: [RegExp, string][] = [
  [/^<{7} /m, 'this is an unresolved merge conflict.'],
  [/^```/m, 'this is a Markdown code fence. Remove it.'],
  [/^ *(?:[\w-]+:|-)?\u00A0/m, 'this line has a no-break space, as from a web page. Use a plain one.'],
]

/** The line on which each item of a list starts. */
export const itemLines: WeakMap<unknown[], number[]> = new WeakMap()

export function parseYamlStream(source: string, file: string): ParsedDocument[] {
  // kubectl takes Unicode's line separators for line breaks, and prints indentation after them.
  const text = source.replace(/(?<=[\u2028\u2029]) +/g, '')
  if (text.length > limits.tokens / 2) checkTokens(text, file)
  const lineCounter = new LineCounter()
  const options = { schema: 'failsafe', uniqueKeys: false, prettyErrors: false, resolveKnownTags: false } as const
  const reader = new Reader(file, lineCounter)
  return parseAllDocuments(text, { ...options, lineCounter }).flatMap(({ errors: [error], contents }) => {
    if (error) throw syntaxError(error, contents, text, file)
    const value = reader.document(contents)
    return value === null || !contents ? [] : [{ value, line: reader.line(contents) }]
  })
}

function checkTokens(text: string, file: string): void {
  const tokens = new Lexer().lex(text)
  for (let count = 1; !tokens.next().done; count++) {
    if (count > limits.tokens) {
      throw new ConfigError(`${file} has more than ${limits.tokens} YAML tokens, which is the limit. Split it.`)
    }
  }
}

function syntaxError(error: YAMLError, contents: ParsedNode | null, text: string, file: string): Error {
  for (const [pattern, cause] of leftovers) {
    const offset = text.search(pattern)
    if (offset !== -1) return errorAt(file, lineAt(text, offset), cause)
  }
  const line = lineAt(text, Math.min(openQuote(error, contents) ?? error.pos[0], text.trimEnd().length))
  // An action such as `{{- if }}` on its own line breaks the syntax of that line or of one beside it.
  const lines = text.split('\n', line + 1)
  const action = lines.findIndex(
    (each, index) => (index === line - 1 ? /\{\{.*\}\}/ : /^\s*\{\{/).test(each) && index >= line - 2,
  )
  if (action !== -1) return errorAt(file, action + 1, template)
  if (/^\s*\/[/*]/.test(lines[line - 1] ?? '')) return errorAt(file, line, 'JSON has no comments. Remove this one.')
  return errorAt(file, line, `syntax error: ${causes[error.code] ?? 'this is not valid YAML or JSON.'}`)
}

/** The parser reports a missing quote where the string ends, which can be far below the mistake. */
function openQuote({ code, pos }: YAMLError, contents: ParsedNode | null): number | undefined {
  let start: number | undefined
  if (code !== 'MISSING_CHAR') return undefined
  visit(contents, {
    Scalar(_, { type, range }) {
      if (type?.startsWith('QUOTE') && range?.[1] === pos[0]) start = range[0]
    },
  })
  return start
}

class Reader {
  readonly #file: string
  readonly #lines: LineCounter
  readonly #anchors = new Map<string, ParsedNode>()
  readonly #targets = new WeakMap<ParsedNode, ParsedNode>()
  #aliasedValues = 0

  constructor(file: string, lines: LineCounter) {
    this.#file = file
    this.#lines = lines
  }

  document(node: ParsedNode | null): unknown {
    this.#anchors.clear()
    return this.#value(node, 1, undefined)
  }

  line(node: ParsedNode): number {
    return this.#lines.linePos(node.range[0]).line
  }

  #fail(node: ParsedNode, cause: string): never {
    throw errorAt(this.#file, this.line(node), cause)
  }

  /** `via` is the alias being expanded. Each use gets a copy, so that changing one does not change another. */
  #value(node: ParsedNode | null, depth: number, via: ParsedNode | undefined): unknown {
    if (!node) return null
    // A long string counts as many values, or a few aliases to one would pass.
    if (via) this.#aliasedValues += 1 + (isScalar(node) ? Math.floor(node.source.length / 100) : 0)
    if (via && this.#aliasedValues > limits.aliasedValues) {
      this.#fail(via, `aliases expand to more than ${limits.aliasedValues} values, which is the limit.`)
    }
    if (isAlias(node)) {
      const target = this.#targets.get(node) ?? this.#anchors.get(node.source)
      if (!target) this.#fail(node, 'an alias names no anchor before it. Quote a value that starts with "*".')
      if (target.range[1] > node.range[0]) this.#fail(node, 'an alias refers to the value that contains it.')
      this.#targets.set(node, target)
      return this.#value(target, depth, via ?? node)
    }
    if (node.anchor && !via) this.#anchors.set(node.anchor, node)
    if (isScalar(node)) return this.#scalar(node)
    if (depth > limits.depth) this.#fail(via ?? node, tooDeep)
    if (!isSeq(node)) return this.#map(node, depth, via)
    const items = node.items.map((item) => this.#value(item, depth + 1, via))
    itemLines.set(
      items,
      node.items.map((item) => this.line(item)),
    )
    return items
  }

  #map(node: YAMLMap.Parsed, depth: number, via: ParsedNode | undefined): object {
    const entries: [string, unknown][] = []
    for (const { key, value } of node.items) {
      if (isMap(key) && key.flow && node.flow) this.#fail(key, template)
      const name = this.#value(key, depth + 1, via)
      if (typeof name !== 'string' && typeof name !== 'number' && typeof name !== 'boolean') {
        this.#fail(key, 'a key must be a string. Put it in quotes.')
      }
      const content = this.#value(value, depth + 1, via)
      if (name !== '<<' || !isScalar(key) || key.type !== 'PLAIN') {
        entries.push([String(name), content])
        continue
      }
      // kubectl lets a merge override the keys above it, and the first of several merged maps wins.
      for (const merged of [content].flat().toReversed()) {
        if (typeof merged !== 'object' || !merged || Array.isArray(merged)) this.#fail(key, '"<<" can merge only maps.')
        for (const entry of Object.entries(merged)) entries.push(entry)
      }
    }
    return Object.fromEntries(entries)
  }

  #scalar(node: Scalar.Parsed): unknown {
    const tag = node.tag?.replace('tag:yaml.org,2002:', '')
    if (tag === 'binary') return Buffer.from(node.source, 'base64').toString()
    const resolve = tag ? ['int', 'float', 'bool', 'null'].includes(tag) : node.type === 'PLAIN'
    const value = resolve ? plainValue(node.source) : node.source
    if (typeof value === 'number' && !Number.isFinite(value)) {
      this.#fail(node, 'Kubernetes has no infinity and no NaN. Put the value in quotes.')
    }
    return value
  }
}
