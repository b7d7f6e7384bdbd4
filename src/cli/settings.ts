/** The choices of `generate` and `build`, kept under `setpoint` in a project's package.json. */
import { existsSync } from 'node:fs'
import { readFile } from 'node:fs/promises'
import { join } from 'node:path'
import * as z from 'zod'
import type { OutputFile } from '../documents/files.ts'
import { decode, fileError } from '../documents/text.ts'
import { type InstallOptions, parseImage } from '../manifests/manifest.ts'
import { ConfigError } from '../resource/errors.ts'
import { equalJson, isJsonObject, type JsonObject } from '../resource/json.ts'
import { isLabelValue, isNamespaceName } from '../resource/names.ts'

export interface ProjectSettings extends Pick<
  InstallOptions,
  'image' | 'namespace' | 'watchNamespaces' | 'namespaceSelector'
> {
  /** Whether `generate` also writes a Helm chart. */
  readonly helm?: boolean
  /** Whether `generate` also writes an OLM bundle, and `build --image` its image. */
  readonly olm?: boolean
  /** What that bundle says about the operator. olm-about.ts checks its fields. */
  readonly olmBundle?: JsonObject
  /** The image on which `build --image` builds. */
  readonly baseImage?: string
}

/** What the commands use of a project's package.json. */
export interface ProjectPackage {
  readonly version?: string
  readonly description?: string
  readonly settings: ProjectSettings
  /** The whole file. */
  readonly json: JsonObject
  /** The file with these settings in place of its own, or nothing if they are the same. */
  withSettings(settings: ProjectSettings): OutputFile[]
}

const namespace = z.string().refine(isNamespaceName)
const image = z.string().refine(parseImage)

/** Each description completes "must be" in an error. */
const SETTINGS: Record<keyof ProjectSettings, z.ZodType> = {
  image: image.describe('an image reference, such as registry.example.com/team/name:1.0'),
  baseImage: image.describe('an image reference, such as node:24-alpine'),
  namespace: namespace.describe('a namespace name: up to 63 lower-case letters, digits and dashes'),
  watchNamespaces: z.array(namespace).describe('namespace names: up to 63 lower-case letters, digits and dashes each'),
  namespaceSelector: z
    .record(z.string().regex(/^[\w./-]+$/), z.string().refine(isLabelValue))
    .refine((labels) => Object.keys(labels).length > 0)
    .describe('one label or more, each with a value, such as team=a'),
  helm: z.boolean().describe('true or false'),
  olm: z.boolean().describe('true or false'),
  olmBundle: z.looseObject({}).describe('an object'),
}

/** Refuses a value that a setting cannot have. `source` is where the person wrote it. */
export function checkSetting(key: keyof ProjectSettings, value: unknown, source: string): void {
  if (!SETTINGS[key].optional().safeParse(value).success)
    throw new ConfigError(`${source} must be ${SETTINGS[key].description}. It is ${JSON.stringify(value)}.`)
}

function parseSettings(value: unknown, path: string): ProjectSettings {
  if (!isJsonObject(value)) throw new ConfigError(`"setpoint" in ${path} must be an object.`)
  const names = z.object(SETTINGS).keyof()
  for (const [key, setting] of Object.entries(value)) {
    const [source, name] = [`"setpoint.${key}" in ${path}`, names.safeParse(key).data]
    if (!name) throw new ConfigError(`${source} is not a setting. Use ${names.options.join(', ')}.`)
    checkSetting(name, setting, source)
  }
  return value
}

async function readJson(path: string): Promise<{ text: string; json: JsonObject }> {
  try {
    const text = existsSync(path) ? decode(await readFile(path), path) : '{}'
    const json: unknown = JSON.parse(text)
    if (isJsonObject(json)) return { text, json }
    throw new Error('it must hold an object')
  } catch (error) {
    throw error instanceof ConfigError ? error : fileError('read', path, error)
  }
}

export async function readPackage(project: string): Promise<ProjectPackage> {
  const path = join(project, 'package.json')
  const { text, json } = await readJson(path)
  const settings = parseSettings(json.setpoint ?? {}, path)
  return {
    version: typeof json.version === 'string' ? json.version : undefined,
    description: typeof json.description === 'string' ? json.description : undefined,
    settings,
    json,
    withSettings(next) {
      if (equalJson(settings, next)) return []
      // Like npm, keep the file's indentation and line ends.
      const indent = /^[ \t]+(?=")/m.exec(text)?.[0] ?? 2
      const content = `${JSON.stringify({ ...json, setpoint: equalJson(next, {}) ? undefined : next }, null, indent)}\n`
      return [{ path, content: text.includes('\r\n') ? content.replaceAll('\n', '\r\n') : content }]
    },
  }
}
