import { existsSync, mkdirSync, utimesSync } from 'node:fs'
import { join } from 'node:path'
import { packTar } from 'modern-tar'
import { beforeAll, expect, test } from 'vitest'
import { reservePort } from '../cluster/port.ts'
import { eventually } from '../testing/eventually.ts'
import { BIN, launch, newProject, put, setpoint, succeed, tempFolder } from './fixtures/command.ts'

const registry = `127.0.0.1:${(await reservePort()).port}`
const base = `${registry}/base:1`
const project = await newProject('imaged')
const cwd = tempFolder()
const crane = async (...args) => (await succeed('crane', args, { cwd })).trim()

beforeAll(async () => {
  launch('crane', ['registry', 'serve', '--address', registry])
  await eventually(() => fetch(`http://${registry}/v2/`))
  put(cwd, { 'base.tar': await packTar([{ header: { name: 'from-base', size: 4 }, body: 'here' }]) })
  await crane('append', '--oci-empty-base', '--new_layer', 'base.tar', '--new_tag', base)
  await crane('mutate', base, '--cmd', 'sh', '--tag', base)
})

test('an image is reproducible, is pushed under its digest, and its entry point runs', async () => {
  const image = `${registry}/team/imaged:1`
  const built = await setpoint(project, 'build', '--image', image, '--base', base)
  expect(built.stdout).toMatch(new RegExp(`^${image}@sha256:[\\da-f]{64}\\n$`))
  expect(await crane('catalog', registry)).toBe('base')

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
