/** Reads API Extractor's doc model of one entry point as plain data, with its comments as Markdown. */
import { ApiPackage } from '@microsoft/api-extractor-model'

// The extractor renames a declaration whose name is taken, as `External` becomes `External_2`.
const withoutSuffix = (text) => text.replace(/\b([A-Z][A-Za-z]+)_\d\b/g, '$1')
// It also calls every destructured parameter `input`.
const codeOf = (excerpt) => withoutSuffix(excerpt?.text ?? '').replace(/\binput(?=\?: (\w+Options|\{))/g, 'options')
const FUNCTION_TYPE = /^(<.*>)?\(.*\) =>/s

/** A `{@link}` is left in the text, since only the pages know where each declaration is. */
function markdownOf(node) {
  switch (node.kind) {
    case 'PlainText':
    case 'ErrorText':
      return node.text.replaceAll('<', '&lt;')
    case 'EscapedText':
      return node.decodedText
    case 'HtmlStartTag':
    case 'HtmlEndTag':
      return node.emitAsHtml().replaceAll('<', '&lt;')
    case 'CodeSpan':
      return `\`${node.code}\``
    case 'SoftBreak':
      return ' '
    case 'FencedCode':
      return `\`\`\`${node.language} fragment\n${node.code}\`\`\`\n\n`
    case 'LinkTag':
      if (node.urlDestination) return `[${node.linkText ?? node.urlDestination}](${node.urlDestination})`
      return `{@link ${node.codeDestination.emitAsTsdoc()}}`
    default:
      return node.getChildNodes().map(markdownOf).join('') + (node.kind === 'Paragraph' ? '\n\n' : '')
  }
}

function commentOf({ tsdocComment: comment }) {
  const text = (section) =>
    markdownOf(section)
      .replace(/ +\n\n/g, '\n\n')
      .trim()
  return {
    summary: comment ? text(comment.summarySection) : '',
    parameters: (comment?.params.blocks ?? []).map((block) => `\`${block.parameterName}\`: ${text(block.content)}`),
    examples: (comment?.customBlocks ?? [])
      .filter((block) => block.blockTag.tagName === '@example')
      .flatMap((block) => block.content.nodes.filter((node) => node.kind === 'FencedCode' && node.language === 'ts'))
      .map(({ code }) => code.trim()),
  }
}

/** Overloads are separate items of the model, and become one declaration here. */
function declarationsOf(items) {
  const overloads = new Map()
  for (const item of items) overloads.set(item.displayName, [...(overloads.get(item.displayName) ?? []), item])
  return [...overloads.values()].map(declarationOf)
}

function declarationOf(overloads) {
  const [item] = overloads
  const comments = overloads.map(commentOf)
  const type = codeOf(item.propertyTypeExcerpt ?? item.variableTypeExcerpt ?? item.typeExcerpt)
  const tokens = overloads.flatMap(({ excerptTokens }) => excerptTokens)
  return {
    name: withoutSuffix(item.displayName),
    kind: item.kind,
    file: item.fileUrlPath?.replace(/^dist\/|\.d\.ts$/g, ''),
    isExported: item.isExported,
    isCallable: /^(Function|Class|Method)/.test(item.kind) || (item.kind !== 'TypeAlias' && FUNCTION_TYPE.test(type)),
    type,
    signatures: overloads.map(({ excerpt }) => codeOf(excerpt).replace(/^(export )?(declare )?/, '')),
    mentions: tokens.filter(({ kind }) => kind === 'Reference').map(({ text }) => withoutSuffix(text)),
    summary: comments
      .map(({ summary }) => summary)
      .filter((summary) => summary && !summary.startsWith('Constructs a new instance'))
      .join('\n\n'),
    parameters: comments.flatMap(({ parameters }) => parameters),
    examples: comments.flatMap(({ examples }) => examples),
    // A member whose name starts with `~` only carries a type.
    members: declarationsOf(item.members.filter(({ displayName }) => !/^['"]?~/.test(displayName))),
  }
}

/** The declarations include those that are not exported, but that a public signature names. */
export function readModel(path) {
  const model = ApiPackage.loadFromJsonFile(path)
  return { ...commentOf(model), declarations: declarationsOf(model.entryPoints[0].members) }
}
