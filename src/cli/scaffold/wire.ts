/** Adds declarations to an author's src/operator.ts, and leaves every other character as it is. */
import { type ArrayExpression, isIdentifier, isStringLiteral, type Node, type ObjectExpression } from '@babel/types'
import { nodesOf, spanOf, splice } from '../syntax.ts'

/** Adds an item to a list or an object, on its own line if the last one is. */
function append(source: string, list: ArrayExpression | ObjectExpression, item: string): string {
  const last = (list.type === 'ArrayExpression' ? list.elements : list.properties).at(-1)
  if (!last) return splice(source, spanOf(list).start + 1, item)
  const { start, end } = spanOf(last)
  const indent = /\r?\n[ \t]*$/.exec(source.slice(0, start))?.[0]
  // A comment after the last item is about that item, so the new one goes below it.
  const restOfLine = /^,[ \t]*(\/\/.*)?(?=\r?\n)/.exec(source.slice(end))?.[0]
  if (indent && restOfLine) return splice(source, end + restOfLine.length, `${indent}${item},`)
  return splice(source, end, `,${indent ?? ' '}${item}`)
}

function isName(node: Node, name: string): boolean {
  return isIdentifier(node, { name }) || isStringLiteral(node, { value: name })
}

/** Adds `names` to an option of `defineOperator`. `undefined` if the source is not in a form that allows it. */
export function addToOption(source: string, option: string, names: readonly string[]): string | undefined {
  const [options, ...others] = nodesOf(source).flatMap((node) =>
    node.type === 'CallExpression' &&
    isName('property' in node.callee ? node.callee.property : node.callee, 'defineOperator')
      ? node.arguments.slice(0, 1)
      : [],
  )
  if (options?.type !== 'ObjectExpression' || others.length > 0) return undefined
  const list = names.join(', ')
  // A spread may hold the option, which ours would then hide or be hidden by.
  const property = options.properties.findLast((each) => each.type === 'SpreadElement' || isName(each.key, option))
  if (!property) return append(source, options, `${option}: [${list}]`)
  if (property.type !== 'ObjectProperty') return undefined
  if (property.value.type === 'ArrayExpression') return append(source, property.value, list)
  const { start, end } = spanOf(property.value)
  return splice(
    source,
    start,
    `${property.shorthand ? `${option}: ` : ''}[...${source.slice(start, end)}, ${list}]`,
    end,
  )
}

/** Adds an import after the last one, in its style. */
export function addImport(source: string, names: readonly string[], from: string): string {
  const last = nodesOf(source).findLast((node) => node.type === 'ImportDeclaration')
  const newline = source.includes('\r\n') ? '\r\n' : '\n'
  const quote = last ? source.charAt(spanOf(last.source).start) : "'"
  const line = `import { ${names.join(', ')} } from ${quote}${from}${quote}`
  if (!last) return line + newline + source
  const { end } = spanOf(last)
  return splice(source, end + source.slice(end).search(/$/m), newline + line + (source[end - 1] === ';' ? ';' : ''))
}

export function usesName(source: string, name: string): boolean {
  return nodesOf(source).some((node) => isIdentifier(node, { name }))
}
