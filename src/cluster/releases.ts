/** Downloads the Kubernetes project's own builds. Nothing is unpacked or kept unless its checksum matches. */
import { execFile } from 'node:child_process'
import { createHash } from 'node:crypto'
import { createWriteStream } from 'node:fs'
import { chmod, mkdir, readdir, rename, rm } from 'node:fs/promises'
import { basename, join } from 'node:path'
import { pipeline } from 'node:stream/promises'
import { promisify } from 'node:util'
import { ConfigError, messageOf } from '../resource/errors.ts'
import { fieldOf, isJsonObject } from '../resource/json.ts'

const INDEX = 'https://raw.githubusercontent.com/kubernetes-sigs/controller-tools/HEAD/envtest-releases.yaml'
const RELEASES = 'https://dl.k8s.io'

export interface DownloadOptions {
  /** Such as `1.34`. Its newest patch release is taken. */
  readonly minor: string
  readonly platform: string
  readonly arch: string
  readonly env: NodeJS.ProcessEnv
  readonly signal?: AbortSignal
  readonly onProgress?: (detail: string) => void
}

/** Puts etcd, kube-apiserver, kubectl and, on Linux, kube-controller-manager in `<folder>/bin`. */
export async function downloadRelease(folder: string, options: DownloadOptions): Promise<void> {
  const os = options.platform === 'win32' ? 'windows' : options.platform
  const arch = { x64: 'amd64', ppc64: 'ppc64le' }[options.arch] ?? options.arch
  const { version, url, hash } = await findArchive(`${os}-${arch}`, options)
  const [bin, unpacked] = [join(folder, 'bin'), join(folder, 'unpacked')]
  for (const path of [bin, unpacked]) await mkdir(path, { recursive: true })

  await download(url, join(unpacked, 'archive.tar.gz'), 'sha512', hash, options)
  await promisify(execFile)('tar', ['-xzf', 'archive.tar.gz'], { cwd: unpacked })
  const files = await readdir(unpacked, { recursive: true })
  for (const name of ['etcd', 'kube-apiserver', 'kubectl']) {
    const file = files.find((path) => basename(path, '.exe') === name)
    if (!file) throw new ConfigError(`${url} holds no ${name}`)
    await rename(join(unpacked, file), join(bin, os === 'windows' ? `${name}.exe` : name))
  }
  await rm(unpacked, { recursive: true })

  if (os === 'linux') {
    const base = (options.env.SETPOINT_KUBERNETES_MIRROR || RELEASES).replace(/\/$/, '')
    const source = `${base}/${version}/bin/linux/${arch}/kube-controller-manager`
    const [expected = ''] = (await (await request(`${source}.sha256`, options)).text()).trim().split(/\s/)
    await download(source, join(bin, 'kube-controller-manager'), 'sha256', expected, options)
  }
  for (const name of await readdir(bin)) await chmod(join(bin, name), 0o755)
}

async function findArchive(
  target: string,
  options: DownloadOptions,
): Promise<{ version: string; url: string; hash: string }> {
  const index = options.env.SETPOINT_ENVTEST_INDEX || INDEX
  const { parseDocument } = await import('yaml')
  const document = parseDocument(await (await request(index, options)).text(), { schema: 'failsafe' })
  const releases = document.errors.length ? undefined : fieldOf(document.toJS(), 'releases')
  if (!isJsonObject(releases)) throw new ConfigError(`${index} is not an index of envtest releases`)
  const versions = Object.keys(releases)
    .filter((version) => version.replace(/\.\d+$/, '') === `v${options.minor}`)
    .sort((a, b) => b.localeCompare(a, 'en', { numeric: true }))
  for (const version of versions) {
    const archive = fieldOf(releases[version], `envtest-${version}-${target}.tar.gz`)
    const [url, hash] = [fieldOf(archive, 'selfLink'), fieldOf(archive, 'hash')]
    if (typeof url === 'string' && typeof hash === 'string') return { version, url, hash }
  }
  throw new ConfigError(`${index} lists no Kubernetes ${options.minor} for ${target}`)
}

async function request(url: string, { signal }: DownloadOptions): Promise<Response> {
  const response = await fetch(url, { signal }).catch((error: unknown) => {
    throw failedDownload(url, error)
  })
  if (response.ok) return response
  await response.body?.cancel()
  throw failedDownload(url, `HTTP ${response.status}`)
}

function failedDownload(url: string, error: unknown): ConfigError {
  return new ConfigError(`cannot download ${url}: ${messageOf((error instanceof Error && error.cause) || error)}`)
}

async function download(
  url: string,
  path: string,
  algorithm: 'sha256' | 'sha512',
  expected: string,
  options: DownloadOptions,
): Promise<void> {
  const { body, headers } = await request(url, options)
  const megabytes = (bytes: number): number => Math.round(bytes / 1e6)
  const total = Number(headers.get('content-length'))
  const hash = createHash(algorithm)
  async function* counted(): AsyncIterable<Uint8Array> {
    let received = 0
    for await (const chunk of body ?? []) {
      hash.update(chunk)
      received += chunk.length
      options.onProgress?.(`${basename(url)}, ${megabytes(received)}${total ? ` of ${megabytes(total)}` : ''} MB`)
      yield chunk
    }
  }
  await pipeline(counted, createWriteStream(path)).catch((error: unknown) => {
    throw failedDownload(url, error)
  })
  if (hash.digest('hex') !== expected.toLowerCase())
    throw new ConfigError(`${url} does not match its ${algorithm} checksum, so it was discarded`)
}
