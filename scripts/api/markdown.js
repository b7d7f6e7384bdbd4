/** Writes one declaration as Markdown. `link` gives the address of a declaration by its name, if it has one. */
import { format } from 'prettier'

const KEYWORDS = { Interface: 'interface ', TypeAlias: 'type ', Class: 'class ' }
const LONG_SIGNATURE = 8

/** A type's heading has its keyword, since `given` and `Given` would otherwise share an anchor. */
export const headingOf = ({ kind, name }) => `${KEYWORDS[kind] ?? ''}${name}`

export const anchorOf = (heading) =>
  heading
    .toLowerCase()
    .replace(/[^\w -]/g, '')
    .replaceAll(' ', '-')

export const paragraphs = (...parts) => parts.flat().filter(Boolean).join('\n\n')

export function code(text) {
  const line = text.replace(/\/\*\*.*?\*\//gs, '').replace(/\s+/g, ' ')
  return line.includes('`') ? `\`\` ${line} \`\`` : `\`${line}\``
}

export function table(header, rows) {
  if (rows.length === 0) return ''
  const line = (cells) => `| ${cells.map((cell) => cell.replaceAll('|', '\\|').replace(/\n+/g, ' ')).join(' | ')} |`
  return [header, header.map(() => '---'), ...rows].map(line).join('\n')
}

const linked = (name, link) => (link(name) ? `[\`${name}\`](${link(name)})` : `\`${name}\``)

export const prose = (text, link) => text.replace(/\{@link ([^}]+)\}/g, (_, name) => linked(name, link))

export const exampleBlocks = (examples) => examples.map((example) => `\`\`\`ts\n${example}\n\`\`\``)

async function formatted(source, printWidth = 110) {
  const options = { parser: 'typescript', semi: false, singleQuote: true, objectWrap: 'collapse', printWidth }
  return (await format(source.replace(/\/\*\*.*?\*\//gs, ''), options)).trim()
}

/** A member is not a program by itself, so it is formatted inside an interface. */
async function formattedMembers(signatures, printWidth) {
  const lines = (await formatted(`interface I {\n${signatures.join('\n')}\n}`, printWidth)).split('\n').slice(1, -1)
  return lines.map((line) => line.slice(2)).join('\n')
}

function signatureBlock(source) {
  const block = `\`\`\`ts fragment\n${source}\n\`\`\``
  if (source.split('\n').length <= LONG_SIGNATURE) return block
  return `<details><summary>Signature</summary>\n\n${block}\n\n</details>`
}

function description({ summary, parameters, examples }, link) {
  return paragraphs(
    prose(summary, link),
    parameters.map((parameter) => `- ${prose(parameter, link)}`).join('\n'),
    examples.length > 0 && ['Example:', ...exampleBlocks(examples)].join('\n\n'),
  )
}

function seeAlso(declarations, own, link) {
  const names = new Set(declarations.flatMap(({ mentions }) => mentions).filter((name) => name !== own && link(name)))
  return names.size > 0 && `Types: ${[...names].map((name) => linked(name, link)).join(', ')}.`
}

async function memberRow({ signatures, summary, parameters }, link) {
  const forms = (await formattedMembers(signatures, Infinity)).replace(/^readonly /gm, '').split(/\n(?=\w)/)
  return [forms.map(code).join('<br>'), prose([summary, ...parameters].join(' ').trim(), link)]
}

async function methodSection(owner, method, link) {
  return paragraphs(
    `#### ${owner.name}.${method.name}`,
    signatureBlock(await formattedMembers(method.signatures)),
    description(method, link),
    seeAlso([method], owner.name, link),
  )
}

async function signatureOf({ kind, signatures, members }) {
  if (kind === 'Variable') return formatted(`const ${signatures[0]}`)
  if (kind !== 'Interface' && kind !== 'Class') return formatted(signatures.join('\n'))
  const head = await formatted(`${signatures[0]} {}`)
  // A head without type parameters or a base says no more than the heading does.
  return members.length === 0 || /<| extends /.test(head) ? head.replace(/\s*\{\}$/, '') : undefined
}

export async function section(declaration, link) {
  const { name, members, isExported } = declaration
  const plain = members.filter(({ examples }) => examples.length === 0)
  const methods = members.filter(({ examples }) => examples.length > 0)
  const signature = await signatureOf(declaration)
  const methodLink = (method) => `[\`${method.name}\`](#${anchorOf(name + method.name)})`
  return paragraphs(
    `### ${headingOf(declaration)}`,
    signature && signatureBlock(signature),
    description(declaration, link),
    !isExported && 'This type is not exported.',
    table(['Member', 'Description'], await Promise.all(plain.map((member) => memberRow(member, link)))),
    seeAlso([declaration, ...plain], name, link),
    methods.length > 1 && `Methods: ${methods.map(methodLink).join(', ')}.`,
    await Promise.all(methods.map((method) => methodSection(declaration, method, link))),
  )
}
