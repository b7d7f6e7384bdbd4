/** Reads a service's settings from options, flags, variables and files. No error shows the value of a secret one. */
import { readFileSync, statSync } from 'node:fs'
import { unescape } from 'node:querystring'
import type { z } from 'zod'
import { ConfigError, messageOf } from '../resource/errors.ts'
import { fieldOf } from '../resource/json.ts'
import { isCredentialKey, type Masker } from '../resource/secrets.ts'
import type { NamedService, SettingSources } from './service.ts'
import { type Setting, settingsOf } from './settings.ts'

/** The most that a Kubernetes Secret can hold. */
const LARGEST_FILE = 2 ** 20
const LONGEST_SHOWN = 80

interface Given {
  readonly value: unknown
  /** The flag, variable or option that it came from. */
  readonly source: string
}

/** @param masker - Learns the secret values, before any of the author's checks can quote one. */
export function readSettings(operator: string, named: NamedService, sources: SettingSources, masker: Masker): unknown {
  const { name, service } = named
  const settings = settingsOf(operator, named)
  const options = (sources.overrides ?? []).flatMap((each) =>
    each.service === service && 'settings' in each ? Object.entries(each.settings) : [],
  )
  const unknown = options.find(([key]) => !settings.some((setting) => setting.key === key))
  if (unknown) {
    const known = settings.map(({ key }) => key).join(', ') || 'none'
    throw new ConfigError(`Service "${name}" has no setting ${JSON.stringify(unknown[0])}. It has: ${known}.`)
  }
  const given = new Map<string, Given>()
  for (const setting of settings) {
    const option = options.findLast(([key, value]) => key === setting.key && value !== undefined)
    const found = option ? { value: option[1], source: `${name}'s setting ${option[0]}` } : find(setting, sources)
    if (found) given.set(setting.key, found)
    learn(masker, setting, found?.value)
  }
  const input = Object.fromEntries([...given].map(([key, { value }]) => [key, value]))
  const refuse = (text: string): never => {
    throw new ConfigError(`${masker.mask(text).replace(/\s+/g, ' ').replace(/\.$/, '')}.`)
  }
  let result: z.ZodSafeParseResult<unknown> | undefined
  try {
    result = service.config?.safeParse(input)
  } catch (error) {
    refuse(`Cannot check the settings of service "${name}": ${messageOf(error)}`)
  }
  const issue = result?.error?.issues[0]
  if (issue) refuse(explain(name, issue, settings, given, sources))
  // A default or a transform may give a secret value that the input did not have.
  for (const setting of settings) learn(masker, setting, fieldOf(result?.data, setting.key))
  return result?.data ?? {}
}

function explain(
  name: string,
  issue: z.core.$ZodIssue,
  settings: Setting[],
  given: Map<string, Given>,
  { env }: SettingSources,
): string {
  const [key, ...within] = issue.path
  const setting = settings.find((each) => each.key === key)
  if (!setting) return `Cannot use the settings of service "${name}": ${issue.message}`
  const { flag, variable, isSecret } = setting
  const found = given.get(setting.key)
  if (!found) {
    const inProcess = isSecret ? `set ${variable}, or ${variable}_FILE to a file` : `give --${flag}, or set ${variable}`
    const remedy = env ? inProcess : 'give it with withSettings'
    return `Service "${name}" needs its setting ${setting.key}${setting.isRequired ? '' : ` (${issue.message})`}: ${remedy}`
  }
  // A URL's password is recognised only if the URL is well formed, which this one may not be.
  const text = isSecret ? undefined : JSON.stringify(found.value)
  const shown = text && text.length <= LONGEST_SHOWN && !text.includes('@') ? `${text} as` : 'the value of'
  // The issue's path and message may quote the keys of a secret object.
  const isQuoting = isSecret && (within.length > 0 || issue.code === 'unrecognized_keys')
  const where = within.length > 0 ? `at ${within.map(String).join('.')}: ` : ''
  return `Cannot use ${shown} ${found.source}: ${isQuoting ? 'it does not fit its schema' : where + issue.message}`
}

