import { existsSync, mkdirSync, utimesSync } from 'node:fs'
import { join } from 'node:path'
import { packTar } from 'modern-tar'
import { beforeAll, expect, test } from 'vitest'
import { pushBase } from './fixtures/base-image.ts'
import { reservePort } from '../cluster/port.ts'
import { eventually } from '../testing/eventually.ts'
import { BIN, launch, newProject, put, read, setpoint, succeed, tempFolder } from './fixtures/command.ts'

const registry = `127.0.0.1:${(await reservePort()).port}`
const base = `${registry}/base:1`
const both = `${registry}/both:1`
const project = await newProject('imaged')
const cwd = tempFolder()
const crane = async (...args) => (await succeed('crane', args, { cwd })).trim()

beforeAll(async () => {
  launch('crane', ['registry', 'serve', '--address', registry])
  await eventually(() => fetch(`http://${registry}/v2/`))
  put(cwd, { 'base.tar': await packTar([{ header: { name: 'from-base', size: 4 }, body: 'here' }]) })
  await crane('append', '--oci-empty-base', '--new_layer', 'base.tar', '--new_tag', base)
  await crane('mutate', base, '--cmd', 'sh', '--tag', base)
  await pushBase(both, ['linux/amd64', 'linux/arm64/v8', 'linux/s390x'])
})

test('an image is reproducible, is pushed under its digest, and its entry point runs', async () => {
  const image = `${registry}/team/imaged:1`
  const built = await setpoint(project, 'build', '--image', image, '--base', base)
  expect(built.stdout).toMatch(new RegExp(`^${image}@sha256:[\\da-f]{64}\\n$`))
  expect(await crane('catalog', registry)).not.toContain('imaged')

  utimesSync(join(project, 'src/site.ts'), 0, 0)
  expect((await setpoint(project, 'build', '--image', image, '--base', base, '--push')).stdout).toBe(built.stdout)
  expect(`${image}@${await crane('digest', image)}\n`).toBe(built.stdout)

  const { config } = JSON.parse(await crane('config', image))
  expect(config).toMatchObject({ User: '65532:65532', Entrypoint: ['node', '/app/operator.mjs'] })
  expect(config.Cmd).toBeUndefined()
  const root = join(cwd, 'root')
  mkdirSync(root)
  await crane('export', image, 'files.tar')
  await succeed('tar', ['-xf', '../files.tar'], { cwd: root })
  expect(existsSync(join(root, 'from-base'))).toBe(true)
  expect(await succeed(config.Entrypoint[0], [root + config.Entrypoint[1], '--help'], { cwd: root })).toContain(
    'imaged',
  )
})

test("keeps a distroless base's own path to Node", async () => {
  const [distroless, image] = [`${registry}/distroless:1`, `${registry}/small:1`]
  await crane('mutate', base, '--entrypoint', '/nodejs/bin/node', '--tag', distroless)
  await setpoint(project, 'build', '--image', image, '--base', distroless, '--push')
  expect(JSON.parse(await crane('config', image)).config.Entrypoint).toEqual(['/nodejs/bin/node', '/app/operator.mjs'])
})

test('names a missing base, and a missing crane', async () => {
  const args = ['build', '--image', `${registry}/x:1`, '--base', `${registry}/absent:1`]
  expect(await setpoint(project, ...args)).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/error: Cannot read the base image .*absent:1/),
  })
  const { stderr } = await launch(process.execPath, [BIN, ...args], { cwd: project, env: { PATH: cwd } }).done
  expect(stderr).toContain('crane is not on PATH')
})

test('one tag holds amd64 and arm64, each on its own base, and the archive is for this machine', async () => {
  const image = `${registry}/team/multi:1`
  const build = (...flags) => setpoint(project, 'build', '--image', image, '--base', both, ...flags)
  const pushed = await build('--push')
  expect(pushed).toMatchObject({ code: 0, stderr: expect.not.stringContaining('warning') })
  expect(pushed.stdout).toBe(`${image}@${await crane('digest', image)}\n`)
  expect(read(project, 'dist/install.yml')).toContain(`image: ${pushed.stdout}`)
  expect(await crane('ls', `${registry}/team/multi`)).toBe('1')

  const { mediaType, manifests } = JSON.parse(await crane('manifest', image))
  expect(mediaType).toBe('application/vnd.oci.image.index.v1+json')
  expect(manifests.map(({ platform }) => platform.architecture).sort()).toEqual(['amd64', 'arm64'])
  for (const platform of ['linux/amd64', 'linux/arm64']) {
    await crane('export', `--platform=${platform}`, image, 'multi.tar')
    const file = (path) => succeed('tar', ['-xOf', 'multi.tar', path], { cwd })
    expect(await file('platform')).toContain(platform)
    expect(await file('app/operator.mjs')).toBe(read(project, 'dist/operator.mjs'))
  }
  const own = await crane('digest', `--platform=linux/${process.arch === 'arm64' ? 'arm64' : 'amd64'}`, image)
  expect(await crane('digest', `--tarball=${join(project, 'dist/image.tar')}`)).toBe(own)
  expect((await build('--push', '--platform=linux/arm64,linux/amd64')).stdout).toBe(pushed.stdout)
})

test('refuses a platform that a base of one platform is not for', async () => {
  const [single, image] = [`${registry}/single:1`, `${registry}/wrong:1`]
  await crane('mutate', base, '--set-platform=linux/amd64', '--tag', single)
  expect(await setpoint(project, 'build', '--image', image, '--base', single, '--platform=linux/arm64')).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/Cannot build for linux\/arm64: .* is only for linux\/amd64/),
  })
})

test('refuses a native addon, which would run on only one platform', async () => {
  const native = tempFolder({ 'src/operator.ts': "export default require('./fast.node')", 'src/fast.node': 'ELF' })
  expect(await setpoint(native, 'build', '--image', `${registry}/native:1`, '--base', both)).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/fast\.node[^]*A native addon cannot be bundled/),
  })
})
