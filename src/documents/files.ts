/**
 * Writes a set of files, all or none. Every file is first written in full beside its place, then renamed
 * into it, so even a killed process leaves no file half-written. A failure puts back what was there.
 */
import { randomBytes } from 'node:crypto'
import { chmod, copyFile, lstat, mkdir, realpath, rename, rm, rmdir, stat, writeFile } from 'node:fs/promises'
import { dirname, join, resolve } from 'node:path'
import { ConfigError } from '../resource/errors.ts'
import { fileError } from './file-error.ts'

export interface OutputFile {
  readonly path: string
  readonly content: string | Uint8Array
  /** By default, the mode of the file that is replaced. */
  readonly mode?: number
}

type Undo = () => Promise<unknown>

/** Creates folders as needed. With `overwrite: false`, nothing is written if any of the files exists. */
export async function writeFiles(files: readonly OutputFile[], options: { overwrite?: boolean } = {}): Promise<void> {
  if (options.overwrite === false) await refuseExisting(files)
  const undo: Undo[] = []
  const scratch: string[] = []
  const commits: { path: string; commit: () => Promise<void> }[] = []
  let current = ''
  try {
    for (const file of files) {
      current = file.path
      commits.push({ path: file.path, commit: await stage(file, undo, scratch) })
    }
    for (const { path, commit } of commits) {
      current = path
      await commit()
    }
  } catch (error) {
    for (const step of undo.toReversed()) await step().catch(() => undefined)
    throw fileError('write', current, error)
  }
  await Promise.all(scratch.map((path) => rm(path, { force: true })))
}

async function refuseExisting(files: readonly OutputFile[]): Promise<void> {
  const found = await Promise.all(files.map(({ path }) => lstat(path).catch(() => undefined)))
  const existing = files.filter((_, index) => found[index]).map(({ path }) => path)
  if (existing.length > 0) {
    throw new ConfigError(`Nothing was written, because it would overwrite ${existing.join(', ')}.`)
  }
}

/** Prepares a file and returns the step that puts it in place. */
async function stage(file: OutputFile, undo: Undo[], scratch: string[]): Promise<() => Promise<void>> {
  // Writing through a symbolic link keeps the link.
  const target = await realpath(file.path).catch(() => resolve(file.path))
  await makeFolder(dirname(target), undo)
  const old = await stat(target).catch(() => undefined)
  const next = join(dirname(target), `.setpoint-${randomBytes(6).toString('hex')}`)
  const backup = `${next}.old`
  scratch.push(backup)
  undo.push(() => Promise.all([rm(next, { force: true }), rm(backup, { force: true })]))
  const mode = file.mode ?? old?.mode
  await writeFile(next, file.content, { flag: 'wx', mode })
  if (mode !== undefined) await chmod(next, mode)
  if (old) await copyFile(target, backup)
  return async () => {
    await rename(next, target)
    undo.push(() => (old ? rename(backup, target) : rm(target)))
  }
}

async function makeFolder(folder: string, undo: Undo[]): Promise<void> {
  if (folder === dirname(folder) || (await stat(folder).catch(() => undefined))) return
  await makeFolder(dirname(folder), undo)
  if (await mkdir(folder, { recursive: true })) undo.push(() => rmdir(folder))
}
