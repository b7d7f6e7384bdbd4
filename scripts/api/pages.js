/** Lays the declarations out as the pages of docs/api/: an index, and one page for each entry point. */
import { readFileSync } from 'node:fs'
import { anchorOf, code, exampleBlocks, headingOf, paragraphs, prose, section, table } from './markdown.js'
import { TOPICS } from './topics.js'

const NOTICE = '<!-- Generated from the doc comments in src/ by `npm run api`. Do not edit. -->'
const SHORT_TYPE = 70

const specifierOf = ({ name }) => (name === 'setpoint' ? name : `setpoint/${name}`)
const hasMethods = ({ members }) => members.some(({ examples }) => examples.length > 0)
const topicsOf = ({ name }) => TOPICS[name] ?? []
const matchingTopic = (entry, { file }) => topicsOf(entry).find(([, pattern]) => pattern?.test(file))

/** Other declarations are a row of a table: the kinds, most schemas, and the types that only the compiler needs. */
function hasSection(entry, { kind, examples }) {
  return examples.length > 0 || (kind !== 'Variable' && kind !== 'TypeAlias' && topicsOf(entry).length > 0)
}

/** What authors call comes first, with `define…` ahead of the rest. */
function rankOf(declaration) {
  const { name, isCallable } = declaration
  return [name.startsWith('define'), isCallable, hasMethods(declaration), true].indexOf(true)
}

function linksFrom(entry, entries) {
  return (reference) => {
    const [name, member] = reference.split('.')
    const owner = [entry, ...entries].find((each) => each.shown.some((declaration) => declaration.name === name))
    const declaration = owner?.shown.find((each) => each.name === name)
    if (!declaration || !hasSection(owner, declaration)) return undefined
    const isMethod = declaration.members.some((each) => each.name === member && each.examples.length > 0)
    return `${owner === entry ? '' : `${owner.name}.md`}#${anchorOf(isMethod ? reference : headingOf(declaration))}`
  }
}

/** The sections of a page, each with its declarations. */
function topicsIn(entry) {
  const rest = topicsOf(entry).find(([, pattern]) => !pattern) ?? ['Other exports']
  const declarations = entry.shown.filter((each) => hasSection(entry, each)).sort((a, b) => rankOf(a) - rankOf(b))
  return [...new Set([...topicsOf(entry), rest])]
    .map((topic) => ({
      title: topic[0],
      declarations: declarations.filter((each) => (matchingTopic(entry, each) ?? rest) === topic),
    }))
    .filter(({ declarations }) => declarations.length > 0)
}

function contents(entry, page) {
  const item = (each) => `[\`${each.name}\`](${page}#${anchorOf(headingOf(each))})`
  const rows = topicsIn(entry).map(({ title, declarations }) => [
    `[${title}](${page}#${anchorOf(title)})`,
    declarations
      .filter((each) => each.isCallable || hasMethods(each))
      .map(item)
      .join(', '),
  ])
  return topicsOf(entry).length > 0 && table(['Topic', 'Main exports'], rows)
}

function nameOrDefinition({ name, type, signatures: [signature] }) {
  return signature.startsWith(`type ${name} = `) && type.length < SHORT_TYPE ? `${name} = ${type}` : name
}

function tables(entry, link) {
  const rows = entry.shown.filter((each) => !hasSection(entry, each))
  const kindOf = ({ name }) => (entry.values[name]?.plural ? entry.values[name] : undefined)
  const titled = (title, ...parts) => parts.at(-1) && paragraphs(`## ${title}`, parts)
  const described = (declarations) =>
    table(
      ['Name', 'Description'],
      declarations.map((each) => [code(nameOrDefinition(each)), prose(each.summary, link)]),
    )
  const kinds = rows.filter(kindOf).map((each) => {
    const { apiVersion, plural, scope, hasStatus } = kindOf(each)
    // A kind's comment opens with its API version and name, which have columns of their own.
    const note = prose(each.summary.replace(/^`[^`]+` \w+[.,] ?/, ''), link)
    return [code(each.name), code(apiVersion), code(plural), scope, hasStatus ? 'Yes' : 'No', note]
  })
  return {
    before: [
      titled('Kinds', table(['Export', 'API version', 'Resource', 'Scope', 'Status subresource', 'Notes'], kinds)),
      titled('Constants', described(rows.filter((each) => each.kind === 'Variable' && !kindOf(each)))),
    ],
    after: titled('Types', described(rows.filter(({ kind }) => kind !== 'Variable'))),
  }
}

async function entryPage(entry, entries) {
  const link = linksFrom(entry, entries)
  const { before, after } = tables(entry, link)
  const topics = topicsIn(entry).map(async ({ title, declarations }) =>
    paragraphs(`## ${title}`, await Promise.all(declarations.map((each) => section(each, link)))),
  )
  return paragraphs(
    NOTICE,
    `# ${specifierOf(entry)}`,
    prose(entry.summary, link),
    exampleBlocks(entry.examples),
    'This page is part of the [API reference](README.md), which also lists [the names that examples use](README.md#names-in-the-examples).',
    contents(entry, ''),
    before,
    await Promise.all(topics),
    after,
  )
}

function indexPage(entries) {
  const title = (entry) => `[\`${specifierOf(entry)}\`](${entry.name}.md)`
  return paragraphs(
    NOTICE,
    '# API reference',
    'Every export of the package, by entry point. Your editor shows the same text when you point at a name.',
    table(
      ['Entry point', 'Purpose'],
      entries.map((entry) => [title(entry), prose(entry.summary, () => undefined)]),
    ),
    entries
      .filter((entry) => topicsOf(entry).length > 0)
      .map((entry) => paragraphs(`## ${specifierOf(entry)}`, contents(entry, `${entry.name}.md`))),
    readFileSync(new URL('introduction.md', import.meta.url), 'utf8').trim(),
  )
}

/** Gives each page's text by its file name. An entry has its `name`, its model, and the `values` that it exports. */
export async function referencePages(models) {
  const entries = models.map((entry) => ({
    ...entry,
    shown: entry.declarations.filter((each) => each.isExported),
  }))
  const pages = new Map([['README.md', `${indexPage(entries)}\n`]])
  for (const entry of entries) pages.set(`${entry.name}.md`, `${await entryPage(entry, entries)}\n`)
  return pages
}
