import { lstat, readdir, readFile, stat, symlink, writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { beforeEach, expect, test } from 'vitest'
import { tempFolder } from '../cli/fixtures/command.ts'
import { writeFiles } from './files.ts'

let folder: string
const at = (name: string) => join(folder, name)
const files = (...names: string[]) => names.map((name) => ({ path: at(name), content: 'new' }))
const listing = async () => (await readdir(folder, { recursive: true })).toSorted()

beforeEach(async () => {
  folder = tempFolder()
  await writeFile(at('old'), 'old', { mode: 0o700 })
})

test('makes folders, keeps modes and links, and leaves nothing else behind', async () => {
  await symlink(at('old'), at('link'))
  await writeFiles(files('link', 'a/b/c'))
  expect(await listing()).toEqual(['a', 'a/b', 'a/b/c', 'link', 'old'])
  expect(await readFile(at('old'), 'utf8')).toBe('new')
  expect((await stat(at('old'))).mode & 0o777).toBe(0o700)
  expect((await lstat(at('link'))).isSymbolicLink()).toBe(true)
})

test.each([
  ['old/d', /Cannot write .*old\/d: EEXIST/],
  ['x'.repeat(300), /Cannot write .*: ENAMETOOLONG/],
])('names a file that it cannot write, and leaves no part of it', async (name, message) => {
  await expect(writeFiles(files(name))).rejects.toThrow(message)
  expect(await listing()).toEqual(['old'])
  expect(await readFile(at('old'), 'utf8')).toBe('old')
})

test('writes nothing when told not to overwrite and one file exists', async () => {
  await expect(writeFiles(files('a', 'old'), { overwrite: false })).rejects.toThrow(`would overwrite ${at('old')}.`)
  expect(await listing()).toEqual(['old'])
})
