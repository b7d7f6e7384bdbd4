import { build, type BuildOptions } from 'esbuild'
import { mkdtemp, realpath, rm, writeFile } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import type { Operator } from '../operator/define-operator.ts'
import { compileOptions, explainCompileFailure } from './compile.ts'
import { importOperator } from './import-operator.ts'
import { ENTRY } from './project.ts'

/** Compiles `entry` into `outfile`, to be imported on this machine, with stack traces that name the author's lines. */
export function loadOptions(project: string, entry: string, outfile: string): BuildOptions & { write: false } {
  return {
    ...compileOptions(project, { linkShared: true }),
    entryPoints: [join(project, entry)],
    outfile,
    sourcemap: 'inline',
    sourcesContent: false,
  }
}

/** A new private folder for compiled files. */
export async function scratchFolder(): Promise<string> {
  return realpath(await mkdtemp(join(tmpdir(), 'setpoint-')))
}

/** Compiles a file of a project, given relative to its folder, and keeps the result for as long as `use` runs. */
export async function withCompiled<T>(project: string, entry: string, use: (file: string) => Promise<T>): Promise<T> {
  const folder = await scratchFolder()
  try {
    const file = join(folder, 'operator.mjs')
    const { outputFiles } = await build(loadOptions(project, entry, file)).catch(explainCompileFailure)
    for (const { path, contents } of outputFiles) await writeFile(path, contents)
    return await use(file)
  } finally {
    await rm(folder, { recursive: true, force: true })
  }
}

/** The operator that a project's `src/operator.ts` exports. `project` is an absolute folder, as from `findProject`. */
export function loadOperator(project: string): Promise<Operator> {
  return withCompiled(project, ENTRY, importOperator)
}
