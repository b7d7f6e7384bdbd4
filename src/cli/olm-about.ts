/** Gathers what an OLM bundle says about a project: from package.json, its `setpoint.olmBundle`, and the files that names. */
import { readFile } from 'node:fs/promises'
import { extname, join, relative, resolve } from 'node:path'
import * as z from 'zod'
import { decode, fileError } from '../documents/text.ts'
import { parseImage } from '../manifests/manifest.ts'
import type { BundleAbout } from '../manifests/olm/about.ts'
import { readSampleFiles, readSamples } from '../project/samples.ts'
import { ConfigError } from '../resource/errors.ts'
import { fieldOf, isJsonObject, type JsonObject } from '../resource/json.ts'
import type { ProjectPackage } from './settings.ts'

const MEDIA_TYPES: Readonly<Record<string, string>> = {
  '.svg': 'image/svg+xml',
  '.png': 'image/png',
  '.jpg': 'image/jpeg',
  '.jpeg': 'image/jpeg',
  '.gif': 'image/gif',
}
const CAPABILITIES = ['Basic Install', 'Seamless Upgrades', 'Full Lifecycle', 'Deep Insights', 'Auto Pilot'] as const

const mediaTypeOf = (path: string): string | undefined => MEDIA_TYPES[extname(path).toLowerCase()]
const text = z.string().trim().min(1)
const semver = z.string().regex(/^(0|[1-9]\d*)\.(0|[1-9]\d*)\.(0|[1-9]\d*)(-[\da-z-]+(\.[\da-z-]+)*)?$/)

/** Each description completes "must be" in an error. */
const FIELDS = {
  displayName: text.describe('text'),
  provider: text.describe('text'),
  descriptionFile: text.describe("a Markdown file's path"),
  icon: text.refine(mediaTypeOf).describe('the path of an SVG, PNG, JPEG or GIF file'),
  categories: z.array(z.string().regex(/^[^,]+$/)).describe('a list of categories, such as ["Database"]'),
  capabilities: z.enum(CAPABILITIES).describe(`one of ${CAPABILITIES.join(', ')}`),
  channels: z
    .array(z.string().regex(/^[\w.-]+$/))
    .min(1)
    .describe('a list of one channel or more, such as ["stable"]'),
  replaces: semver.describe('a version, such as 1.2.0'),
  skipRange: z
    .string()
    .regex(/^([<>=!]{0,2}\d+\.(\d+|x)(\.(\d+|x))?(-[\w.-]+)?( +(\|\| +)?(?=.)|$))+$/)
    .describe('a range of versions, such as ">=1.0.0 <1.2.0"'),
  minKubeVersion: semver.describe('a version, such as 1.32.0'),
  architectures: z
    .array(z.string().regex(/^[a-z\d]+$/))
    .min(1)
    .describe('a list of one processor or more, such as ["amd64", "arm64"]'),
  relatedImages: z.record(text, z.string().refine(parseImage)).describe('image references, by name'),
  samples: z.array(text).describe('a list of paths'),
  clusterWideAccess: z.boolean().describe('true or false'),
}
const BundleSettings = z.object(FIELDS).partial()

function parseSettings(value: JsonObject, path: string): z.infer<typeof BundleSettings> {
  const names = BundleSettings.keyof()
  for (const [key, setting] of Object.entries(value)) {
    const [source, name] = [`"setpoint.olmBundle.${key}" in ${path}`, names.safeParse(key).data]
    if (!name) throw new ConfigError(`${source} is not a setting. Use ${names.options.join(', ')}.`)
    if (!FIELDS[name].safeParse(setting).success)
      throw new ConfigError(`${source} must be ${FIELDS[name].description}. It is ${JSON.stringify(setting)}.`)
  }
  return BundleSettings.parse(value)
}

/** npm takes a person as an object, or as `Name <email> (url)`. */
function personOf(value: unknown): { name?: string; email?: string } {
  const [, name, email] =
    typeof value === 'string'
      ? (/^([^<(]*)(?:<([^>]*)>)?/.exec(value) ?? [])
      : [undefined, fieldOf(value, 'name'), fieldOf(value, 'email')]
  return { name: text.safeParse(name).data, email: z.email().safeParse(email).data }
}

/** OperatorHub refuses a maintainer without an address, and a link that is not a URL. npm allows both, so they are left out. */
function contactsOf(json: JsonObject): Pick<BundleAbout, 'maintainers' | 'links'> {
  const maintainers = [json.maintainers ?? json.author]
    .flat()
    .map(personOf)
    .flatMap(({ name, email }) => (name && email ? [{ name, email }] : []))
  const links = Object.entries({ Homepage: json.homepage, Source: json.repository, Issues: json.bugs }).flatMap(
    ([name, value]) => {
      const url = URL.parse(String(isJsonObject(value) ? value.url : value).replace(/^git\+/, ''))
      if (!url || !/^https?:$/.test(url.protocol)) return []
      // A repository's address may hold a token, and a catalog is public.
      url.username = url.password = ''
      return [{ name, url: url.href }]
    },
  )
  return { ...(maintainers.length > 0 && { maintainers }), ...(links.length > 0 && { links }) }
}

async function bytesOf(path: string): Promise<Buffer> {
  return readFile(path).catch((error: unknown) => Promise.reject(fileError('read', path, error)))
}

/** Git may check a file out with CRLF, which must not change the bundle. */
async function textOf(path: string): Promise<string> {
  return decode(await bytesOf(path), path).replaceAll('\r\n', '\n')
}

async function iconOf(path: string): Promise<BundleAbout['icon']> {
  const bytes = await bytesOf(path)
  const mediatype = mediaTypeOf(path) ?? ''
  if (bytes.length === 0) throw new ConfigError(`The icon ${path} is empty.`)
  const stable =
    mediatype === 'image/svg+xml' ? Buffer.from(bytes.toString('latin1').replaceAll('\r\n', '\n'), 'latin1') : bytes
  return { base64data: stable.toString('base64'), mediatype }
}

export async function readBundleAbout(project: string, about: ProjectPackage): Promise<BundleAbout> {
  const { json, settings } = about
  const path = join(project, 'package.json')
  const { descriptionFile, icon, samples = [], ...given } = parseSettings(settings.olmBundle ?? {}, path)
  const version = semver.safeParse(json.version).data
  if (!version || version === '0.0.0')
    throw new ConfigError(
      `An OLM bundle needs "version" in ${path} to be above 0.0.0, in lower case and with no "+", such as 1.2.0. ` +
        `It is ${JSON.stringify(json.version) ?? 'missing'}.`,
    )
  if (given.replaces === version)
    throw new ConfigError(`"setpoint.olmBundle.replaces" in ${path} must be an earlier version than ${version}.`)
  const inProject = (file: string): string => relative('.', resolve(project, file))
  const manifests = [...(await readSamples(project)), ...(await readSampleFiles(samples.map(inProject)))]
  return {
    version,
    image: settings.image,
    summary: about.description,
    provider: personOf(json.author).name,
    keywords: z.array(text).min(1).safeParse(json.keywords).data,
    ...contactsOf(json),
    ...given,
    description: descriptionFile && (await textOf(inProject(descriptionFile))),
    icon: icon ? await iconOf(inProject(icon)) : undefined,
    samples: manifests.map(({ object }) => object),
  }
}
