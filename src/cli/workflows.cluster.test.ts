/** GitHub cannot run here. So the workflows are linted, and their step that pushes is run against a local registry. */
import { cpSync, readdirSync, symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, beforeAll, expect, test } from 'vitest'
import { parse } from 'yaml'
import { reservePort } from '../cluster/port.ts'
import { startCluster } from '../cluster/start.ts'
import { OWN_ROOT } from '../project/project.ts'
import { attachCluster } from '../testing/cluster.ts'
import { eventually } from '../testing/eventually.ts'
import { pushBase } from './fixtures/base-image.ts'
import { launch, newProject, put, read, succeed, tempFolder } from './fixtures/command.ts'

// A cluster of its own: it must be empty, and these webhooks would refuse other tests' objects.
const [own, project] = await Promise.all([startCluster(), newProject('sites')])
const { client, kubectl } = await attachCluster(own.kubeconfig)
afterAll(() => Promise.all([client.close(), own.stop()]))

const REGISTRY = `127.0.0.1:${(await reservePort()).port}`
const baseImage = `${REGISTRY}/node:24`
beforeAll(async () => {
  launch('crane', ['registry', 'serve', '--address', REGISTRY])
  await eventually(() => fetch(`http://${REGISTRY}/v2/`))
  await pushBase(baseImage, ['linux/amd64', 'linux/arm64/v8'])
})

function useLocalBase(folder, version) {
  const json = JSON.parse(read(folder, 'package.json'))
  put(folder, { 'package.json': { ...json, version, setpoint: { ...json.setpoint, baseImage } } })
}

async function publish(cwd, workflow, tag) {
  const { steps } = parse(read(workflow)).jobs.publish
  const github = { GITHUB_ACTOR: 'me', GITHUB_REPOSITORY: 'Acme/Repo', GITHUB_REF_NAME: tag, TOKEN: 'token' }
  await succeed('bash', ['-e', '-c', steps.find(({ name }) => name?.startsWith('Push the image')).run], {
    cwd,
    env: { ...github, REGISTRY, DOCKER_CONFIG: tempFolder() },
  })
}

async function expectOneApply(folder, operator, image) {
  await kubectl(['apply', '--server-side', '-f', join(folder, 'dist/install.yml')])
  const deployment = [`deployment/${operator}-controller-manager`, `--namespace=${operator}-system`]
  await kubectl(['rollout', 'status', ...deployment, '--timeout=60s'])
  // kubectl fails, and does not wait, if it sees a CRD that has no conditions yet.
  await eventually(() => kubectl(['wait', '--for=condition=Established', '-f', join(folder, 'install/crds.yml')]))
  expect(await kubectl(['get', ...deployment, '--output=jsonpath={..image}'])).toBe(
    `${image}@${(await succeed('crane', ['digest', image])).trim()}`,
  )
  expect(JSON.parse(await succeed('crane', ['manifest', image])).manifests).toHaveLength(2)
}

test("actionlint and ShellCheck accept this repository's workflows, and a new project's", async () => {
  const files = [OWN_ROOT, project]
    .map((root) => join(root, '.github/workflows'))
    .flatMap((folder) => readdirSync(folder).map((name) => join(folder, name)))
  expect(files.length).toBeGreaterThan(2)
  // actionlint would silently do without it.
  await succeed('shellcheck', ['--version'])
  expect(await launch('actionlint', files).done).toMatchObject({ code: 0, all: '' })
})

test("a new project's release installs with one apply", async () => {
  useLocalBase(project, '1.2.0')
  put(project, { 'node_modules/.bin/.keep': '' })
  symlinkSync(join(OWN_ROOT, 'bin/setpoint.js'), join(project, 'node_modules/.bin/setpoint'))
  await publish(project, join(project, '.github/workflows/operator.yml'), 'v1.2.0')
  await expectOneApply(project, 'sites', `${REGISTRY}/acme/repo:v1.2.0`)
})

test.each([
  ['issue-tracker', 'issue-tracker'],
  ['monocle', 'monocle-operator'],
])("%s's release installs with one apply", async (folder, operator) => {
  const root = tempFolder()
  const copy = join(root, 'operators', folder)
  const filter = (path) => !/(node_modules|dist)$/.test(path)
  cpSync(join(OWN_ROOT, 'operators', folder), copy, { recursive: true, filter })
  for (const name of ['bin', 'node_modules']) symlinkSync(join(OWN_ROOT, name), join(root, name))
  useLocalBase(copy, '1.2.0-rc.1')
  await publish(root, join(OWN_ROOT, '.github/workflows/release.yml'), `${folder}-v1.2.0-rc.1`)
  await expectOneApply(copy, operator, `${REGISTRY}/acme/repo/${folder}:v1.2.0-rc.1`)
})
