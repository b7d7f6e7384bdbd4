/** Finds where the running copy of Setpoint came from, so that a new project can depend on that very copy. */
import { existsSync } from 'node:fs'
import { readdir, readFile, stat } from 'node:fs/promises'
import { isAbsolute, join, relative, resolve, sep } from 'node:path'
import { gzipSync } from 'node:zlib'
import { packTar, type TarEntry } from 'modern-tar'
import { fieldOf } from '../../resource/json.ts'

interface PackageSource {
  /** For `dependencies` in the project's package.json. */
  readonly specifier: string
  /** Whether npm will link to a folder, which then brings its own dependencies. */
  readonly linked?: boolean
  /** A tarball to put in the project, when nothing says where the copy came from. */
  readonly vendored?: { readonly path: string; readonly content: Buffer }
}

async function readJson(path: string): Promise<unknown> {
  return readFile(path, 'utf8')
    .then(JSON.parse)
    .catch(() => undefined)
}

const slashed = (path: string): string => path.split(sep).join('/')

/** npm records what it installed in a hidden lockfile. With other package managers, package.json has what was asked for. */
async function recordedSource(host: string, root: string): Promise<string | undefined> {
  const lock = await readJson(join(host, 'node_modules', '.package-lock.json'))
  const resolved = fieldOf(fieldOf(fieldOf(lock, 'packages'), slashed(relative(host, root))), 'resolved')
  const manifest = await readJson(join(host, 'package.json'))
  const requested = ['dependencies', 'devDependencies'].map((key) => fieldOf(fieldOf(manifest, key), 'setpoint'))
  return [resolved, ...requested].find((source) => typeof source === 'string')
}

async function pack(root: string): Promise<Buffer> {
  const entries: TarEntry[] = []
  for (const name of (await readdir(root, { recursive: true })).map(slashed).sort()) {
    if (name.startsWith('node_modules/') || !(await stat(join(root, name))).isFile()) continue
    const body = await readFile(join(root, name))
    entries.push({ header: { name: `package/${name}`, size: body.length, mtime: new Date(0) }, body })
  }
  return gzipSync(await packTar(entries))
}

/** `root` is the folder of the copy, and `project` that of the new project. */
export async function originOf(root: string, version: string, project: string): Promise<PackageSource> {
  const [host = root, ...installed] = root.split(`${sep}node_modules${sep}`)
  if (installed.length === 0) {
    const from = relative(root, project)
    const isInside = !from.startsWith('..') && !isAbsolute(from)
    return { specifier: `file:${slashed(isInside ? relative(project, root) : root)}`, linked: true }
  }
  const source = await recordedSource(host, root)
  if (source !== undefined) {
    const isFromRegistry = !/[:/]/.test(source) || source.endsWith(`/setpoint/-/setpoint-${version}.tgz`)
    if (isFromRegistry) return { specifier: version }
    if (/^(git|https?:)/.test(source)) return { specifier: source }
    const tarball = resolve(host, source.replace(/^file:/, ''))
    if (/\.(tgz|tar(\.gz)?)$/.test(tarball) && existsSync(tarball)) return { specifier: `file:${slashed(tarball)}` }
  }
  const path = `vendor/setpoint-${version}.tgz`
  return { specifier: `file:${path}`, vendored: { path, content: await pack(root) } }
}
