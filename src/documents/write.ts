/**
 * Writes YAML in which every string is still that string to kubectl, to Helm and to any YAML 1.1 or 1.2
 * reader. Equal input gives equal bytes: keys keep their order, and there are no anchors or folded lines.
 */

/** Characters that YAML 1.1 forbids or takes for a line break, and the invisible ones. The library leaves some as they are. */
const UNPRINTABLE = /[^\n -~\u00A1-\u2027\u202F-\uD7FF\uE000-\uFEFE\uFF00-\uFFFD\u{10000}-\u{10FFFF}]/gu

/** Text that only kubectl takes for a number, such as `0X1F`, and white space that a block scalar would hide. */
const AMBIGUOUS = /^[-+\d][-+\d_.a-fox]*$|^\s|[^\S\n]\n|\s\n$|[^\S\n]$/i

/** The documents as one YAML stream. Fields that are `undefined` are left out. */
export async function toYaml(documents: readonly object[]): Promise<string> {
  const { Document, visit } = await import('yaml')
  const texts = documents.map((value) => {
    const document = new Document(value, { compat: 'yaml-1.1', aliasDuplicateObjects: false })
    visit(document, {
      Scalar(_, node) {
        if (typeof node.value === 'string' && (AMBIGUOUS.test(node.value) || node.value.search(UNPRINTABLE) !== -1))
          node.type = 'QUOTE_DOUBLE'
      },
    })
    return document.toString({ lineWidth: 0, singleQuote: false, doubleQuotedAsJSON: true })
  })
  return texts.join('---\n').replace(UNPRINTABLE, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`)
}
