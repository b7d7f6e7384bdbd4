/** Builds images with crane and no daemon. The same bundle on the same base gives the same digest. */
import { execFile } from 'node:child_process'
import { mkdtemp, rename, rm, writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { packTar } from 'modern-tar'
import { parseImage } from '../manifests/manifest.ts'
import { ConfigError } from '../resource/errors.ts'

interface ImageBuild {
  /** The bundle. It holds no machine code, so it is the same on every platform. */
  readonly content: string
  readonly image: string
  readonly base: string
  /** The first is written to `archive`. More than one needs `push`. */
  readonly platforms: readonly string[]
  readonly archive: string
  readonly push: boolean
}

/** How an index, and an image's own configuration, name a platform. */
interface Platform {
  readonly os?: string
  readonly architecture?: string
  readonly variant?: string
}

export function crane(goal: string, args: readonly string[], cwd?: string): Promise<string> {
  return new Promise((resolve, reject) =>
    execFile('crane', args, { cwd }, (error, stdout, stderr) => {
      if (!error) return resolve(stdout.trim())
      const cause =
        error.code === 'ENOENT'
          ? 'crane is not on PATH. Install it from github.com/google/go-containerregistry, ' +
            "or run `docker build .` with the project's Dockerfile."
          : (/^Error: (.*)/ms.exec(stderr)?.[1] ?? (stderr || error.message)).trim()
      const remedy = /UNAUTHORIZED|DENIED/.test(cause) ? '\nCheck the name, and sign in with `crane auth login`.' : ''
      reject(new ConfigError(`Cannot ${goal}: ${cause}${remedy}`))
    }),
  )
}

/** What an image can run on, such as `linux/arm64/v8`. It is empty for an image that does not say. */
export async function platformsOf(base: string): Promise<string[]> {
  const read = async (part: string): Promise<unknown> =>
    JSON.parse(await crane(`read the base image ${base}`, [part, base]))
  const { manifests } = (await read('manifest')) as { manifests?: { platform?: Platform }[] }
  const platforms = manifests?.map(({ platform = {} }) => platform) ?? [(await read('config')) as Platform]
  // Docker lists its attestations as images for the platform unknown/unknown.
  return platforms
    .filter(({ architecture }) => architecture && architecture !== 'unknown')
    .map(({ os, architecture, variant }) => [os, architecture, variant].filter(Boolean).join('/'))
}

/** Distroless images keep Node off PATH, and name it in their entry point. */
async function nodeIn(base: string, platform: string): Promise<string> {
  const text = await crane(`read the base image ${base}`, ['config', `--platform=${platform}`, base])
  const { config } = JSON.parse(text) as { config?: { Entrypoint?: string[] | null } }
  const first = config?.Entrypoint?.[0]
  return first?.endsWith('/node') ? first : 'node'
}

/** Writes one platform's image to `file` in `folder`, which holds the layer, and resolves with its digest. */
async function writeImage(
  { image, base }: ImageBuild,
  platform: string,
  folder: string,
  file: string,
): Promise<string> {
  const node = await nodeIn(base, platform)
  // The paths are relative, because crane splits some of them at commas.
  const files = ['--append=layer.tar', `--output=${file}`]
  const config = [`--entrypoint=${node},/app/operator.mjs`, '--user=65532:65532', '--workdir=/app']
  const goal = `build ${image} for ${platform}`
  await crane(goal, ['mutate', base, `--platform=${platform}`, `--tag=${image}`, ...files, ...config], folder)
  return crane(goal, ['digest', `--tarball=${file}`], folder)
}

/**
 * Resolves with the digest of the image, or for several platforms with that of the index which lists their images.
 * The tag moves last, so a build that fails halfway leaves it where it was.
 */
export async function buildImage(build: ImageBuild): Promise<string> {
  const { content, image, platforms, archive, push } = build
  const folder = await mkdtemp(`${archive}-`)
  try {
    const [body, mtime] = [Buffer.from(content), new Date(0)]
    const layer = await packTar([
      { header: { name: 'app/', type: 'directory', size: 0, mode: 0o755, mtime } },
      { header: { name: 'app/operator.mjs', size: body.length, mode: 0o644, mtime }, body },
    ])
    await writeFile(join(folder, 'layer.tar'), layer)
    const digests: string[] = []
    for (const [index, platform] of platforms.entries()) {
      const file = `${index}.tar`
      const digest = await writeImage(build, platform, folder, file)
      if (push) await pushImage(join(folder, file), platforms.length > 1 ? byDigest(image, digest) : image)
      digests.push(digest)
    }
    await rename(join(folder, '0.tar'), archive)
    const [only = '', second] = digests
    return second ? await pushIndex(digests, image) : only
  } finally {
    await rm(folder, { recursive: true, force: true })
  }
}

/** Pushes the archive itself, so that the registry holds the same digest. */
async function pushImage(archive: string, image: string): Promise<void> {
  await crane(`push ${image}`, ['push', archive, image])
}

function byDigest(image: string, digest: string): string {
  return `${parseImage(image)?.repository}@${digest}`
}

/** Tags an OCI index of images that are in the registry, and resolves with its digest. */
async function pushIndex(digests: readonly string[], image: string): Promise<string> {
  // Sorted, so that the digest does not depend on which platform the building machine has.
  const manifests = digests.toSorted().map((digest) => `--manifest=${byDigest(image, digest)}`)
  const pushed = await crane(`push ${image}`, ['index', 'append', `--tag=${image}`, ...manifests])
  return pushed.slice(pushed.lastIndexOf('@') + 1)
}
