/**
 * Writes YAML in which every string is still that string to kubectl, to Helm and to any YAML 1.1 or 1.2
 * reader. Equal input gives equal bytes: keys keep their order, and there are no anchors or folded lines.
 */
import type { ScalarTag } from 'yaml'
import { plainValue } from './scalar.ts'

/** Characters that YAML 1.1 forbids or takes for a line break, and the invisible ones. */
const unprintable = /[^\n -~\u00A1-\u2027\u202F-\uD7FF\uE000-\uFEFE\uFF00-\uFFFD\u{10000}-\u{10FFFF}]/gu

const textTag: ScalarTag = {
  tag: 'tag:yaml.org,2002:str',
  default: true,
  identify: (value) => typeof value === 'string',
  resolve: (text) => text,
  stringify({ value }, { indent, implicitKey }) {
    const text = String(value)
    if (text.search(unprintable) !== -1) return quoted(text)
    if (isPlain(text)) return text
    if (implicitKey || !indent || !/^\S.*\n/.test(text) || /\s\n$|[^\S\n]$/m.test(text)) return quoted(text)
    return `|${text.endsWith('\n') ? '' : '-'}\n${text.trimEnd().replace(/^(?=.)/gm, indent)}`
  },
}

function isPlain(text: string): boolean {
  const startsSafely = /^([\p{L}/_^$(]|\.\p{L}|--?\p{L}|\d+(\.\d+)?([mkMGTPsh]|[KMGTP]i)$)/u.test(text)
  return startsSafely && !/\n|: | #|[:\s]$/.test(text) && plainValue(text) === text && !/^e[-+]?\d+$/i.test(text)
}

function quoted(text: string): string {
  return JSON.stringify(text).replace(unprintable, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`)
}

/** The documents as one YAML stream. Fields that are `undefined` are left out. */
export async function toYaml(documents: readonly object[]): Promise<string> {
  const { stringify } = await import('yaml')
  return documents
    .map((document) =>
      stringify(document, {
        aliasDuplicateObjects: false,
        lineWidth: 0,
        customTags: (tags) => [textTag, ...tags.filter((tag) => typeof tag === 'string' || tag.tag !== textTag.tag)],
      }),
    )
    .join('---\n')
}
