/**
 * Reads YAML, and so JSON, within bounds on memory, and says what is wrong with a file that cannot be read.
 * The library's messages can quote the file, so only their codes are used.
 */
import { LineCounter, isCollection, isMap, isNode, isScalar, visit } from 'yaml'
import type { Document, ErrorCode, Node, ParsedNode, YAMLError } from 'yaml'
import { ConfigError } from '../resource/errors.ts'
import { KubectlLexer, kubectlDocuments, type Refuse } from './dialect.ts'
import { errorAt, lineAt } from './text.ts'

/** One document of a file. */
export interface ParsedDocument {
  readonly value: unknown
  /** The line, counted from 1, on which the value at a path starts. */
  readonly lineOf: (path: readonly (string | number)[]) => number
}

export const limits = {
  /** Tokens in one file. Each costs the parser hundreds of bytes, and a megabyte of CRDs has about 70,000. */
  tokens: 4_000_000,
  /** Levels of nesting in one document. */
  depth: 200,
  /** Values that aliases may add to one file, which stops a small file from expanding without end. */
  aliasedValues: 1_000_000,
} as const

const tooDeep = `the document is nested more than ${limits.depth} levels deep, which is the limit.`
const tooManyAliases = `aliases expand to more than ${limits.aliasedValues} values, which is the limit.`
const template = 'this is an unrendered template. Render it first, for example with `helm template`.'
const jsonComment = 'JSON has no comments. Remove this one.'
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
const pasteMistakes: [RegExp, string][] = [
  [/^<{7} /m, 'this is an unresolved merge conflict.'],
  [/^```/m, 'this is a Markdown code fence. Remove it.'],
  [/^ *(?:[\w-]+:|-)?\u00A0/m, 'this line has a no-break space, as from a web page. Use a plain one.'],
]

/** The documents that are not empty. */
export function* parseYaml(source: string, file: string): Generator<ParsedDocument> {
  // Line ends become `\n`, as YAML 1.1 asks. Files that were joined with `cat` each bring a byte order mark.
  const text = source.replace(/\r\n?/g, '\n').replace(/^\uFEFF+/gm, '')
  const control = text.search(/[^\t\n -\uFFFF]/)
  if (control !== -1)
    throw errorAt(file, lineAt(text, control), 'found a control character. Is this YAML or JSON, saved as UTF-8?')
  if (text.length > limits.tokens / 2) checkTokens(text, file)
  const lines = new LineCounter()
  const lineOf = (node: unknown): number => lines.linePos((isNode(node) && node.range?.[0]) || 0).line
  const refuse: Refuse = (node, cause) => {
    throw errorAt(file, lineOf(node), cause)
  }
  let aliasBudget: number = limits.aliasedValues
  for (const document of kubectlDocuments(text, lines, refuse)) {
    const { errors, contents } = document
    if (errors[0]) throw syntaxError(errors[0], contents, text, file)
    aliasBudget = checkAndExpand(document, aliasBudget, refuse)
    const value: unknown = document.toJS()
    if (value !== null) yield { value, lineOf: (path) => lineOf(document.getIn(path, true) ?? contents) }
  }
}

/**
 * Refuses what JSON cannot hold, and puts each anchor's value in place of its aliases, so that every use gets a copy.
 * The library's `maxAliasCount` would count uses and not their size. Returns what is left of `budget`.
 */
function checkAndExpand(document: Document, budget: number, refuse: Refuse): number {
  const anchors = new Map<string, Node>()
  let alias: Node | undefined
  visit(document, {
    Pair(_, { key }) {
      if (isMap(key) && key.flow) refuse(key, template)
    },
    Alias(_, node, path) {
      alias = node
      const target = anchors.get(node.source)
      if (!target) refuse(node, 'an alias names no anchor before it. Quote a value that starts with "*".')
      return path.includes(target) ? refuse(node, 'an alias refers to the value that contains it.') : target
    },
    Value(role, node, path) {
      const isCopy = (node.range?.[0] ?? 0) < (alias?.range?.[0] ?? 0)
      const value = isScalar(node) ? node.value : undefined
      if (node.anchor && !isCopy) anchors.set(node.anchor, node)
      if (isCopy) budget -= 1 + (typeof value === 'string' ? Math.floor(value.length / 100) : 0)
      if (budget < 0) refuse(alias, tooManyAliases)
      if (!isScalar(node) && path.filter(isCollection).length >= limits.depth) refuse(node, tooDeep)
      if (role === 'key' && (value ?? null) === null) refuse(node, 'a key must be a string. Put it in quotes.')
      if (node === document.contents && typeof value === 'string' && /^\/[/*]/.test(value)) refuse(node, jsonComment)
      if (typeof value === 'number' && !Number.isFinite(value))
        refuse(node, 'Kubernetes has no infinity and no NaN. Put the value in quotes.')
    },
  })
  return budget
}

function checkTokens(text: string, file: string): void {
  const tokens = new KubectlLexer().lex(text)
  for (let count = 1; !tokens.next().done; count++) {
    if (count > limits.tokens) {
      throw new ConfigError(`${file} has more than ${limits.tokens} YAML tokens, which is the limit. Split it.`)
    }
  }
}

function syntaxError(error: YAMLError, contents: ParsedNode | null, text: string, file: string): Error {
  for (const [pattern, cause] of pasteMistakes) {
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
  if (/^\s*\/[/*]/.test(lines[line - 1] ?? '')) return errorAt(file, line, jsonComment)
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
