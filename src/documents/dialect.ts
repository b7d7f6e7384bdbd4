/**
 * Sets up the `yaml` package to read what kubectl and Helm read. Their dialect is YAML 1.1, with the differences
 * below. `kubectl.test.ts` compares each with kubectl itself.
 */
import { Composer, CST, isCollection, Lexer, Parser, Scalar } from 'yaml'
import type { Document, LineCounter, ScalarTag, Tags } from 'yaml'
import { isJsonObject } from '../resource/json.ts'

/** Throws an error about the line on which a node starts. */
export type Refuse = (node: unknown, cause: string) => never

const TAG = 'tag:yaml.org,2002:'

/** Numbers follow Go: `1e3`, `0o17` and `0X1F` are numbers, and `1:30` and whatever overflows are text. */
function goNumber(text: string): number | string {
  if (text.startsWith('.') && /(?<!\d)_|_(?!\d)/.test(text)) return text
  const [, sign, digits = ''] = /^([-+]?)(.*)/.exec(text.replaceAll('_', '')) ?? []
  const isPrefixed = /^0(x[\da-f]+|o?[0-7]+|b[01]+)$/i.test(digits)
  const isDecimal = /^(\.\d+|\d+(\.\d*)?)(e[-+]?\d+)?$/i.test(digits)
  const size = Number(isPrefixed ? digits.replace(/^0(?=\d)/, '0o') : isDecimal ? digits : NaN)
  if (!(size < (isPrefixed ? 2 ** (sign ? 63 : 64) : Infinity))) return text
  return sign === '-' ? 0 - size : size
}

/** A merge overrides the keys above it, and the first of several merged maps wins. */
const mergeTag = (refuse: Refuse): ScalarTag => ({
  tag: `${TAG}override`,
  default: 'key',
  test: /^<<$/,
  resolve(text) {
    const key = new Scalar(text)
    key.addToJSMap = (context, map, value) => {
      for (const merged of [isCollection(value) && value.toJSON(null, context)].flat().toReversed()) {
        if (!isJsonObject(merged)) refuse(key, '"<<" can merge only maps.')
        Object.defineProperties(map, Object.getOwnPropertyDescriptors(merged))
      }
    }
    return key
  },
})

/** There are no dates or sets, and `!!binary` gives text. */
function kubectlTags(yaml11: Tags, refuse: Refuse): Tags {
  return [
    ...yaml11.filter((tag) => typeof tag !== 'string' && /:(map|seq|str|null|bool)$/.test(tag.tag)),
    'floatNaN',
    ...['int', 'float'].map((name) => ({ tag: TAG + name, default: true, test: /^[-+.\d]/, resolve: goNumber })),
    { tag: `${TAG}binary`, resolve: (text: string) => Buffer.from(text, 'base64').toString() },
    mergeTag(refuse),
  ]
}

type Step = Generator<string, unknown>

interface LexerInternals extends Pick<Lexer, 'lex'> {
  indentNext: number
  parseQuotedScalar(): Step
  parseFlowCollection(): Step
}

/**
 * Between quotes or brackets, a line may have any indentation. The library has no option for that, so this overrides
 * two private methods, and package.json pins the library's version.
 */
export class KubectlLexer extends (Lexer as unknown as new () => LexerInternals) {
  override parseQuotedScalar(): Step {
    return this.#atAnyIndent(super.parseQuotedScalar())
  }

  override parseFlowCollection(): Step {
    return this.#atAnyIndent(super.parseFlowCollection())
  }

  *#atAnyIndent(step: Step): Step {
    const required = this.indentNext
    this.indentNext = 0
    const next = yield* step
    this.indentNext = required
    return next
  }
}

function* syntaxTrees(text: string, lines: LineCounter): Generator<CST.Token> {
  const parser = new Parser(lines.addNewLine)
  let previous = ''
  lines.addNewLine(0)
  for (const token of new KubectlLexer().lex(text)) {
    // JSON objects may follow each other with no `---` between them, as `jq` prints them.
    if (previous === '}' && token === '{') yield* [...parser.end(), ...parser.next(CST.DOCUMENT)]
    // Unicode's line separators are line breaks to kubectl, so it prints indentation after them.
    yield* parser.next(token.startsWith('"') ? token : token.replace(/(?<=[\u2028\u2029]) +/g, ''))
    if (token.trim()) previous = token
  }
  yield* parser.end()
}

/** Parses one document at a time. The last of two equal keys wins. */
export function kubectlDocuments(text: string, lines: LineCounter, refuse: Refuse): Iterable<Document.Parsed> {
  const options = { schema: 'yaml-1.1', merge: false, resolveKnownTags: false, uniqueKeys: false } as const
  return new Composer({ ...options, customTags: (tags) => kubectlTags(tags, refuse) }).compose(syntaxTrees(text, lines))
}
