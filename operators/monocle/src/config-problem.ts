/** Finds the first fault in a config.yaml: its syntax, or a workspace that cannot become an index. */
import { type Document, isNode, LineCounter, parseDocument, visit } from 'yaml'

export interface ConfigProblem {
  readonly line: number
  readonly message: string
}

/** Elasticsearch allows 255 bytes, and Monocle puts `monocle.changes.1.` first. */
const LONGEST_NAME = 237

function nameProblem(name: unknown): string | undefined {
  if (name === undefined || name === null || name === '') return 'a workspace needs a name.'
  if (typeof name !== 'string') return "a workspace's name must be text. Put it in quotes."
  if (Buffer.byteLength(name) > LONGEST_NAME) return `a workspace's name may have ${LONGEST_NAME} bytes at most.`
  const refused = `the workspace name ${JSON.stringify(name)} is not a valid index name.`
  if (name !== name.toLowerCase()) return `${refused} Use lower case.`
  if (/[\\/*?"<>|,#:\s]/.test(name)) return `${refused} Leave out spaces and \\ / * ? " < > | , # :`
  return /^([-_+]|\.\.?$)/.test(name) ? `${refused} Start it with a letter or a digit.` : undefined
}

function field(value: unknown, key: string): unknown {
  return typeof value === 'object' && value !== null ? Reflect.get(value, key) : undefined
}

/** Where a path starts in the text, or the nearest part of it that is spelled out and not behind an alias. */
function offsetOf(document: Document, path: readonly (string | number)[]): number {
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

export function configProblem(text: string): ConfigProblem | undefined {
  const lineCounter = new LineCounter()
  const at = (offset: number, message: string): ConfigProblem => ({
    line: Math.max(lineCounter.linePos(offset).line, 1),
    message,
  })
  // Pretty errors would quote the file in status.
  const options = { lineCounter, prettyErrors: false, merge: true, logLevel: 'error' } as const
  const document = parseDocument(text.replace(/^\uFEFF/, '').replace(/\r\n?/g, '\n'), options)
  const [error] = document.errors
  if (error?.code === 'MULTIPLE_DOCS') return at(error.pos[0], 'a second YAML document starts here. Keep one.')
  if (error) return at(error.pos[0], `not valid YAML: ${error.message.slice(0, 200)}.`)
  let workspaces: unknown
  try {
    workspaces = field(document.toJS({ maxAliasCount: 10_000 }), 'workspaces')
  } catch (cause) {
    return at(aliasOffset(document), `not valid YAML: ${cause instanceof Error ? cause.message : 'a bad alias'}.`)
  }
  if (!Array.isArray(workspaces)) return at(offsetOf(document, ['workspaces']), '"workspaces" must be a list.')
  for (const [i, workspace] of workspaces.entries()) {
    const problem = nameProblem(field(workspace, 'name'))
    if (problem) return at(offsetOf(document, ['workspaces', i, 'name']), problem)
  }
  return undefined
}
