/**
 * The user's cache of downloaded programs. A folder in it is complete or absent: it is filled under another
 * name and then renamed, so an interrupted run leaves nothing that is used, and runs side by side cannot mix.
 */
import { existsSync } from 'node:fs'
import { mkdir, mkdtemp, readdir, rename, rm, stat } from 'node:fs/promises'
import { delimiter, dirname, join, resolve } from 'node:path'
import envPaths from 'env-paths'
import which from 'which'

const PARTIAL = '.partial-'
const DAY = 86_400_000

export function cacheFolder(env: NodeJS.ProcessEnv = process.env): string {
  return resolve(env.SETPOINT_CACHE_DIR || envPaths('setpoint', { suffix: '' }).cache)
}

export function pathFolders(env: NodeJS.ProcessEnv = process.env): string[] {
  // A copy of the environment on Windows keeps the spelling `Path`.
  return (env.PATH ?? env.Path ?? '').split(delimiter).filter(Boolean)
}

/** The path of a program in the first folder that has it. */
export function findProgram(name: string, folders: readonly string[]): string | undefined {
  // Given no folder, `which` would look in the current one.
  if (folders.length === 0) return undefined
  return (
    which.sync(name, { path: folders.map((folder) => resolve(folder)).join(delimiter), nothrow: true }) ?? undefined
  )
}

/** Calls `fill` to create a draft folder, then renames it to `folder`. If another run got there first, its folder stays. */
export async function fillOnce(folder: string, fill: (draft: string) => Promise<void>): Promise<void> {
  const parent = dirname(folder)
  await mkdir(parent, { recursive: true })
  await removeAbandoned(parent)
  const scratch = await mkdtemp(join(parent, PARTIAL))
  try {
    const draft = join(scratch, 'draft')
    await fill(draft)
    await rename(draft, folder).catch((error: unknown) => {
      if (!existsSync(folder)) throw error
    })
  } finally {
    await rm(scratch, { recursive: true, force: true })
  }
}

async function removeAbandoned(parent: string): Promise<void> {
  for (const name of await readdir(parent)) {
    if (!name.startsWith(PARTIAL)) continue
    const path = join(parent, name)
    const found = await stat(path).catch(() => undefined)
    if (found && Date.now() - found.mtimeMs > DAY) await rm(path, { recursive: true, force: true })
  }
}
