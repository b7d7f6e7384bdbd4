/**
 * Reads and merges kubeconfig files by kubectl's rules: the first file to set a value or to define
 * a name wins, paths are relative to their own file, and null means absent.
 *
 * Errors name fields and never quote values, since any of them may be a credential.
 */
import { readFile } from 'node:fs/promises'
import { dirname, resolve, sep } from 'node:path'
import { parseDocuments } from '../../documents/read.ts'
import { ConfigError } from '../../resource/errors.ts'
import { fieldOf, isJsonObject, type JsonObject } from '../../resource/json.ts'
import { fileProblem } from './credentials.ts'

/** A mapping in a kubeconfig, whose fields are checked as they are read. */
export class Section {
  readonly file: string
  readonly fields: JsonObject
  readonly #label: string

  constructor(file: string, label: string, value: unknown) {
    this.file = file
    this.#label = label
    this.fields = isJsonObject(value) ? value : {}
    if (value != null && !isJsonObject(value)) this.refuse('must be a mapping of fields')
  }

  refuse(problem: string): never {
    throw new ConfigError(`Cannot use the kubeconfig ${this.file}: ${this.#label} ${problem}.`)
  }

  has(key: string): boolean {
    return (fieldOf(this.fields, key) ?? '') !== ''
  }

  text(key: string): string | undefined {
    const value = fieldOf(this.fields, key) ?? ''
    return typeof value === 'string' ? value || undefined : this.refuse(`needs text in "${key}": put it in quotes`)
  }

  flag(key: string): boolean {
    const value = fieldOf(this.fields, key) ?? false
    return typeof value === 'boolean' ? value : this.refuse(`needs true or false, with no quotes, in "${key}"`)
  }

  path(key: string): string | undefined {
    const path = this.text(key)
    return path && resolve(dirname(this.file), path)
  }

  /** A bare name is looked up on PATH, and anything else is a path. */
  command(key: string): string | undefined {
    const command = this.text(key)
    return command?.includes('/') || command?.includes(sep) ? this.path(key) : command
  }

  base64(key: string): string | undefined {
    const text = this.text(key)?.replace(/[\r\n]/g, '')
    if (text && !/^[A-Za-z0-9+/]+={0,2}$/.test(text)) this.refuse(`needs base64 in "${key}"`)
    return text && Buffer.from(text, 'base64').toString()
  }

  texts(key: string): string[] {
    return this.#list(key).map((item) =>
      typeof item === 'string' || item === null ? (item ?? '') : this.refuse(`needs text in "${key}": add quotes`),
    )
  }

  section(key: string, label: string = `"${key}" of ${this.#label}`): Section {
    return new Section(this.file, label, fieldOf(this.fields, key))
  }

  sections(key: string): Section[] {
    return this.#list(key).map((item, i) => new Section(this.file, `entry ${i + 1} of "${key}"`, item))
  }

  #list(key: string): unknown[] {
    const value = fieldOf(this.fields, key) ?? []
    return Array.isArray(value) ? value : this.refuse(`needs a list in "${key}"`)
  }
}

/** The entries that one context names. */
export interface Context {
  readonly cluster: Section
  readonly user: Section
  readonly namespace: string | undefined
}

/** Gives `undefined` for a file that does not exist. */
export async function readKubeconfig(path: string): Promise<Section | undefined> {
  const file = resolve(path)
  let content: Buffer
  try {
    content = await readFile(file)
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ENOENT') return undefined
    throw new ConfigError(`Cannot read the kubeconfig ${file}: ${fileProblem(error)}.`)
  }
  const root = new Section(file, 'the file', (await parseDocuments(content, file))[0]?.value)
  if ((root.text('kind') ?? 'Config') !== 'Config') root.refuse('is of another kind than Config')
  return root
}

function entriesOf(files: readonly Section[], type: 'cluster' | 'user' | 'context'): Map<string, Section> {
  const merged = new Map<string, Section>()
  for (const file of files) {
    const seen = new Set<string>()
    for (const entry of file.sections(`${type}s`)) {
      const name = entry.text('name') ?? ''
      if (seen.has(name)) file.refuse(`defines ${type} "${name}" twice: remove one`)
      seen.add(name)
      if (!merged.has(name)) merged.set(name, entry.section(type, `${type} "${name}"`))
    }
  }
  return merged
}

/** Gives `undefined` if the files define nothing at all. */
export function selectContext(files: readonly Section[], wanted?: string): Context | undefined {
  const clusters = entriesOf(files, 'cluster')
  const users = entriesOf(files, 'user')
  const contexts = entriesOf(files, 'context')
  const name = wanted || files.map((file) => file.text('current-context')).find(Boolean)
  if (clusters.size + users.size + contexts.size === 0) return undefined

  const context = contexts.get(name ?? '')
  if (!context) {
    const known = [...contexts.keys()].map((each) => `"${each}"`).join(', ')
    throw new ConfigError(
      `Cannot use the kubeconfig ${files.map(({ file }) => file).join(', ')}: ` +
        `${name ? `it has no context "${name}"` : 'it has no current context'}. ` +
        (known ? `Choose one of ${known} with --context.` : 'Add one with `kubectl config set-context`.'),
    )
  }
  const [clusterName = '', userName = ''] = [context.text('cluster'), context.text('user')]
  const cluster = clusters.get(clusterName) ?? context.refuse(`names cluster "${clusterName}", which is not defined`)
  if (userName && !users.has(userName) && /^https:/i.test(cluster.text('server') ?? ''))
    context.refuse(`names user "${userName}", which is not defined`)
  const user = users.get(userName) ?? new Section(context.file, 'the user', {})
  return { cluster, user, namespace: context.text('namespace') }
}
