import { existsSync, readFileSync } from 'node:fs'
import { dirname, join, resolve } from 'node:path'
import { fileURLToPath } from 'node:url'
import { ConfigError } from '../resource/errors.ts'

/** Where a project's operator is, relative to its folder. */
export const ENTRY: string = 'src/operator.ts'

/** The absolute folder of a project: `dir` itself if given, or else the nearest one from the current folder upwards. */
export function findProject(dir?: string): string {
  const start = resolve(dir ?? '.')
  for (let folder = start; ; folder = dirname(folder)) {
    if (existsSync(join(folder, ENTRY))) return folder
    if (dir !== undefined || folder === dirname(folder))
      throw new ConfigError(
        `There is no ${ENTRY} in ${start}${dir === undefined ? ' or above it' : ''}. ` +
          "Name an operator's folder with --project, or make one with `setpoint init <dir>`.",
      )
  }
}

/** The image on which an operator's image is built, unless the project names another. */
export const BASE_IMAGE: string = 'node:24-alpine'

/** The folder of the copy of Setpoint that is running. */
export const OWN_ROOT: string = resolve(fileURLToPath(import.meta.url), '../../..')

interface OwnPackage {
  readonly version: string
  readonly devDependencies: Readonly<Record<string, string>>
}

export function ownPackage(): OwnPackage {
  return JSON.parse(readFileSync(join(OWN_ROOT, 'package.json'), 'utf8')) as OwnPackage
}
