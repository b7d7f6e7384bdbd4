/**
 * Turns objects into Helm templates. Authors' text stays text: the objects hold unguessable placeholders,
 * every `{{` in their YAML is escaped, and only then do the placeholders become actions.
 */
import { randomBytes } from 'node:crypto'
import { toYaml } from '../documents/write.ts'

export class Template {
  readonly #prefix = `slot${randomBytes(8).toString('hex')}x`
  readonly #values = new Map<string, string>()
  readonly #lines = new Map<string, readonly string[]>()

  #placeholder(): string {
    return `${this.#prefix}${this.#values.size + this.#lines.size}x`
  }

  /** A placeholder for the value of an expression: as JSON where it is a whole field, and as text inside other text. */
  value(expression: string): string {
    const placeholder = this.#placeholder()
    this.#values.set(placeholder, expression)
    return placeholder
  }

  /** A placeholder for a list item, which these lines replace. */
  items(...lines: readonly string[]): string {
    const placeholder = this.#placeholder()
    this.#lines.set(placeholder, lines)
    return placeholder
  }

  /** A placeholder for a map, whose entries these lines give. */
  entries(...lines: readonly string[]): Record<string, string> {
    return { [this.items(...lines)]: 'entries' }
  }

  /** Each object starts its own document, so that the text can be repeated or left out. */
  async render(objects: readonly object[]): Promise<string> {
    if (objects.length === 0) return ''
    // Helm deletes `<no value>` from its output. A control character gets such text quoted, where an escape can hide it.
    const mark = `\\u0001${this.#prefix}`
    const marked = JSON.parse(JSON.stringify(objects).replaceAll('<no value>', mark)) as object[]
    let text = `---\n${await toYaml(marked)}`.replaceAll(mark, '\\u003cno value>').replaceAll('{{', '{{ "{{" }}')
    for (const [placeholder, lines] of this.#lines)
      text = text.replace(new RegExp(`^( *)(?:- ${placeholder}|${placeholder}: entries)$`, 'gm'), (_, indent: string) =>
        lines.map((line) => indent + line).join('\n'),
      )
    for (const [placeholder, expression] of this.#values)
      text = text
        .replace(new RegExp(`(?<=: |- )${placeholder}$`, 'gm'), () => `{{ ${expression} | toJson }}`)
        .replaceAll(placeholder, () => `{{ ${expression} }}`)
    return text
  }
}

/** Template text that is rendered only if `condition` holds. */
export function when(condition: string, text: string, otherwise: string = ''): string {
  if (text === otherwise) return text
  return `{{- if ${condition} }}\n${text}${otherwise && `{{- else }}\n${otherwise}`}{{- end }}\n`
}
