/** Reads a config.yaml as Monocle would, and finds the first fault that keeps Monocle from using it. */
import { type Document, isNode, LineCounter, parseDocument, visit } from 'yaml'
import { type Config, configSchema } from './config-schema.ts'

export interface ConfigProblem {
  readonly line: number
  readonly message: string
}

/** Where a path starts in the text, or the nearest part of it that is spelled out and not behind an alias. */
function offsetOf(document: Document, path: readonly PropertyKey[]): number {
  const node = document.getIn(path, true)
  if (isNode(node) && node.range) return node.range[0]
  return path.length > 0 ? offsetOf(document, path.slice(0, -1)) : 0
}

function aliasOffset(document: Document): number {
  let offset: number | undefined
  visit(document, {
    Alias(_, alias) {
      if (!alias.resolve(document)) offset ??= alias.range?.[0]
    },
  })
  return offset ?? 0
}

const EXPECTED: Readonly<Record<string, string>> = {
  array: 'a list',
  boolean: 'true or false',
  number: 'a whole number',
  int: 'a whole number',
  object: 'a mapping',
  string: 'text. Put it in quotes',
}

function typeProblem(path: readonly PropertyKey[], expected: string, isMissing: boolean): string {
  const key = path.findLast((part) => typeof part === 'string')
  const what = typeof path.at(-1) === 'number' ? `each item of "${key}"` : `"${key}"`
  if (!key) return 'the file must be a mapping with a list of "workspaces".'
  if (isMissing) return `${what} is missing.${expected === 'array' ? ' It must be a list, which may be [].' : ''}`
  return `${what} must be ${EXPECTED[expected] ?? expected}.`
}

export function parseConfig(text: string): { config?: Config; problem?: ConfigProblem } {
  const lineCounter = new LineCounter()
  const at = (offset: number, message: string): { problem: ConfigProblem } => ({
    problem: { line: Math.max(lineCounter.linePos(offset).line, 1), message },
  })
  // Pretty errors would quote the file in status.
  const options = { lineCounter, prettyErrors: false, merge: true, logLevel: 'error' } as const
  const document = parseDocument(text.replace(/^\uFEFF/, '').replace(/\r\n?/g, '\n'), options)
  const [error] = document.errors
  if (error?.code === 'MULTIPLE_DOCS') return at(error.pos[0], 'a second YAML document starts here. Keep one.')
  if (error) return at(error.pos[0], `not valid YAML: ${error.message.slice(0, 200)}.`)
  let value: unknown
  try {
    value = document.toJS({ maxAliasCount: 10_000 })
  } catch (cause) {
    return at(aliasOffset(document), `not valid YAML: ${cause instanceof Error ? cause.message : 'a bad alias'}.`)
  }
  const parsed = configSchema.safeParse(value, { reportInput: true })
  const issue = parsed.error?.issues[0]
  if (!issue) return { config: parsed.data }
  const { path, input } = issue
  const isMissing = input === undefined || input === null
  return at(
    offsetOf(document, path),
    issue.code === 'invalid_type' ? typeProblem(path, issue.expected, isMissing) : issue.message,
  )
}
