import { basename, join } from 'node:path'
import { ConfigError, messageOf } from '../resource/errors.ts'
import { condaCreate, findConda } from './conda.ts'
import { downloadRelease } from './releases.ts'
import { cacheFolder, fillOnce, findProgram, pathFolders } from './tool-cache.ts'

export const MINOR = '1.34'
const PACKAGES = [`kubernetes-server=${MINOR}`, `kubernetes-client=${MINOR}`, 'etcd']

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

export interface BinaryOptions extends Reporting {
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
  const cached = join(cacheFolder(env), `kubernetes-${MINOR}-${platform}-${arch}`)
  const assets = env.KUBEBUILDER_ASSETS ? [env.KUBEBUILDER_ASSETS] : []
  if (assets.length && !findProgram('kube-apiserver', assets))
    onNote(`KUBEBUILDER_ASSETS is ${assets[0]}, which holds no kube-apiserver. Looking elsewhere.`)
  const find = (name: string): string | undefined =>
    findProgram(name, [...assets, ...pathFolders(env), join(cached, 'bin')])

  const conda = platform === 'linux' && arch === 'x64' ? findConda(env) : undefined
  const sources = new Map<string, (draft: string) => Promise<void>>()
  if (conda) sources.set(`conda-forge with ${basename(conda)}`, (draft) => condaCreate(conda, draft, PACKAGES, options))
  sources.set('the official releases', (draft) =>
    downloadRelease(draft, { env, platform, arch, signal, onProgress, minor: MINOR }),
  )
  const problems = env.SETPOINT_OFFLINE ? ['SETPOINT_OFFLINE is set, so nothing was fetched.'] : []
  for (const [source, fill] of env.SETPOINT_OFFLINE ? [] : sources) {
    if (find('etcd') && find('kube-apiserver')) break
    onNote(`Fetching Kubernetes ${MINOR} from ${source} into ${cached}. This happens once.`)
    await fillOnce(cached, fill).then(
      () => problems.push(`The cache is damaged: delete ${cached}.`),
      (error: unknown) => problems.push(`From ${source}: ${messageOf(error)}`),
    )
    signal?.throwIfAborted()
  }

  const [etcd, apiServer] = [find('etcd'), find('kube-apiserver')]
  if (etcd && apiServer)
    return { etcd, apiServer, controllerManager: find('kube-controller-manager'), kubectl: find('kubectl') }
  const missing = ['etcd', 'kube-apiserver'].filter((name) => !find(name)).join(' and ')
  throw new ConfigError(
    [
      `Cannot start a local cluster: found no ${missing} in KUBEBUILDER_ASSETS, on PATH or in ${cached}.`,
      ...new Set(problems),
      'Put etcd, kube-apiserver and kube-controller-manager on PATH, or set KUBEBUILDER_ASSETS to their folder.',
    ].join('\n'),
  )
}
