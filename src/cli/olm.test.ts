import { existsSync, mkdirSync } from 'node:fs'
import { join } from 'node:path'
import { packTar } from 'modern-tar'
import { expect, test } from 'vitest'
import { parse } from 'yaml'
import { reservePort } from '../cluster/port.ts'
import { eventually } from '../testing/eventually.ts'
import { edit, launch, newProject, put, read, setpoint, snapshot, succeed, tempFolder } from './fixtures/command.ts'
import { readBundleAbout } from './olm-about.ts'
import { readPackage } from './settings.ts'

async function aboutOf(json, olmBundle, files) {
  const folder = tempFolder({ 'package.json': { version: '1.0.0', ...json, setpoint: { olmBundle } }, ...files })
  return readBundleAbout(folder, await readPackage(folder))
}

test('--olm is remembered and checked, and --no-olm leaves what people added', async () => {
  const project = await newProject('listed')
  expect((await setpoint(project, 'generate', '--olm')).stdout).toContain('install/bundle/metadata/annotations.yaml')
  expect((await setpoint(project, 'generate', '--check')).code).toBe(0)
  edit(project, 'samples/site.yaml', /name: .*/, 'name: renamed')
  expect((await setpoint(project, 'generate', '--check')).stderr).toContain(
    'Out of date: install/bundle/manifests/listed.clusterserviceversion.yaml.',
  )
  put(project, { 'install/bundle/metadata/dependencies.yaml': 'dependencies: []\n' })
  await setpoint(project, 'generate', '--no-olm')
  expect(Object.keys(snapshot(join(project, 'install/bundle')))).toEqual(['metadata/dependencies.yaml'])
  expect(existsSync(join(project, 'install/bundle/manifests'))).toBe(false)
})

test("build pushes the bundle's image, which names the operator's by its digest", async () => {
  const [project, cwd] = [await newProject('shipped'), tempFolder()]
  const registry = `127.0.0.1:${(await reservePort()).port}`
  const crane = async (...args) => (await succeed('crane', args, { cwd })).trim()
  launch('crane', ['registry', 'serve', '--address', registry])
  await eventually(() => fetch(`http://${registry}/v2/`))
  put(cwd, { 'base.tar': await packTar([{ header: { name: 'from-base', size: 4 }, body: 'here' }]) })
  await crane('append', '--oci-empty-base', '--new_layer', 'base.tar', '--new_tag', `${registry}/base:1`)
  await crane('mutate', `${registry}/base:1`, '--set-platform=linux/arm64')
  await setpoint(project, 'generate', '--olm')
  put(project, { 'install/bundle/metadata/dependencies.yaml': 'dependencies: []\n' })

  const flags = ['--base', `${registry}/base:1`, '--platform=linux/arm64', '--push']
  // A tag that names another version than the bundle's stops the release before anything is pushed.
  const mistagged = await setpoint(project, 'build', '--image', `${registry}/shipped:v0.2.0`, ...flags)
  expect(mistagged.stderr).toContain('its OLM bundle would have the version 0.1.0')
  expect(await crane('catalog', registry)).toBe('base')

  const { stderr } = await setpoint(project, 'build', '--image', `${registry}/shipped:1`, ...flags)
  const image = `${registry}/shipped-bundle:1`
  expect(stderr).toContain(`Pushed the OLM bundle ${registry}/shipped-bundle@${await crane('digest', image)}`)
  await crane('validate', '--remote', image)
  const root = join(cwd, 'root')
  mkdirSync(root)
  await crane('export', image, 'files.tar')
  await succeed('tar', ['-xf', '../files.tar'], { cwd: root })
  expect(Object.keys(snapshot(root)).sort()).toEqual(Object.keys(snapshot(join(project, 'install/bundle'))).sort())
  expect(JSON.parse(await crane('config', image)).config.Labels).toEqual(
    parse(read(root, 'metadata/annotations.yaml')).annotations,
  )
  const { metadata, spec } = parse(read(root, 'manifests/shipped.clusterserviceversion.yaml'))
  const pinned = `${registry}/shipped@${await crane('digest', `${registry}/shipped:1`)}`
  expect(spec.install.spec.deployments[0].spec.template.spec.containers[0].image).toBe(pinned)
  expect(Object.keys(metadata.labels)).toEqual(['operatorframework.io/os.linux', 'operatorframework.io/arch.arm64'])
})

test("takes npm's forms of people and links, and publishes no token", async () => {
  const json = {
    author: 'Ada Lovelace <ada@example.com> (https://example.com)',
    repository: { url: 'git+https://ada:token@example.com/ada/sites.git' },
    bugs: 'ada/sites',
  }
  expect(await aboutOf(json, { skipRange: '>=0.1.0 <1.0.0' })).toMatchObject({
    provider: 'Ada Lovelace',
    maintainers: [{ name: 'Ada Lovelace', email: 'ada@example.com' }],
    links: [{ name: 'Source', url: 'https://example.com/ada/sites.git' }],
  })
})

test('a checkout with CRLF gives the same description and icon', async () => {
  const files = { 'about.md': '\uFEFF# Sites\r\n', 'icon.SVG': '<svg/>\r\n' }
  expect(await aboutOf({}, { descriptionFile: 'about.md', icon: 'icon.SVG' }, files)).toMatchObject({
    description: '# Sites\n',
    icon: { mediatype: 'image/svg+xml', base64data: btoa('<svg/>\n') },
  })
})

test.each([
  [{ version: '1.0.0+build' }, {}, /needs "version".*It is "1.0.0\+build"/],
  [{ version: undefined }, {}, /needs "version".*It is missing/],
  [{}, { chanels: [] }, /olmBundle.chanels.* is not a setting/],
  [{}, { channels: 'stable' }, /olmBundle.channels.* must be a list/],
  [{}, { skipRange: '^1.0.0' }, /olmBundle.skipRange.* must be a range/],
  [{}, { replaces: '1.0.0' }, /must be an earlier version/],
  [{}, { icon: 'absent.png' }, /Cannot read .*absent.png/],
])('refuses %j with %j', async (json, olmBundle, message) => {
  await expect(aboutOf(json, olmBundle)).rejects.toThrow(message)
})
