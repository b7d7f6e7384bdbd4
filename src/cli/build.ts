import type { Command } from 'commander'
import { join, relative } from 'node:path'
import { BASE_IMAGE, findProject } from '../project/project.ts'
import { ConfigError } from '../resource/errors.ts'
import { note, print, progress } from './output.ts'
import { projectOption, withExamples } from './program.ts'

interface BuildFlags {
  readonly project?: string
  readonly image?: string
  readonly push?: boolean
  readonly base?: string
  readonly platform?: string
}

async function build(flags: BuildFlags): Promise<void> {
  const { image, push, platform = 'linux/amd64' } = flags
  const needless = (['push', 'base', 'platform'] as const).find((flag) => flags[flag] && !image)
  if (needless) throw new ConfigError(`--${needless} needs --image <ref>.`)
  const [{ bundle }, { writeFiles }, { loadOperator }, { checkSetting, readPackage }] = await Promise.all([
    import('./bundle.ts'),
    import('../documents/files.ts'),
    import('../project/load.ts'),
    import('./settings.ts'),
  ])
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
  const { buildImage, pushImage } = await import('./image.ts')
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
  const pinned = `${image}@${digest}`
  if (settings.image !== image && settings.image !== pinned) note(`To deploy it: setpoint generate --image ${image}`)
  print(pinned)
}

export function register(program: Command): void {
  const command = program
    .command('build')
    .summary('bundle the operator into one file, or an image')
    .description(
      'Write dist/operator.mjs, which plain node runs with no node_modules. ' +
        'With --image, also make a non-root image with crane, and print its reference with the digest.',
    )
    .addOption(projectOption())
    .option('--image <ref>', 'also write this image to dist/image.tar')
    .option('--push', 'push the image to its registry')
    .option('--base <ref>', `the image with Node to build on (default: ${BASE_IMAGE})`)
    .option('--platform <os/arch>', "the image's platform (default: linux/amd64)")
    .action(build)
  withExamples(command, 'setpoint build', 'setpoint build --image registry.example.com/sites:1.0 --push')
}
