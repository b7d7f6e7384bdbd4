import { cpSync, symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { pathToFileURL } from 'node:url'
import { expect, test } from 'vitest'
import { OWN_ROOT, ownPackage } from '../project/project.ts'
import { testCluster } from '../testing/cluster.ts'
import { eventually } from '../testing/eventually.ts'
import { freshClone, QUICK_NPM } from './fixtures/clone.ts'
import { launch, read, succeed, tempFolder, unique } from './fixtures/command.ts'

const cluster = await testCluster()
const clone = await freshClone()
const npm = (cwd, ...args) => succeed('npm', args, { cwd, env: { ...QUICK_NPM, NO_COLOR: '1' } })
const setpoint = (cwd, ...args) => npm(cwd, 'exec', '--no', '--', 'setpoint', ...args)

/** Installs Setpoint in an empty folder, and makes a project with that copy. */
async function init(name, ...packages) {
  const host = tempFolder({ 'package.json': '{}' })
  await npm(host, 'install', ...packages)
  await setpoint(host, 'init', name)
  const project = join(host, name)
  return { project, dependency: JSON.parse(read(project, 'package.json')).dependencies.setpoint }
}

async function runAlone(project, name) {
  const [alone, namespace] = [tempFolder(), await cluster.namespace()]
  cpSync(join(project, 'dist/operator.mjs'), join(alone, 'operator.mjs'))
  await cluster.kubectl(['apply', '-f', join(project, 'install/crds.yml'), '-f', join(project, 'install/operator.yml')])
  // kubectl fails, and does not wait, if it sees a CRD that has no conditions yet.
  await eventually(() =>
    cluster.kubectl(['wait', '--for=condition=Established', '-f', join(project, 'install/crds.yml')]),
  )
  const kubeconfig = await cluster.kubeconfigFor({ name: `${name}-controller-manager`, namespace: `${name}-system` })
  const servers = ['--metrics-bind-address=0', '--health-probe-bind-address=0', '--webhook-bind-address=127.0.0.1:0']
  const flags = [`--kubeconfig=${kubeconfig}`, '--leader-elect', '--webhook-url=https://127.0.0.1:0', ...servers]
  const operator = launch(process.execPath, ['operator.mjs', ...flags], { cwd: alone })
  const sample = ['--namespace', namespace, '-f', join(project, 'samples/site.yaml')]
  await cluster.kubectl(['apply', ...sample])
  await cluster.kubectl(['wait', '--for=condition=Ready', '--timeout=100s', ...sample])
  expect(await operator.stop()).toMatchObject({ code: 0 })
}

test('from npm pack to a ready sample', { timeout: 900_000 }, async () => {
  symlinkSync(join(OWN_ROOT, 'node_modules'), join(clone, 'node_modules'))
  await npm(clone, 'pack')
  const [name, tarball] = [unique('packed'), join(clone, `setpoint-${ownPackage().version}.tgz`)]
  const { project, dependency } = await init(name, tarball)
  expect(dependency).toBe(`file:${tarball}`)

  await npm(project, 'install')
  await setpoint(project, 'add', 'kind', 'Backup')
  await setpoint(project, 'add', 'kind', 'Ticket', '--watcher', '--validator', '--mutator')
  await npm(project, 'run', 'typecheck')
  expect(await npm(project, 'test')).toMatch(/Tests +5 passed/)
  await setpoint(project, 'generate', '--check')
  await npm(project, 'run', 'build')
  await runAlone(project, name)
})

test('from a git URL to a ready sample', { timeout: 900_000 }, async () => {
  const url = `git+${pathToFileURL(clone).href}`
  const commit = (await succeed('git', ['rev-parse', 'HEAD'], { cwd: clone })).trim()
  const name = unique('cloned')
  // The project uses the packages of the folder above it, which saves building Setpoint from git a second time.
  const { project, dependency } = await init(name, url, `vitest@${ownPackage().devDependencies.vitest}`)
  expect(dependency).toBe(`${url}#${commit}`)

  await setpoint(project, 'add', 'kind', 'Backup')
  expect(await npm(project, 'test')).toMatch(/Tests +2 passed/)
  await setpoint(project, 'generate', '--check')
  await npm(project, 'run', 'build')
  await runAlone(project, name)
})
