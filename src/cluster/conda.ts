import { execFile } from 'node:child_process'
import { basename } from 'node:path'
import { ConfigError } from '../resource/errors.ts'
import { findProgram, pathFolders } from './tool-cache.ts'

/** The path of micromamba, mamba or conda. As shell functions they are not on PATH, but leave a variable. */
export function findConda(env: NodeJS.ProcessEnv = process.env): string | undefined {
  const onPath = ['micromamba', 'mamba', 'conda'].map((name) => findProgram(name, pathFolders(env)))
  return [...onPath, env.MAMBA_EXE, env.CONDA_EXE].find(Boolean)
}

/** Installs packages from conda-forge, and no other channel, into a new folder. Programs land in its `bin`. */
export function condaCreate(
  conda: string,
  folder: string,
  packages: readonly string[],
  { env, signal }: { readonly env?: NodeJS.ProcessEnv; readonly signal?: AbortSignal } = {},
): Promise<void> {
  const args = ['create', '--yes', '--quiet', '--prefix', folder, '--override-channels', '-c', 'conda-forge']
  return new Promise((resolve, reject) => {
    execFile(conda, [...args, ...packages], { env, signal, maxBuffer: 2 ** 26 }, (error, stdout, stderr) => {
      if (!error) return resolve()
      const detail = (stderr.trim() || stdout.trim() || error.message).split('\n').slice(-4).join('\n')
      reject(new ConfigError(`${basename(conda)} could not install ${packages.join(', ')}: ${detail}`))
    })
  })
}
