import { execFileSync, spawnSync } from 'node:child_process'
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { expect, test } from 'vitest'

const root = join(import.meta.dirname, '..')
const tracked = (...patterns) =>
  execFileSync('git', ['ls-files', '-co', '--exclude-standard', ...patterns], { cwd: root, encoding: 'utf8' })
    .trim()
    .split('\n')
const read = (path) => readFileSync(join(root, path), 'utf8')
const pages = tracked('*.md', ':!api')

test("each page's code compiles against the public API", () => {
  // Inside the checkout, so that `setpoint` resolves as it does for users.
  mkdirSync(join(root, 'node_modules', '.cache'), { recursive: true })
  const folder = mkdtempSync(join(root, 'node_modules', '.cache', 'docs-'))
  try {
    const files = pages.flatMap((page) => {
      const blocks = [...read(page).matchAll(/^```ts\n(.*?)^```/gms)].map(([, code]) => code)
      const file = join(folder, `${page.replaceAll('/', '_')}.mts`)
      writeFileSync(file, blocks.join('\n'))
      return blocks.length > 0 ? [file] : []
    })
    expect(files.length).toBeGreaterThan(5)
    const options = '--ignoreConfig --noEmit --strict --skipLibCheck --types node --module nodenext'.split(' ')
    const { stdout, status } = spawnSync('npx', ['tsc', ...options, ...files], { cwd: root, encoding: 'utf8' })
    expect({ stdout, status }).toEqual({ stdout: '', status: 0 })
  } finally {
    rmSync(folder, { recursive: true })
  }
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
