/** Builds images with crane and no daemon. The same bundle on the same base gives the same digest. */
import { execFile } from 'node:child_process'
import { mkdtemp, rename, rm, writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { packTar } from 'modern-tar'
import { ConfigError } from '../resource/errors.ts'

interface ImageBuild {
  /** The bundle. */
  readonly content: string
  readonly image: string
  readonly base: string
  readonly platform: string
  /** Where to write the image. */
  readonly archive: string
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

/** Distroless images keep Node off PATH, and name it in their entry point. */
async function nodeIn(base: string, platform: string): Promise<string> {
  const text = await crane(`read the base image ${base}`, ['config', `--platform=${platform}`, base])
  const { config } = JSON.parse(text) as { config?: { Entrypoint?: string[] | null } }
  const first = config?.Entrypoint?.[0]
  return first?.endsWith('/node') ? first : 'node'
}

/** Resolves with the image's digest. */
export async function buildImage({ content, image, base, platform, archive }: ImageBuild): Promise<string> {
  const node = await nodeIn(base, platform)
  const folder = await mkdtemp(`${archive}-`)
  try {
    const [body, mtime] = [Buffer.from(content), new Date(0)]
    const layer = await packTar([
      { header: { name: 'app/', type: 'directory', size: 0, mode: 0o755, mtime } },
      { header: { name: 'app/operator.mjs', size: body.length, mode: 0o644, mtime }, body },
    ])
    await writeFile(join(folder, 'layer.tar'), layer)
    // The paths are relative, because crane splits some of them at commas.
    const files = ['--append=layer.tar', '--output=image.tar']
    const config = [`--entrypoint=${node},/app/operator.mjs`, '--user=65532:65532', '--workdir=/app']
    await crane(
      `build ${image}`,
      ['mutate', base, `--platform=${platform}`, `--tag=${image}`, ...files, ...config],
      folder,
    )
    await rename(join(folder, 'image.tar'), archive)
  } finally {
    await rm(folder, { recursive: true, force: true })
  }
  return crane(`read ${archive}`, ['digest', `--tarball=${archive}`])
}

/** Pushes the archive itself, so that the registry holds the digest that `buildImage` gave. */
export async function pushImage(archive: string, image: string): Promise<void> {
  await crane(`push ${image}`, ['push', archive, image])
}
