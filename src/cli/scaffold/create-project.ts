import { rm } from 'node:fs/promises'
import { createRequire } from 'node:module'
import { basename, join, relative, resolve } from 'node:path'
import { type OutputFile, writeFiles } from '../../documents/files.ts'
import { renderInstall } from '../../manifests/render.ts'
import { loadOperator, scratchFolder } from '../../project/load.ts'
import { OWN_ROOT, ownPackage } from '../../project/project.ts'
import { ConfigError } from '../../resource/errors.ts'
import { note, print, shellWord } from '../output.ts'
import { type Files, kindNames, siteFiles } from './kind-files.ts'
import { originOf } from './origin.ts'
import { projectFiles } from './project-files.ts'

interface InitFlags {
  readonly kind: string
  readonly group?: string
}

/** What `defineOperator` allows. */
const LONGEST_NAME = 36

/** A folder's name as one that both npm and Kubernetes accept. */
export function operatorName(folder: string): string {
  const words = folder
    .normalize('NFKD')
    .replace(/\p{M}/gu, '')
    .replace(/(?<=[a-z])(?=[A-Z])/g, '-')
    .toLowerCase()
    .match(/[a-z0-9]+/g)
  if (!words)
    throw new ConfigError(
      `Cannot name an operator after ${JSON.stringify(folder)}. Put Latin letters in the folder's name.`,
    )
  // A project cannot depend on a package of its own name, and a Service cannot start with a digit.
  const name = words.join('-').replace(/^(?=\d|(setpoint|zod|vitest|typescript)$)/, 'operator-')
  return name.slice(0, LONGEST_NAME).replace(/-$/, '')
}

export function filesIn(folder: string, files: Files): OutputFile[] {
  return Object.entries(files).map(([path, content]) => ({ path: join(folder, path), content }))
}

/** Generates install/ in a temporary folder, so that a failure leaves nothing in the project's. */
async function installFiles(files: Files): Promise<Files> {
  const scratch = await scratchFolder()
  try {
    await writeFiles(filesIn(scratch, files))
    const rendered = await renderInstall(await loadOperator(scratch), {})
    return Object.fromEntries([...rendered.files].map(([path, content]) => [`install/${path}`, content]))
  } finally {
    await rm(scratch, { recursive: true, force: true })
  }
}

export async function createProject(dir: string, flags: InitFlags): Promise<void> {
  const name = operatorName(basename(resolve(dir)))
  const names = kindNames({ kind: flags.kind, group: flags.group ?? `${name}.example.com`, version: 'v1' })
  const { specifier, linked, vendored } = await originOf(OWN_ROOT, ownPackage().version, resolve(dir))
  const zod = createRequire(import.meta.url)('zod/package.json') as { version: string }
  // A linked Setpoint keeps its own Zod, and the types of two versions do not mix.
  const dependencies = { setpoint: specifier, zod: linked ? zod.version : `^${zod.version}` }
  const files = { ...projectFiles(name, names, dependencies), ...siteFiles(names) }
  const all = filesIn(dir, { ...files, ...(await installFiles(files)) })
  if (vendored) all.push({ path: join(dir, vendored.path), content: vendored.content })
  await writeFiles(all, { overwrite: false })

  print(`Created ${dir}:`)
  for (const { path } of all) print(`  ${relative(dir, path)}`)
  if (vendored)
    note(`\nNothing records where this copy of Setpoint came from, so the project has it in ${vendored.path}.`)
  const enter = resolve(dir) === resolve('.') ? '' : `  cd ${shellWord(dir)}\n`
  note(`\n${name} is ready. Next:\n\n${enter}  npm install\n  npm run dev\n`)
}
