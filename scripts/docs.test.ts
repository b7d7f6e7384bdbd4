import { execFileSync, spawnSync } from 'node:child_process'
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { expect, onTestFinished, test } from 'vitest'

const root = join(import.meta.dirname, '..')
const tracked = (...patterns) =>
  execFileSync('git', ['ls-files', '-co', '--exclude-standard', ...patterns], { cwd: root, encoding: 'utf8' })
    .trim()
    .split('\n')
const read = (path) => readFileSync(join(root, path), 'utf8')
const pages = tracked('*.md', ':!api')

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

function expectToCompile(files) {
  const options =
    '--ignoreConfig --noEmit --strict --skipLibCheck --types node --module nodenext --allowImportingTsExtensions'
  const { stdout, status } = spawnSync('npx', ['tsc', ...options.split(' '), ...files], { cwd: root, encoding: 'utf8' })
  expect({ stdout, status }).toEqual({ stdout: '', status: 0 })
}

test("each page's code compiles against the public API", () => {
  const files = modulesOf(root, pages, scratchFolder())
  expect(files.length).toBeGreaterThan(5)
  expectToCompile(files)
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
