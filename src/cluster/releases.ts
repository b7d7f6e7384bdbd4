/** Downloads the Kubernetes project's own builds. Nothing is unpacked or kept unless its checksum matches. */
import { execFile } from 'node:child_process'
import { createHash } from 'node:crypto'
import { createWriteStream } from 'node:fs'
import { chmod, mkdir, readdir, rename, rm } from 'node:fs/promises'
import { basename, join } from 'node:path'
import { text } from 'node:stream/consumers'
import { pipeline } from 'node:stream/promises'
import { promisify } from 'node:util'
import { ConfigError } from '../resource/errors.ts'
import { fieldOf, isJsonObject } from '../resource/json.ts'
import { download, type RequestOptions, withoutLogin } from './download.ts'
import { isReleaseOf, minorOf, newestFirst } from './version.ts'

const INDEX = 'https://raw.githubusercontent.com/kubernetes-sigs/controller-tools/HEAD/envtest-releases.yaml'
const RELEASES = 'https://dl.k8s.io'

export interface DownloadOptions extends RequestOptions {
  readonly platform: string
  readonly arch: string
  readonly onProgress?: (detail: string) => void
}

interface Archive {
  /** Such as `1.34.3`. */
  readonly release: string
  readonly url: string
  readonly hash: string
}

/** The newest minor version, such as `1.34`, that is released for this platform. */
export async function newestRelease(options: DownloadOptions): Promise<string> {
  return minorOf((await findArchive(undefined, options)).release)
}

/**
 * Puts etcd, kube-apiserver, kubectl and, on Linux, kube-controller-manager in `<folder>/bin`.
 *
 * @param version - Such as `1.34.3`, or `1.34` for its newest patch release.
 */
export async function downloadRelease(folder: string, version: string, options: DownloadOptions): Promise<void> {
  const { os, arch } = targetOf(options)
  const { release, url, hash } = await findArchive(version, options)
  const [bin, unpacked] = [join(folder, 'bin'), join(folder, 'unpacked')]
  for (const path of [bin, unpacked]) await mkdir(path, { recursive: true })

  await save(url, join(unpacked, 'archive.tar.gz'), 'sha512', hash, options)
  await promisify(execFile)('tar', ['-xzf', 'archive.tar.gz'], { cwd: unpacked })
  const files = await readdir(unpacked, { recursive: true })
  for (const name of ['etcd', 'kube-apiserver', 'kubectl']) {
    const file = files.find((path) => basename(path, '.exe') === name)
    if (!file) throw new ConfigError(`${withoutLogin(url)} holds no ${name}`)
    await rename(join(unpacked, file), join(bin, os === 'windows' ? `${name}.exe` : name))
  }
  await rm(unpacked, { recursive: true })

  if (os === 'linux') {
    const base = (options.env.SETPOINT_KUBERNETES_MIRROR || RELEASES).replace(/\/$/, '')
    const source = `${base}/v${release}/bin/linux/${arch}/kube-controller-manager`
    const [expected = ''] = (await download(`${source}.sha256`, options, text)).trim().split(/\s/)
    await save(source, join(bin, 'kube-controller-manager'), 'sha256', expected, options)
  }
  for (const name of await readdir(bin)) await chmod(join(bin, name), 0o755)
}

/** The platform in Go's words. */
function targetOf({ platform, arch }: DownloadOptions): { os: string; arch: string } {
  return { os: platform === 'win32' ? 'windows' : platform, arch: { x64: 'amd64', ppc64: 'ppc64le' }[arch] ?? arch }
}

/** The newest archive for this platform, of one version or of any. Alphas and release candidates do not count. */
async function findArchive(version: string | undefined, options: DownloadOptions): Promise<Archive> {
  const index = options.env.SETPOINT_ENVTEST_INDEX || INDEX
  const { os, arch } = targetOf(options)
  const { parseDocument } = await import('yaml')
  const document = parseDocument(await download(index, options, text), { schema: 'failsafe' })
  const releases = document.errors.length ? undefined : fieldOf(document.toJS(), 'releases')
  if (!isJsonObject(releases)) throw new ConfigError(`${withoutLogin(index)} is not an index of envtest releases`)
  const archives = Object.keys(releases)
    .filter((tag) => /^v\d+\.\d+\.\d+$/.test(tag))
    .sort(newestFirst)
    .flatMap((tag) => {
      const archive = fieldOf(releases[tag], `envtest-${tag}-${os}-${arch}.tar.gz`)
      const [url, hash] = [fieldOf(archive, 'selfLink'), fieldOf(archive, 'hash')]
      return typeof url === 'string' && typeof hash === 'string' ? [{ release: tag.slice(1), url, hash }] : []
    })
  const found = archives.find(({ release }) => !version || isReleaseOf(release, version))
  if (found) return found
  const newest = archives[0] ? `. Its newest is ${archives[0].release}` : ''
  throw new ConfigError(
    `${withoutLogin(index)} lists no Kubernetes ${version ? `${version} ` : ''}for ${os}-${arch}${newest}`,
  )
}

async function save(
  url: string,
  path: string,
  algorithm: 'sha256' | 'sha512',
  expected: string,
  options: DownloadOptions,
): Promise<void> {
  const megabytes = (bytes: number): number => Math.round(bytes / 1e6)
  const name = basename(withoutLogin(url))
  const hash = createHash(algorithm)
  await download(url, options, (response) => {
    const total = Number(response.headers['content-length'])
    async function* counted(chunks: AsyncIterable<Buffer>): AsyncIterable<Buffer> {
      let received = 0
      for await (const chunk of chunks) {
        hash.update(chunk)
        received += chunk.length
        options.onProgress?.(`${name}, ${megabytes(received)}${total ? ` of ${megabytes(total)}` : ''} MB`)
        yield chunk
      }
    }
    return pipeline(response, counted, createWriteStream(path))
  })
  if (hash.digest('hex') !== expected.toLowerCase())
    throw new ConfigError(`${withoutLogin(url)} does not match its ${algorithm} checksum, so it was discarded`)
}
