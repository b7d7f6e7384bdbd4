import { execFile } from 'node:child_process'
import { randomUUID } from 'node:crypto'
import { tmpdir } from 'node:os'
import { basename, join } from 'node:path'
import { ConfigError } from '../resource/errors.ts'
import { fieldOf } from '../resource/json.ts'
import { findProgram, pathFolders } from './tool-cache.ts'

interface CondaOptions {
  readonly env?: NodeJS.ProcessEnv
  readonly signal?: AbortSignal
}

/** The path of micromamba, mamba or conda. As shell functions they are not on PATH, but leave a variable. */
export function findConda(env: NodeJS.ProcessEnv = process.env): string | undefined {
  const onPath = ['micromamba', 'mamba', 'conda'].map((name) => findProgram(name, pathFolders(env)))
  return [...onPath, env.MAMBA_EXE, env.CONDA_EXE].find(Boolean)
}

/** Installs packages from conda-forge, and no other channel, into a new folder. Programs land in its `bin`. */
export async function condaCreate(
  conda: string,
  folder: string,
  packages: readonly string[],
  options: CondaOptions = {},
): Promise<void> {
  await create(conda, folder, packages, [], options)
}

/** The newest version of a package on conda-forge. The three programs differ in `search`, but report a dry run alike. */
export async function newestOnConda(conda: string, name: string, options: CondaOptions): Promise<string> {
  const report = await create(conda, join(tmpdir(), randomUUID()), [name], ['--dry-run', '--json'], options)
  const packages = fieldOf(fieldOf(JSON.parse(report), 'actions'), 'LINK')
  const found: unknown = Array.isArray(packages) && packages.find((each) => fieldOf(each, 'name') === name)
  const version = fieldOf(found, 'version')
  if (typeof version === 'string') return version
  throw new ConfigError(`${basename(conda)} names no version of ${name}`)
}

function create(
  conda: string,
  folder: string,
  packages: readonly string[],
  flags: readonly string[],
  { env, signal }: CondaOptions,
): Promise<string> {
  const args = ['create', '--yes', '--quiet', '--prefix', folder, '--override-channels', '-c', 'conda-forge']
  return new Promise((resolve, reject) => {
    execFile(conda, [...args, ...packages, ...flags], { env, signal, maxBuffer: 2 ** 26 }, (error, stdout, stderr) => {
      if (!error) return resolve(stdout)
      const detail = (stderr.trim() || stdout.trim() || error.message).split('\n').slice(-4).join('\n')
      reject(new ConfigError(`${basename(conda)} could not install ${packages.join(', ')}: ${detail}`))
    })
  })
}
