/**
 * The versions of Kubernetes in the user's cache, a folder for each. A small file names the default, which is the
 * newest that its source had when last asked. So a start needs no network, and trying an old version changes no default.
 */
import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs'
import { basename, join } from 'node:path'
import writeFileAtomic from 'write-file-atomic'
import { messageOf } from '../resource/errors.ts'
import { condaCreate, findConda, newestOnConda } from './conda.ts'
import { type DownloadOptions, downloadRelease, newestRelease } from './releases.ts'
import { cacheFolder, fillOnce, findProgram } from './tool-cache.ts'
import { minorOf, newestFirst } from './version.ts'

/** Every process of a test run may ask for `latest`, so an answer is kept this long. */
const LATEST_HOLDS = 3_600_000

interface Source {
  readonly name: string
  /** Its newest minor version. */
  newest(): Promise<string>
  fill(folder: string, version: string): Promise<void>
}

interface CacheOptions extends DownloadOptions {
  readonly onNote: (message: string) => void
}

/** In order of preference. */
function sourcesFor(options: DownloadOptions): Source[] {
  const official: Source = {
    name: 'the official releases',
    newest: () => newestRelease(options),
    fill: (folder, version) => downloadRelease(folder, version, options),
  }
  const conda = options.platform === 'linux' && options.arch === 'x64' && findConda(options.env)
  if (!conda) return [official]
  const condaForge: Source = {
    name: `conda-forge with ${basename(conda)}`,
    newest: async () => minorOf(await newestOnConda(conda, 'kubernetes-server', options)),
    fill: (folder, version) =>
      condaCreate(conda, folder, [`kubernetes-server=${version}`, `kubernetes-client=${version}`, 'etcd'], options),
  }
  return [condaForge, official]
}

export class KubernetesCache {
  readonly root: string
  /** Why a fetch brought nothing. */
  readonly problems: Set<string> = new Set()
  readonly #options: CacheOptions
  readonly #suffix: string
  readonly #defaultFile: string

  constructor(options: CacheOptions) {
    this.#options = options
    this.root = cacheFolder(options.env)
    this.#suffix = `-${options.platform}-${options.arch}`
    this.#defaultFile = join(this.root, `kubernetes-default${this.#suffix}.txt`)
  }

  /** The folder with a version's programs, as a list of one or none. */
  binOf(version: string): string[] {
    return existsSync(this.#folderOf(version)) ? [join(this.#folderOf(version), 'bin')] : []
  }

  /** The same for the default version. */
  defaultBin(): string[] {
    const version = this.#default() ?? (this.#options.env.SETPOINT_OFFLINE ? this.#versions()[0] : undefined)
    return version ? this.binOf(version) : []
  }

  /** Fetches the newest version, makes it the default, and gives it. */
  async latest(): Promise<string | undefined> {
    const asked = statSync(this.#defaultFile, { throwIfNoEntry: false })?.mtimeMs ?? 0
    if (this.#default() && Date.now() - asked < LATEST_HOLDS) return this.#default()
    return (await this.#fetchFromAny()) ? this.#default() : this.#fallBack()
  }

  /** Fetches a version, or the newest as the default. A failure is added to `problems`. */
  async fetch(version?: string): Promise<void> {
    if (!(await this.#fetchFromAny(version)) && !version) await this.#fallBack()
  }

  async #fetchFromAny(wanted?: string): Promise<boolean> {
    const { env, signal, onNote } = this.#options
    if (env.SETPOINT_OFFLINE) this.problems.add('SETPOINT_OFFLINE is set, so nothing was fetched.')
    for (const source of env.SETPOINT_OFFLINE ? [] : sourcesFor(this.#options)) {
      try {
        const version = wanted ?? (await source.newest())
        const folder = this.#folderOf(version)
        if (!existsSync(folder)) {
          onNote(`Fetching Kubernetes ${version} from ${source.name} into ${folder}. This happens once.`)
          await fillOnce(folder, (draft) => source.fill(draft, version))
        }
        if (!['etcd', 'kube-apiserver'].every((name) => findProgram(name, [join(folder, 'bin')])))
          this.problems.add(`The cache is damaged: delete ${folder}.`)
        if (!wanted) await writeFileAtomic(this.#defaultFile, version)
        return true
      } catch (error) {
        signal?.throwIfAborted()
        this.problems.add(`From ${source.name}: ${messageOf(error)}`)
      }
    }
    return false
  }

  /** With no source in reach, the newest version in the cache becomes the default. */
  async #fallBack(): Promise<string | undefined> {
    const [version] = this.#versions()
    if (!version || this.#options.env.SETPOINT_OFFLINE) return version
    this.#options.onNote(`Using Kubernetes ${version} from the cache, since no source says what is newest.`)
    for (const problem of this.problems) this.#options.onNote(problem)
    await writeFileAtomic(this.#defaultFile, version)
    return version
  }

  #default(): string | undefined {
    const named = existsSync(this.#defaultFile) ? readFileSync(this.#defaultFile, 'utf8').trim() : undefined
    return this.#versions().find((version) => version === named)
  }

  /** Newest first. */
  #versions(): string[] {
    return (existsSync(this.root) ? readdirSync(this.root) : [])
      .filter((name) => name.endsWith(this.#suffix))
      .flatMap((name) => /^kubernetes-([\d.]+)-/.exec(name)?.[1] ?? [])
      .sort(newestFirst)
  }

  #folderOf(version: string): string {
    return join(this.root, `kubernetes-${version}${this.#suffix}`)
  }
}
