import { join, relative } from 'node:path'
import { writeFiles } from '../documents/files.ts'
import { renderRelease } from '../manifests/render.ts'
import { loadOperator } from '../project/load.ts'
import { BASE_IMAGE, findProject } from '../project/project.ts'
import { ConfigError } from '../resource/errors.ts'
import { bundle } from './bundle.ts'
import { buildImage, platformsOf } from './image.ts'
import { buildBundleImage, readBundleSource } from './olm-image.ts'
import { note, print, progress, warn } from './output.ts'
import { choosePlatforms } from './platforms.ts'
import { checkSetting, readPackage } from './settings.ts'

interface BuildFlags {
  readonly project?: string
  readonly image?: string
  readonly push?: boolean
  readonly base?: string
  readonly platform?: string
}

export async function build(flags: BuildFlags): Promise<void> {
  const { image, push = false } = flags
  const needless = (['push', 'base', 'platform'] as const).find((flag) => flags[flag] && !image)
  if (needless) throw new ConfigError(`--${needless} needs --image <ref>.`)
  checkSetting('image', image, '--image')
  checkSetting('baseImage', flags.base, '--base')
  if (image?.includes('@')) throw new ConfigError('--image takes a tag. The digest is what the build gives you.')
  const project = findProject(flags.project)
  const { settings } = await readPackage(project)

  // Loading it first finds a broken declaration here, and not in a crashing pod.
  const [operator, content] = await progress(
    'Bundling',
    async () => [await loadOperator(project), await bundle(project)] as const,
  )
  const path = join(project, 'dist', 'operator.mjs')
  await writeFiles([{ path, content }])
  const built = `Built ${relative('.', path)} (${Math.round(content.length / 1024)} KiB)`
  if (!image) return print(built)

  note(built)
  const olm = settings.olm && (await readBundleSource(project, operator, { image, push }))
  const archive = join(project, 'dist', 'image.tar')
  const base = flags.base ?? settings.baseImage ?? BASE_IMAGE
  const offered = await platformsOf(base)
  const { platforms, warning } = choosePlatforms({ flag: flags.platform, push, base, offered, arch: process.arch })
  if (warning) warn(warning)
  const digest = await progress(
    `${push ? 'Pushing' : 'Building'} ${image} on ${base}, for ${platforms.join(' and ')}`,
    () => buildImage({ content, image, base, platforms, archive, push }),
  )
  const pinned = `${image}@${digest}`
  if (push) {
    const release = join(project, 'dist', 'install.yml')
    await writeFiles([{ path: release, content: await renderRelease(operator, { ...settings, image: pinned }) }])
    note(`Wrote ${relative('.', release)}, which installs this image with one \`kubectl apply --server-side -f\`.`)
  } else
    note(
      `Wrote ${relative('.', archive)}. Load it with \`docker load -i\` or \`kind load image-archive\`, or add --push.`,
    )
  if (olm) await buildBundleImage(olm, { image, digest, platforms: platforms.toSorted(), push })
  if (settings.image !== image && settings.image !== pinned) note(`To deploy it: setpoint generate --image ${image}`)
  print(pinned)
}
