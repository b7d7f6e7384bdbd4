/** Writes a module for each CRD. It replaces only what an earlier import of the same CRD wrote. */
import { readFile } from 'node:fs/promises'
import { join } from 'node:path'
import { writeFiles } from '../../documents/files.ts'
import { fileError } from '../../documents/text.ts'
import { ConfigError } from '../../resource/errors.ts'
import type { Crd } from '../crd.ts'
import { importedFrom, moduleOf } from './module.ts'
import { kebabCase } from './typescript.ts'

export interface WrittenModule {
  readonly path: string
  readonly exports: readonly string[]
}

export async function writeModules(crds: readonly Crd[], folder: string): Promise<WrittenModule[]> {
  const files: (WrittenModule & { content: string })[] = []
  for (const crd of crds.toSorted((a, b) => (a.metadata.name < b.metadata.name ? -1 : 1))) {
    const { source, exports } = moduleOf(crd)
    const taken = files.map(({ path }) => path)
    files.push({ path: await pathFor(crd, folder, taken), content: source, exports })
  }
  await writeFiles(files)
  return files
}

/** `<kind>.ts`, or `<kind>.<group>.ts` when another group's kind of that name has the first. */
async function pathFor({ metadata, spec }: Crd, folder: string, taken: readonly string[]): Promise<string> {
  const stem = kebabCase(spec.names.kind)
  const paths = [join(folder, `${stem}.ts`), join(folder, `${stem}.${spec.group}.ts`)]
  const contents = await Promise.all(paths.map(contentOf))
  const earlier = paths.find((_, index) => importedFrom(contents[index] ?? '') === metadata.name)
  if (earlier) return earlier
  const index = paths.findIndex((path, at) => !taken.includes(path) && !importedFrom(contents[at] ?? ''))
  const path = paths[index]
  if (path && contents[index] === undefined) return path
  throw new ConfigError(
    `Nothing was written: ${path ?? paths[1]} exists and is not an import of ${metadata.name}. Move it, or choose another --out.`,
  )
}

async function contentOf(path: string): Promise<string | undefined> {
  try {
    return await readFile(path, 'utf8')
  } catch (error) {
    if (error instanceof Error && 'code' in error && error.code === 'ENOENT') return undefined
    throw fileError('write', path, error)
  }
}
