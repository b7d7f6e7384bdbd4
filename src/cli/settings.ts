/** The choices of `generate` and `build`, kept under `setpoint` in a project's package.json. */
import { readFile } from 'node:fs/promises'
import { join } from 'node:path'
import { fileError } from '../documents/text.ts'
import type { OutputFile } from '../documents/files.ts'
import type { InstallOptions } from '../manifests/manifest.ts'
import { ConfigError, messageOf } from '../resource/errors.ts'
import { equalJson, isJsonObject, type JsonObject } from '../resource/json.ts'
import { parseImage } from '../manifests/image-reference.ts'

export interface Settings extends Pick<InstallOptions, 'image' | 'namespace' | 'watchNamespaces'> {
  /** Whether `generate` also writes a Helm chart. */
  readonly helm?: boolean
  /** The image on which `build --image` builds. */
  readonly baseImage?: string
}

/** What the commands use of a project's package.json. */
export interface ProjectPackage {
  readonly version?: string
  readonly description?: string
  readonly settings: Settings
  /** The file with these settings in place of its own, or nothing if they are the same. */
  withSettings(settings: Settings): OutputFile[]
}

const isNamespace = (value: unknown): boolean =>
  typeof value === 'string' && /^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/.test(value)
const isImage = (value: unknown): boolean => typeof value === 'string' && parseImage(value) !== undefined

const forms: Record<keyof Settings, [(value: unknown) => boolean, string]> = {
  image: [isImage, 'an image reference, such as registry.example.com/team/name:1.0'],
  baseImage: [isImage, 'an image reference, such as node:24-alpine'],
  namespace: [isNamespace, 'a namespace name: up to 63 lower-case letters, digits and dashes'],
  watchNamespaces: [
    (value) => Array.isArray(value) && value.every(isNamespace),
    'namespace names: up to 63 lower-case letters, digits and dashes each',
  ],
  helm: [(value) => typeof value === 'boolean', 'true or false'],
}

/** Refuses a value that a setting cannot have. `source` is where the person wrote it. */
export function checkSetting(key: keyof Settings, value: unknown, source: string): void {
  const [fits, expected] = forms[key]
  if (value !== undefined && !fits(value))
    throw new ConfigError(`${source} must be ${expected}. It is ${JSON.stringify(value)}.`)
}

function parseSettings(value: unknown, path: string): Settings {
  if (!isJsonObject(value)) throw new ConfigError(`"setpoint" in ${path} must be an object.`)
  for (const [key, setting] of Object.entries(value)) {
    if (!Object.hasOwn(forms, key))
      throw new ConfigError(`"setpoint.${key}" in ${path} is not a setting. Use ${Object.keys(forms).join(', ')}.`)
    checkSetting(key as keyof Settings, setting, `"setpoint.${key}" in ${path}`)
  }
  return value
}

function parseJson(text: string, path: string): JsonObject {
  try {
    const value: unknown = JSON.parse(text.replace(/^\uFEFF/, ''))
    if (isJsonObject(value)) return value
    throw new Error('it must hold an object')
  } catch (error) {
    throw new ConfigError(`Cannot read ${path}: ${messageOf(error)}.`)
  }
}

export async function readPackage(project: string): Promise<ProjectPackage> {
  const path = join(project, 'package.json')
  const text = await readFile(path, 'utf8').catch((error: NodeJS.ErrnoException) => {
    if (error.code === 'ENOENT') return '{}'
    throw fileError('read', path, error)
  })
  const json = parseJson(text, path)
  const settings = parseSettings(json.setpoint ?? {}, path)
  return {
    version: typeof json.version === 'string' ? json.version : undefined,
    description: typeof json.description === 'string' ? json.description : undefined,
    settings,
    withSettings(next) {
      if (equalJson(settings, next)) return []
      const indent = /^[ \t]+(?=")/m.exec(text)?.[0] ?? 2
      const content = `${JSON.stringify({ ...json, setpoint: equalJson(next, {}) ? undefined : next }, null, indent)}\n`
      return [{ path, content: text.includes('\r\n') ? content.replaceAll('\n', '\r\n') : content }]
    },
  }
}
