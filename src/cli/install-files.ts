/** Keeps a project's install/ folder equal to what its declarations give. Files that people added are left alone. */
import { readdir, readFile, rm, rmdir } from 'node:fs/promises'
import { join, relative } from 'node:path'
import { type OutputFile, writeFiles } from '../documents/files.ts'
import { renderBundle } from '../manifests/olm/bundle.ts'
import { GENERATED, renderInstall } from '../manifests/render.ts'
import type { OperatorDeclaration } from '../operator/declaration.ts'
import { loadOperator } from '../project/load.ts'
import { findProject } from '../project/project.ts'
import { ConfigError } from '../resource/errors.ts'
import { droppedObjects } from './dropped-objects.ts'
import { readBundleAbout } from './olm-about.ts'
import { note, print, warn } from './output.ts'
import { checkSetting, type ProjectPackage, readPackage, type ProjectSettings } from './settings.ts'
import { unsetSettings } from './unset-settings.ts'

interface GenerateFlags {
  readonly project?: string
  readonly check?: boolean
  readonly image?: string
  readonly namespace?: string
  readonly watchNamespace?: readonly string[]
  readonly namespaceSelector?: string
  readonly allNamespaces?: boolean
  readonly helm?: boolean
  readonly olm?: boolean
}

interface Changes {
  readonly outdated: readonly OutputFile[]
  /** Files that an earlier run generated and this one does not. */
  readonly obsolete: readonly string[]
}

function withFlags(saved: ProjectSettings, flags: GenerateFlags): ProjectSettings {
  const watched = flags.watchNamespace && [...new Set(flags.watchNamespace.flatMap((list) => list.split(',')))].sort()
  checkSetting('image', flags.image, '--image')
  checkSetting('namespace', flags.namespace, '--namespace')
  checkSetting('watchNamespaces', watched, '--watch-namespace')
  const selector = flags.namespaceSelector
    ?.split(',')
    .map((label) => /^\s*([^=]*?)\s*=\s*(.*?)\s*$/.exec(label)?.slice(1) ?? [label])
  const labels = selector && Object.fromEntries(selector.map(([key, value = null]) => [key, value]))
  checkSetting('namespaceSelector', labels, '--namespace-selector')
  return {
    ...saved,
    image: flags.image ?? saved.image,
    namespace: flags.namespace ?? saved.namespace,
    watchNamespaces: flags.allNamespaces || labels ? undefined : (watched ?? saved.watchNamespaces),
    namespaceSelector: flags.allNamespaces || watched ? undefined : (labels ?? saved.namespaceSelector),
    helm: (flags.helm ?? saved.helm) || undefined,
    olm: (flags.olm ?? saved.olm) || undefined,
  }
}

/** Git may check files out with CRLF, which must not count as out of date. */
async function textOf(path: string): Promise<string | undefined> {
  return (await readFile(path, 'utf8').catch(() => undefined))?.replaceAll('\r\n', '\n')
}

async function changesFor(project: string, operator: OperatorDeclaration, about: ProjectPackage): Promise<Changes> {
  const { version, description, settings } = about
  const { files, warnings } = await renderInstall(
    operator,
    settings,
    settings.helm ? { version, description } : undefined,
  )
  warnings.forEach(warn)
  const wanted = new Map([...files].map(([name, content]) => [join(project, 'install', name), content]))
  if (settings.olm) {
    const bundle = await renderBundle(operator, await readBundleAbout(project, about))
    bundle.warnings.forEach(warn)
    for (const [name, content] of bundle.files) wanted.set(join(project, 'install', 'bundle', name), content)
  }
  const outdated: OutputFile[] = []
  for (const [path, content] of wanted) if ((await textOf(path)) !== content) outdated.push({ path, content })
  const obsolete: string[] = []
  for (const folder of ['chart', 'bundle'].map((name) => join(project, 'install', name)))
    for (const name of await readdir(folder, { recursive: true }).catch(() => [])) {
      const path = join(folder, name)
      if (!wanted.has(path) && (await textOf(path))?.startsWith(GENERATED)) obsolete.push(path)
    }
  return { outdated, obsolete }
}

/** Brings install/ up to date, and gives the paths that it wrote. */
export async function writeInstall(project: string, about: ProjectPackage, more: OutputFile[] = []): Promise<string[]> {
  const operator = await loadOperator(project)
  const { outdated, obsolete } = await changesFor(project, operator, about)
  const files = [...outdated, ...more]
  const objects = join(project, 'install', 'operator.yml')
  const before = await textOf(objects)
  await writeFiles(files)
  const after = await textOf(objects)
  const dropped = await droppedObjects(before, after)
  if (dropped) note(dropped)
  const unset = unsetSettings(operator, after)
  if (unset) note(unset)
  for (const path of obsolete) {
    await rm(path)
    note(`Removed ${relative('.', path)}`)
  }
  // Remove the chart's and the bundle's folders if they are empty. `rmdir` leaves any that is not.
  for (const folder of ['chart/templates', 'chart', 'bundle/manifests', 'bundle/metadata', 'bundle'])
    await rmdir(join(project, 'install', folder)).catch(() => {})
  return files.map(({ path }) => path)
}

export async function generate(flags: GenerateFlags): Promise<void> {
  const project = findProject(flags.project)
  const saved = await readPackage(project)
  const about = { ...saved, settings: withFlags(saved.settings, flags) }
  const upToDate = `${relative('.', join(project, 'install')) || 'install'} is up to date.`
  if (!flags.check) {
    const written = await writeInstall(project, about, saved.withSettings(about.settings))
    for (const path of written) print(`Wrote ${relative('.', path)}`)
    return written.length === 0 ? note(upToDate) : undefined
  }
  const { outdated, obsolete } = await changesFor(project, await loadOperator(project), about)
  const paths = [...outdated.map(({ path }) => path), ...obsolete].map((path) => relative('.', path))
  if (paths.length > 0) throw new ConfigError(`Out of date: ${paths.join(', ')}. Run \`setpoint generate\`.`)
  note(upToDate)
}
