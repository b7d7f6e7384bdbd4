import { existsSync } from 'node:fs'
import { mkdir } from 'node:fs/promises'
import { dirname } from 'node:path'
import writeFileAtomic from 'write-file-atomic'
import { ConfigError } from '../resource/errors.ts'
import { fileError } from './text.ts'

export interface OutputFile {
  readonly path: string
  readonly content: string | Buffer
}

/**
 * Writes each file whole or not at all, and creates folders as needed.
 * With `overwrite: false`, nothing is written if any of the files exists.
 */
export async function writeFiles(
  files: readonly OutputFile[],
  { overwrite = true }: { overwrite?: boolean } = {},
): Promise<void> {
  const existing = overwrite ? [] : files.map(({ path }) => path).filter(existsSync)
  if (existing.length > 0)
    throw new ConfigError(`Nothing was written, because it would overwrite ${existing.join(', ')}.`)
  for (const { path, content } of files) {
    try {
      await mkdir(dirname(path), { recursive: true })
      await writeFileAtomic(path, content)
    } catch (error) {
      throw fileError('write', path, error)
    }
  }
}
