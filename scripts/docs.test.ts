import { execFileSync, spawnSync } from 'node:child_process'
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { basename, dirname, join } from 'node:path'
import { expect, onTestFinished, test } from 'vitest'

const root = join(import.meta.dirname, '..')
const tracked = (...patterns) =>
  execFileSync('git', ['ls-files', '-co', '--exclude-standard', ...patterns], { cwd: root, encoding: 'utf8' })
    .trim()
    .split('\n')
const read = (path) => readFileSync(join(root, path), 'utf8')
const pages = tracked('*.md', ':!api')
const isReference = (page) => page.startsWith('docs/api/')

/** A folder inside the checkout, so that `setpoint` resolves as it does for users. */
function scratchFolder() {
  mkdirSync(join(root, 'node_modules', '.cache'), { recursive: true })
  const folder = mkdtempSync(join(root, 'node_modules', '.cache', 'docs-'))
  onTestFinished(() => rmSync(folder, { recursive: true }))
  return folder
}

/** Writes the `ts` blocks of each page in `from` as one module in `folder`. */
function modulesOf(from, pages, folder) {
  return pages.flatMap((page) => {
    const blocks = [...readFileSync(join(from, page), 'utf8').matchAll(/^```ts\n(.*?)^```/gms)].map(([, code]) => code)
    const file = join(folder, `${page.replaceAll('/', '_')}.mts`)
    writeFileSync(file, blocks.join('\n'))
    return blocks.length > 0 ? [file] : []
  })
}

function compile(args) {
  const options =
    '--ignoreConfig --noEmit --strict --skipLibCheck --types node --module nodenext --allowImportingTsExtensions'
  const { stdout, status } = spawnSync('npx', ['tsc', ...options.split(' '), ...args], { cwd: root, encoding: 'utf8' })
  return { stdout, status }
}

function expectToCompile(files) {
  expect(compile(files)).toEqual({ stdout: '', status: 0 })
}

/** Imports every name that the reports in api/ list. Of two with one name, such as `Service`, the kind wins. */
function importsOfEveryExport() {
  const reports = [...new Set(['api/setpoint.api.md', ...tracked('api/*.api.md')])]
  const specifiers = new Map(
    reports.flatMap((report) =>
      [...read(report).matchAll(/^export (?:\{ \w+ as|\w+) (\w+)/gm)].map(([, name]) => [
        name,
        `setpoint/${basename(report, '.api.md')}`.replace('/setpoint', ''),
      ]),
    ),
  )
  return [...specifiers].map(([name, specifier]) => `import { ${name} } from '${specifier}'`).join('\n')
}

test("each page's code compiles against the public API", () => {
  const files = modulesOf(
    root,
    pages.filter((page) => !isReference(page)),
    scratchFolder(),
  )
  expect(files.length).toBeGreaterThan(5)
  expectToCompile(files)
})

// `npm run api:check` makes sure that the pages hold the examples of today's doc comments.
test('each example in the API reference compiles against the public API', () => {
  const [, sharedNames] = read('docs/api/README.md').match(/^```ts fragment\n(.*?)^```/ms)
  const examples = pages.filter(isReference).flatMap((page) =>
    read(page)
      .split(/^#+ /m)
      .flatMap((section) =>
        [...section.matchAll(/^```ts\n(.*?)^```/gms)].map(([, code]) => ({
          title: `The example of ${section.split('\n')[0]}`,
          // As a function's body, an example can return, and can declare a shared name again.
          code: `void async function () {\n${code.replace(/^export (default )?/gm, '')}}`,
        })),
      ),
  )
  const imports = `import { expect } from 'vitest'\nimport { z } from 'zod'\n${importsOfEveryExport()}`
  const lines = [{ title: 'The shared names', code: `${imports}\n${sharedNames}` }, ...examples].flatMap(
    ({ title, code }) => code.split('\n').map((text) => ({ title, text })),
  )
  const file = join(scratchFolder(), 'examples.mts')
  writeFileSync(file, lines.map(({ text }) => text).join('\n'))

  // Without the DOM's globals, a stray `name` or `status` is an error.
  const { stdout, status } = compile(['--lib', 'esnext', file])
  const errors = stdout.replace(/^\S*examples\.mts\((\d+),\d+\)/gm, (_, line) => lines[line - 1].title)
  expect(examples.length).toBeGreaterThan(150)
  expect({ errors, status }).toEqual({ errors: '', status: 0 })
})

// This reads git's history. In a shallow clone, run `git fetch --unshallow` first.
test.each(['aa5957b'])('the docs, operators and examples of commit %s still compile', (commit) => {
  const folder = scratchFolder()
  const archive = join(folder, 'source.tar')
  execFileSync('git', ['archive', '--output', archive, commit, 'README.md', 'docs', 'operators', 'examples'], {
    cwd: root,
  })
  const paths = execFileSync('tar', ['-xvf', archive], { cwd: folder, encoding: 'utf8' }).split('\n')
  const docs = modulesOf(
    folder,
    paths.filter((path) => path.endsWith('.md')),
    folder,
  )
  const sources = paths.filter((path) => /\/src\/.*\.ts$/.test(path) && !/\.test(-d)?\.ts$|\/fixtures\//.test(path))
  expect(docs.length).toBeGreaterThan(5)
  expect(sources.length).toBeGreaterThan(20)
  expectToCompile([...docs, ...sources.map((path) => join(folder, path))])
})

test('every link leads to a file and a heading that exist', () => {
  const anchors = (path) =>
    [...read(path).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, '')
        .replaceAll(' ', '-'),
    )
  const broken = pages.flatMap((page) =>
    [
      ...read(page)
        .replace(/^```.*?^```/gms, '')
        .matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]+))?\)/g),
    ]
      .filter(([, file, anchor]) => {
        const path = file ? join(dirname(page), file) : page
        return !existsSync(join(root, path)) || (anchor && !anchors(path).includes(anchor))
      })
      .map(([link]) => `${page} ${link}`),
  )
  expect(broken).toEqual([])
})

test('every listed fault has a test', () => {
  const listed = [...read('docs/guarantees.md').matchAll(/^\| ([\d, ]+?) +\|/gm)].flatMap(
    ([, rows]) => rows.match(/\d+/g) ?? [],
  )
  const tested = new Set(
    tracked('src/*.test.ts').flatMap((file) => [...read(file).matchAll(/['"`]fault (\d+):/g)].map(([, row]) => row)),
  )
  expect(listed).toEqual(Array.from({ length: 41 }, (_, i) => String(i + 1)))
  expect(listed.filter((row) => !tested.has(row))).toEqual([])
})
