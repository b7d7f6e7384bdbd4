/** Spelling other people's text in TypeScript, so that it is never anything but text. */

/** Line separators and the controls that reorder text on screen. */
const hidden = /[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}\p{Cs}]/gu

export function literal(value: unknown): string {
  const json = JSON.stringify(value).replace(hidden, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`)
  return typeof value === 'string' && !/['\\]/.test(json) ? `'${json.slice(1, -1)}'` : json
}

export function propertyName(name: string): string {
  return /^[A-Za-z_$][\w$]*$/.test(name) ? name : literal(name)
}

export function pascalCase(name: string): string {
  return (name.match(/[A-Za-z0-9]+/g) ?? []).map((word) => word.charAt(0).toUpperCase() + word.slice(1)).join('')
}

export function kebabCase(name: string): string {
  return name.replace(/(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})/g, '-').toLowerCase()
}

/** The lines of a doc comment. `text` can neither end it nor add a tag or a directive; `tags` are Setpoint's own. */
export function docComment(text: string = '', tags: Readonly<Record<string, string | undefined>> = {}): string[] {
  const tagged = Object.entries(tags).flatMap(([tag, note]) =>
    note === undefined ? [] : [`@${tag} ${inert(note)}`.trimEnd()],
  )
  const lines = [
    ...(text.trim()
      ? text
          .trim()
          .split(/\r\n?|\n/)
          .map(inert)
      : []),
    ...tagged,
  ]
  if (lines.length <= 1) return lines.map((line) => `/** ${line} */`)
  return ['/**', ...lines.map((line) => ` * ${line}`.trimEnd()), ' */']
}

function inert(line: string): string {
  return line
    .replace(hidden, ' ')
    .replaceAll('*/', '*\\/')
    .replace(/(?<!\w)@|#(?=__[A-Z]|\s*source(Mapping)?URL)/g, '\\$&')
    .trimEnd()
}
