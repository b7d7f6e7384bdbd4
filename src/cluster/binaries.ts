/** Finds the programs of a local cluster, and fetches them if this machine has none. */
import { dirname } from 'node:path'
import { ConfigError } from '../resource/errors.ts'
import { KubernetesCache } from './kubernetes-cache.ts'
import { findProgram, pathFolders } from './tool-cache.ts'
import { isReleaseOf, minorOf, parseVersion, releaseOf } from './version.ts'

/** The paths of a local cluster's programs. */
export interface Binaries {
  readonly etcd: string
  readonly apiServer: string
  readonly controllerManager?: string
  readonly kubectl?: string
}

/** Where a slow start reports its progress. */
export interface Reporting {
  /** Gets what a person should know, a line at a time. Default: written to stderr. */
  readonly onNote?: (message: string) => void
  /** Gets how far a download is, many times a second. Default: a note every five seconds. */
  readonly onProgress?: (detail: string) => void
}

/** Which Kubernetes a local cluster runs. */
export interface VersionChoice {
  /**
   * Such as `'1.34'`, `'1.34.3'` or `'latest'`. Default: `SETPOINT_KUBERNETES_VERSION`, or else the one on `PATH`,
   * or else the newest that there was when the first one was fetched.
   */
  readonly kubernetesVersion?: string
}

export interface BinaryOptions extends Reporting, VersionChoice {
  readonly signal?: AbortSignal
  readonly env?: NodeJS.ProcessEnv
  readonly platform?: string
  readonly arch?: string
}

export function noteOnStderr(message: string): void {
  process.stderr.write(`${message}\n`)
}

function everyFiveSeconds(say: (detail: string) => void): (detail: string) => void {
  let last = performance.now()
  return (detail) => {
    if (performance.now() - last < 5000) return
    last = performance.now()
    say(detail)
  }
}

/** Looks in `KUBEBUILDER_ASSETS`, on `PATH` and in the user's cache, and downloads into the cache if they have none. */
export async function findBinaries(options: BinaryOptions = {}): Promise<Binaries> {
  const { env = process.env, platform = process.platform, arch = process.arch, onNote = noteOnStderr, signal } = options
  const { onProgress = everyFiveSeconds(onNote) } = options
  const chosen = chosenVersion(options, env)
  const cache = new KubernetesCache({ env, platform, arch, signal, onNote, onProgress })
  const assets = env.KUBEBUILDER_ASSETS ? [env.KUBEBUILDER_ASSETS] : []
  if (assets.length && !findProgram('kube-apiserver', assets))
    onNote(`KUBEBUILDER_ASSETS is ${assets[0]}, which holds no kube-apiserver. Looking elsewhere.`)
  const own = [...assets, ...pathFolders(env)]

  const version = chosen === 'latest' ? await cache.latest() : chosen
  const find = async (): Promise<Partial<Binaries>> => {
    if (version) return programsOf(version, cache.binOf(version), own)
    return chosen ? {} : defaultPrograms(own, cache)
  }
  let found = await find()
  if (!(found.etcd && found.apiServer) && (version || !chosen)) {
    await cache.fetch(version)
    found = await find()
  }
  const { etcd, apiServer } = found
  if (etcd && apiServer) return { ...found, etcd, apiServer }
  const missing = [...(etcd ? [] : ['etcd']), ...(apiServer ? [] : [`kube-apiserver ${version ?? ''}`.trim()])]
  throw new ConfigError(
    [
      `Cannot start a local cluster: found no ${missing.join(' and ')} in KUBEBUILDER_ASSETS, on PATH or in ${cache.root}.`,
      ...cache.problems,
      `${chosen ? 'Choose another version, put' : 'Put'} etcd and kube-apiserver on PATH, or set KUBEBUILDER_ASSETS to their folder.`,
    ].join('\n'),
  )
}

function chosenVersion({ kubernetesVersion }: VersionChoice, env: NodeJS.ProcessEnv): string | undefined {
  if (kubernetesVersion !== undefined) return parseVersion(kubernetesVersion)
  const variable = env.SETPOINT_KUBERNETES_VERSION
  return variable ? parseVersion(variable, 'SETPOINT_KUBERNETES_VERSION') : undefined
}

/** Each program from the first folder that has it. */
function programsIn(folders: readonly string[]): Partial<Binaries> {
  return {
    etcd: findProgram('etcd', folders),
    apiServer: findProgram('kube-apiserver', folders),
    controllerManager: findProgram('kube-controller-manager', folders),
    kubectl: findProgram('kubectl', folders),
  }
}

/** The user's own programs, and from the cache what they lack. */
async function defaultPrograms(own: string[], cache: KubernetesCache): Promise<Partial<Binaries>> {
  const found = programsIn([...own, ...cache.defaultBin()])
  const { apiServer, controllerManager } = programsIn(own)
  if (!apiServer || controllerManager) return found
  // A controller manager that is newer than its API server writes what that refuses, such as a Job's conditions.
  const minor = minorOf(await releaseOf(apiServer))
  return minor ? { ...found, controllerManager: findProgram('kube-controller-manager', cache.binOf(minor)) } : found
}

/** The programs of one version. Those of the user's own count only if they report that version. */
async function programsOf(version: string, cached: string[], own: string[]): Promise<Partial<Binaries>> {
  const matching = async (name: string): Promise<string | undefined> => {
    const fetched = findProgram(name, cached)
    if (fetched) return fetched
    for (const program of new Set(own.flatMap((folder) => findProgram(name, [folder]) ?? [])))
      if (isReleaseOf(await releaseOf(program), version)) return program
    return undefined
  }
  const [apiServer, controllerManager] = await Promise.all(['kube-apiserver', 'kube-controller-manager'].map(matching))
  const beside = apiServer ? [dirname(apiServer)] : []
  return { ...programsIn([...beside, ...own]), apiServer, controllerManager }
}
