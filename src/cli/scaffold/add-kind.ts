import { existsSync } from 'node:fs'
import { readFile, rm } from 'node:fs/promises'
import { join, relative } from 'node:path'
import { writeFiles } from '../../documents/files.ts'
import { definedKinds } from '../../manifests/crds.ts'
import { loadOperator } from '../../project/load.ts'
import { ENTRY, findProject } from '../../project/project.ts'
import { ConfigError } from '../../resource/errors.ts'
import { resourceName } from '../../resource/kind.ts'
import { writeInstall } from '../install-files.ts'
import { print } from '../output.ts'
import { readPackage } from '../settings.ts'
import { filesIn } from './create-project.ts'
import { kindFiles, type KindNames, kindNames, type KindPart, partName } from './kind-files.ts'
import { addImport, addToOption, usesName } from './wire.ts'

interface AddKindFlags extends Partial<Record<KindPart, boolean>> {
  readonly project?: string
  readonly group?: string
  readonly version: string
  readonly plural?: string
}

const OPTION_OF: Record<KindPart, string> = {
  controller: 'controllers',
  watcher: 'watchers',
  validator: 'webhooks',
  mutator: 'webhooks',
}

function wire(source: string, names: KindNames, parts: readonly KindPart[]): string {
  let wired = source
  for (const part of parts) {
    const name = partName(names, part)
    if (usesName(source, name)) throw new ConfigError(`${ENTRY} already has something named ${name}. Rename it first.`)
    const next = addToOption(wired, OPTION_OF[part], [name])
    if (next === undefined)
      throw new ConfigError(
        `Cannot find where ${ENTRY} lists its ${OPTION_OF[part]}. ` +
          `It needs one call of the form \`defineOperator({ ${OPTION_OF[part]}: [...] })\`, with no spread after that option.`,
      )
    wired = next
  }
  return addImport(
    wired,
    parts.map((part) => partName(names, part)),
    `./${names.stem}.ts`,
  )
}

export async function addKind(kind: string, flags: AddKindFlags): Promise<void> {
  const project = findProject(flags.project)
  const [operator, about] = await Promise.all([loadOperator(project), readPackage(project)])
  const known = definedKinds(operator)
  const { group = known[0]?.group ?? `${operator.name}.example.com`, version, plural } = flags
  const names = kindNames({ group, version, kind, plural })
  const twin = known.find(
    (each) =>
      resourceName(each) === resourceName(names) ||
      (each.group === group && each.kind.toLowerCase() === kind.toLowerCase()),
  )
  if (twin) throw new ConfigError(`The operator already has ${twin.kind} (${resourceName(twin)}). Choose another name.`)

  const flagged = (['controller', 'watcher', 'validator', 'mutator'] as const).filter((part) => flags[part])
  const parts: KindPart[] = flagged.length > 0 ? flagged : ['controller']
  const entry = join(project, ENTRY)
  const source = await readFile(entry, 'utf8')
  const wired = wire(source, names, parts)
  const files = filesIn(relative('.', project), kindFiles(names, parts))
  const added = files.filter(({ path }) => !existsSync(path))
  try {
    await writeFiles(files, { overwrite: false })
    await writeFiles([{ path: entry, content: wired }])
    const generated = await writeInstall(project, about)
    for (const path of [...files.map((file) => file.path), entry, ...generated]) print(`Wrote ${relative('.', path)}`)
  } catch (error) {
    await Promise.all(added.filter(({ path }) => existsSync(path)).map(({ path }) => rm(path)))
    await writeFiles([{ path: entry, content: source }])
    throw error
  }
}
