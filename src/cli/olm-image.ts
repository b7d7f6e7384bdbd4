/** The image of an OLM bundle: its files on no base, with its annotations as labels. Equal files give an equal digest. */
import { createHash } from 'node:crypto'
import { readdir, readFile } from 'node:fs/promises'
import { join, relative } from 'node:path'
import { packTar } from 'modern-tar'
import { writeFiles } from '../documents/files.ts'
import { fileError } from '../documents/text.ts'
import { parseImage } from '../manifests/manifest.ts'
import type { BundleAbout } from '../manifests/olm/about.ts'
import { renderBundle } from '../manifests/olm/bundle.ts'
import { GENERATED } from '../manifests/render.ts'
import type { OperatorDeclaration } from '../operator/declaration.ts'
import { ConfigError } from '../resource/errors.ts'
import { crane } from './image.ts'
import { readBundleAbout } from './olm-about.ts'
import { note, progress } from './output.ts'
import { readPackage } from './settings.ts'

/** The operator's image, which has just been built. */
interface BuiltImage {
  readonly image: string
  readonly digest: string
  /** Each as `os/arch`, or `os/arch/variant`. */
  readonly platforms: readonly string[]
  readonly push?: boolean
}

/** What a bundle is made from, apart from the operator's image. */
interface BundleSource {
  readonly project: string
  readonly operator: OperatorDeclaration
  readonly about: BundleAbout
  readonly added: Files
}

type Files = ReadonlyMap<string, string | Uint8Array>

const FOLDERS = ['manifests', 'metadata']

/** What people put beside the generated files, such as metadata/dependencies.yaml. */
async function addedFiles(bundle: string): Promise<Files> {
  const files = new Map<string, Buffer>()
  for (const folder of FOLDERS)
    for (const name of await readdir(join(bundle, folder)).catch(() => [])) {
      if (name.startsWith('.')) continue
      const path = join(bundle, folder, name)
      const bytes = await readFile(path).catch((error: unknown) => Promise.reject(fileError('read', path, error)))
      if (!bytes.toString().startsWith(GENERATED.trimEnd())) files.set(`${folder}/${name}`, bytes)
    }
  return files
}

function tarOf(files: Files, folders: readonly string[] = []): Promise<Uint8Array> {
  const mtime = new Date(0)
  return packTar([
    ...folders.map((name) => ({
      header: { name: `${name}/`, type: 'directory' as const, size: 0, mode: 0o755, mtime },
    })),
    ...[...files.keys()].sort().map((name) => {
      const body = Buffer.from(files.get(name) ?? '')
      return { header: { name, size: body.length, mode: 0o644, mtime }, body }
    }),
  ])
}

/** In the format of `docker save`. It is written here because crane sets labels only on an image in a registry. */
async function archiveOf(files: Files, labels: Readonly<Record<string, string>>, image: string): Promise<Buffer> {
  const layer = await tarOf(files, FOLDERS)
  const config = {
    // Nothing in it runs, so the platform is only a formality.
    architecture: 'amd64',
    os: 'linux',
    config: { Labels: labels },
    rootfs: { type: 'layers', diff_ids: [`sha256:${createHash('sha256').update(layer).digest('hex')}`] },
  }
  const manifest = [{ Config: 'config.json', RepoTags: [image], Layers: ['layer.tar'] }]
  const entries = {
    'config.json': JSON.stringify(config),
    'layer.tar': layer,
    'manifest.json': JSON.stringify(manifest),
  }
  return Buffer.from(await tarOf(new Map(Object.entries(entries))))
}

/** OLM knows a release only by the bundle's version, so it would never upgrade to a second bundle with the same one. */
function checkTag(image: string, version: string): void {
  const tagged = /^v?(\d+\.\d+\.\d+(-.+)?)$/.exec(parseImage(image)?.tag ?? '')?.[1]
  if (tagged && tagged !== version)
    throw new ConfigError(
      `Cannot push ${image}: its OLM bundle would have the version ${version}, from package.json. ` +
        `Set "version" there to ${tagged} and run \`setpoint generate\`, or use the tag ${version}.`,
    )
}

/** Finds whatever would stop the bundle before the operator's image is pushed, so that no release is left half done. */
export async function readBundleSource(
  project: string,
  operator: OperatorDeclaration,
  { image, push }: Pick<BuiltImage, 'image' | 'push'>,
): Promise<BundleSource> {
  const about = await readBundleAbout(project, await readPackage(project))
  if (push) checkTag(image, about.version)
  await renderBundle(operator, about)
  return { project, operator, about, added: await addedFiles(join(project, 'install', 'bundle')) }
}

/** Builds `<repository>-bundle:<tag>`, whose bundle installs the operator's image. */
export async function buildBundleImage(
  { project, operator, about, added }: BundleSource,
  { image, digest, platforms, push }: BuiltImage,
): Promise<void> {
  const { repository = image, tag = 'latest' } = parseImage(image) ?? {}
  const { files, annotations } = await renderBundle(operator, {
    ...about,
    // Only a registry can be asked for an image by its digest. One that was loaded onto a node has just its tag.
    image: push ? `${repository}@${digest}` : image,
    architectures: platforms.flatMap((platform) => platform.split('/')[1] ?? []),
  })
  const name = `${repository}-bundle:${tag}`
  const archive = join(project, 'dist', 'bundle.tar')
  const all = new Map([...added, ...files])
  await writeFiles([{ path: archive, content: await archiveOf(all, annotations, name) }])
  if (!push) return note(`Wrote the OLM bundle's image ${name} to ${relative('.', archive)}.`)
  const pushed = await progress(`Pushing ${name}`, () => crane(`push ${name}`, ['push', archive, name]))
  note(`Pushed the OLM bundle ${pushed}`)
}
