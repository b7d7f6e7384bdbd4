import { join, relative } from 'node:path'
import { writeFiles } from '../documents/files.ts'
import { loadOperator } from '../project/load.ts'
import { BASE_IMAGE, findProject } from '../project/project.ts'
import { ConfigError } from '../resource/errors.ts'
import { bundle } from './bundle.ts'
import { buildImage, pushImage } from './image.ts'
import { buildBundleImage } from './olm-image.ts'
import { note, print, progress } from './output.ts'
import { checkSetting, readPackage } from './settings.ts'

interface BuildFlags {
  readonly project?: string
  readonly image?: string
  readonly push?: boolean
  readonly base?: string
  readonly platform?: string
}

export async function build(flags: BuildFlags): Promise<void> {
  const { image, push, platform = 'linux/amd64' } = flags
  const needless = (['push', 'base', 'platform'] as const).find((flag) => flags[flag] && !image)
  if (needless) throw new ConfigError(`--${needless} needs --image <ref>.`)
  checkSetting('image', image, '--image')
  checkSetting('baseImage', flags.base, '--base')
  if (image?.includes('@')) throw new ConfigError('--image takes a tag. The digest is what the build gives you.')
  const project = findProject(flags.project)
  const { settings } = await readPackage(project)

  // Loading it first finds a broken declaration here, and not in a crashing pod.
  const [, content] = await progress(
    'Bundling',
    async () => [await loadOperator(project), await bundle(project)] as const,
  )
  const path = join(project, 'dist', 'operator.mjs')
  await writeFiles([{ path, content }])
  const built = `Built ${relative('.', path)} (${Math.round(content.length / 1024)} KiB)`
  if (!image) return print(built)

  note(built)
  const archive = join(project, 'dist', 'image.tar')
  const base = flags.base ?? settings.baseImage ?? BASE_IMAGE
  const digest = await progress(`Building ${image} on ${base}`, () =>
    buildImage({ content, image, base, platform, archive }),
  )
  if (push) await progress(`Pushing ${image}`, () => pushImage(archive, image))
  else
    note(
      `Wrote ${relative('.', archive)}. Load it with \`docker load -i\` or \`kind load image-archive\`, or add --push.`,
    )
  if (settings.olm) await buildBundleImage(project, { image, digest, platforms: [platform], push })
  const pinned = `${image}@${digest}`
  if (settings.image !== image && settings.image !== pinned) note(`To deploy it: setpoint generate --image ${image}`)
  print(pinned)
}
