/** Finds things in an author's TypeScript by its syntax tree, so that no comment or string is taken for code. */
import { parse } from '@babel/parser'
import { type Node, traverseFast } from '@babel/types'

/** Every node, parents before their children. */
export function nodesOf(source: string): Node[] {
  const nodes: Node[] = []
  const tree = parse(source, {
    sourceType: 'module',
    errorRecovery: true,
    createParenthesizedExpressions: true,
    plugins: [
      'typescript',
      'decorators',
      'decoratorAutoAccessors',
      'deferredImportEvaluation',
      'deprecatedImportAssert',
    ],
  })
  traverseFast(tree, (node) => void nodes.push(node))
  return nodes
}

export function spanOf({ start, end }: Node): { start: number; end: number } {
  return { start: start ?? 0, end: end ?? 0 }
}

export function splice(source: string, start: number, text: string, end: number = start): string {
  return source.slice(0, start) + text + source.slice(end)
}