function find(setting: Setting, { flags, env = {} }: SettingSources): Given | undefined {
  const { flag, variable, isSecret } = setting
  const texts = flags?.get(flag)
  if (texts && isSecret)
    throw new ConfigError(
      `Cannot take --${flag} as a flag, which others can read: set ${variable}, or ${variable}_FILE to a file.`,
    )
  if (texts) {
    const values = texts.map((text) => fromText(setting, text))
    return { value: setting.json.type === 'array' ? values.flat() : values.at(-1), source: `--${flag}` }
  }
  // An empty variable counts as not set, since that is what a template leaves of a missing value.
  const [text, path] = [env[variable], isSecret ? env[`${variable}_FILE`] : undefined]
  if (text && path) throw new ConfigError(`Both ${variable} and ${variable}_FILE are set. Keep one of them.`)
  if (path) return { value: fromText(setting, readSecret(`${variable}_FILE`, path)), source: `${variable}_FILE` }
  return text ? { value: fromText(setting, isSecret ? withoutPadding(text) : text), source: variable } : undefined
}

function readSecret(variable: string, path: string): string {
  // The path is never shown, since someone may have put the secret itself there.
  const refuse = (problem: string): never => {
    throw new ConfigError(`Cannot read the file that ${variable} names: ${problem}.`)
  }
  let bytes: Buffer | undefined
  try {
    const stats = statSync(path)
    if (stats.isFile() && stats.size <= LARGEST_FILE) bytes = readFileSync(path)
  } catch (error) {
    const code = String(fieldOf({ ...(error as object) }, 'code'))
    refuse(code === 'ENOENT' ? 'there is no such file' : code === 'EACCES' ? 'permission is denied' : code)
  }
  if (!bytes) return refuse('it must be a regular file of up to 1 MiB')
  const text = bytes.toString()
  if (text.includes('\0') || !Buffer.from(text).equals(bytes)) refuse('it must hold UTF-8 text')
  return withoutPadding(text) || refuse('it is empty')
}

/** Editors and `echo` add a byte order mark and a line break, also to what becomes a Secret. A key of several lines needs its last break. */
function withoutPadding(secret: string): string {
  const text = secret.replace(/^\uFEFF/, '')
  return text.trimEnd().includes('\n') ? text : text.trimEnd()
}

/** Text that does not have the setting's type stays text, for the schema to refuse. */
function fromText({ json, schema }: Setting, text: string): unknown {
  if (json.type === 'string') return text
  if (json.type === 'array' && !text.trimStart().startsWith('[')) {
    const isText = fieldOf(json.items, 'type') === 'string'
    const items = text.split(',').map((item) => item.trim())
    return items.filter(Boolean).map((item) => (isText ? item : fromJson(item)))
  }
  return json.type === undefined && schema.safeParse(text).success ? text : fromJson(text)
}

function fromJson(text: string): unknown {
  try {
    return JSON.parse(text)
  } catch {
    return text
  }
}

/**
 * The password in a URL is masked even if its setting is not secret.
 * @param key - The value's name within an object. A short value there, such as a port, is masked only as a credential.
 */
function learn(masker: Masker, setting: Setting, value: unknown, key?: string, depth: number = 4): void {
  if (typeof value === 'object' && value !== null && !ArrayBuffer.isView(value) && depth > 0)
    for (const [name, each] of Object.entries(value))
      learn(masker, setting, each, Array.isArray(value) ? key : name, depth - 1)
  if (typeof value !== 'string' && typeof value !== 'number') return
  const text = String(value)
  if (setting.isSecret) masker.keep(text, key === undefined || isCredentialKey(key))
  const password = URL.canParse(text) && new URL(text).password
  if (password) for (const each of [password, unescape(password)]) masker.keep(each)
}
