/** Adds declarations to an author's src/operator.ts, and leaves every other character as it is. */

/** Comments and literals. A slash starts a regular expression only where no value comes before it. */
const NOT_CODE =
  /\/\/.*|\/\*[^]*?\*\/|'(?:\\[^]|[^'\\\n])*'|"(?:\\[^]|[^"\\\n])*"|`(?:\\[^]|[^`\\])*`|(?<=[(,:=[!&|?]\s*)\/(?:\\.|\[(?:\\.|[^\]\\\n])*\]|[^/\\\n])+\//g

/** The source at the same length, with comments blank and literals filled, so that every bracket left is code. */
function codeOf(source: string): string {
  return source.replace(NOT_CODE, (text) => {
    if (/^\/[/*]/.test(text)) return text.replace(/[^\n]/g, ' ')
    return /^['"]\w+['"]$/.test(text) ? text : `"${'_'.repeat(text.length - 2)}"`
  })
}

interface Span {
  readonly start: number
  readonly end: number
}

/** The comma-separated items between the bracket at `open` and its partner, without the space around them. */
function itemsAt(code: string, open: number): { items: Span[]; close: number } | undefined {
  const items: Span[] = []
  let depth = 0
  for (let at = open, from = open + 1; at < code.length; at++) {
    const char = code.charAt(at)
    if ('([{'.includes(char)) depth++
    else if (')]}'.includes(char)) depth--
    if (depth > 1 || (depth === 1 && char !== ',')) continue
    const text = code.slice(from, at)
    if (text.trim()) items.push({ start: at - text.trimStart().length, end: from + text.trimEnd().length })
    if (depth === 0) return { items, close: at }
    from = at + 1
  }
  return undefined
}

function splice(source: string, at: number, text: string, end: number = at): string {
  return source.slice(0, at) + text + source.slice(end)
}

/** Adds an item to a list or an object, on its own line if the last one is. */
function append(source: string, code: string, open: number, item: string): string {
  const last = itemsAt(code, open)?.items.at(-1)
  if (!last) return splice(source, open + 1, item)
  const indent = /\r?\n[ \t]*$/.exec(source.slice(0, last.start))?.[0]
  const rest = /^,[ \t]*(?=\r?\n)/.exec(code.slice(last.end))
  if (!indent || !rest) return splice(source, last.end, `,${indent ?? ' '}${item}`)
  // After the comment on the last item's line, which is about that item.
  const lineEnd = last.end + source.slice(last.end).search(/\r?\n/)
  return splice(source, lineEnd, `${indent}${item},`)
}

/** Adds `names` to an option of `defineOperator`. `undefined` if the source is not in a form that allows it. */
export function addToOption(source: string, option: string, names: readonly string[]): string | undefined {
  const code = codeOf(source)
  const [call, ...others] = code.matchAll(/\bdefineOperator\s*\(\s*\{/g)
  if (!call || others.length > 0) return undefined
  const open = call.index + call[0].length - 1
  const properties = itemsAt(code, open)?.items
  if (!properties) return undefined
  const list = names.join(', ')
  const key = new RegExp(String.raw`^['"]?${option}['"]?(?:\s*:\s*|$)`)
  const index = properties.findIndex(({ start, end }) => key.test(code.slice(start, end)))
  // A spread may hold the option, which ours would then hide or be hidden by.
  if (properties.slice(index + 1).some(({ start }) => code.startsWith('...', start))) return undefined
  const property = properties[index]
  if (!property) return append(source, code, open, `${option}: [${list}]`)
  const { start, end } = property
  const value = start + (key.exec(code.slice(start, end))?.[0].length ?? 0)
  if (value === end) return splice(source, end, `: [...${option}, ${list}]`)
  if (code[value] === '[' && itemsAt(code, value)?.close === end - 1) return append(source, code, value, list)
  return splice(source, value, `[...${source.slice(value, end)}, ${list}]`, end)
}

/** Adds an import after the last one, in its style. */
export function addImport(source: string, names: readonly string[], from: string): string {
  const last = [...codeOf(source).matchAll(/^\uFEFF?import\b[^'"(]*(['"])\w*['"](?:\s*with\s*\{[^}]*\})?(;?).*/gm)].at(
    -1,
  )
  const newline = source.includes('\r\n') ? '\r\n' : '\n'
  const isDouble = last !== undefined && source.slice(last.index, last.index + last[0].length).includes('"')
  const line = `import { ${names.join(', ')} } from ${isDouble ? `"${from}"` : `'${from}'`}${last?.[2] ?? ''}`
  if (!last) return line + newline + source
  const end = last.index + last[0].length
  return splice(source, source[end - 1] === '\r' ? end - 1 : end, newline + line)
}

export function usesName(source: string, name: string): boolean {
  return codeOf(source)
    .split(/[^\w$'"]+/)
    .includes(name)
}
