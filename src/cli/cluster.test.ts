import { execFileSync, spawn, spawnSync } from 'node:child_process'
import { once } from 'node:events'
import { mkdirSync, readdirSync, symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { expect, onTestFinished, test } from 'vitest'
import { findBinaries } from '../cluster/binaries.ts'
import { eventually } from '../testing/eventually.ts'
import { BIN, tempFolder } from './fixtures/command.ts'

const command = [BIN, 'cluster']

/** An environment with only these of the cluster's programs, and a temporary folder of its own. */
async function machineWith(...names) {
  const root = tempFolder({}, 'cli cluster ')
  const [PATH, TMPDIR] = [join(root, 'bin'), join(root, 'tmp')]
  for (const folder of [PATH, TMPDIR]) mkdirSync(folder)
  const binaries = await findBinaries()
  const files = { apiServer: 'kube-apiserver', controllerManager: 'kube-controller-manager' }
  for (const name of names) symlinkSync(binaries[name], join(PATH, files[name] ?? name))
  const env = { PATH, TMPDIR, HOME: root, SETPOINT_OFFLINE: '1' }
  return {
    env,
    run: (...args) => spawnSync(process.execPath, [...command, ...args], { env, encoding: 'utf8' }),
    leftovers: () => [
      ...readdirSync(TMPDIR),
      ...execFileSync('ps', ['-A', '-ww', '-o', 'args='], { encoding: 'utf8' })
        .split('\n')
        .filter((line) => line.includes(root)),
    ],
  }
}

test.for([
  ['SIGINT', 0],
  ['SIGKILL', null],
])('prints how to use the cluster, and leaves nothing after %s', async ([signal, code]) => {
  const { env, leftovers } = await machineWith('etcd', 'apiServer', 'controllerManager')
  const child = spawn(process.execPath, command, { env, stdio: ['ignore', 'pipe', 'ignore'], detached: true })
  onTestFinished(() => child.kill())
  expect(String(await once(child.stdout, 'data'))).toMatch(/^export KUBECONFIG='.*\/kubeconfig'\n$/)
  expect(leftovers().join('\n')).toMatch(/etcd.*kube-apiserver.*kube-controller-manager/s)
  process.kill(-child.pid!, signal)
  expect((await once(child, 'exit'))[0]).toBe(code)
  await eventually(() => expect(leftovers()).toEqual([]))
})

test('runs a command and passes on its exit code, and says when the stand-in is in use', async () => {
  const { run, leftovers } = await machineWith('etcd', 'apiServer', 'kubectl')
  const { status, stdout, stderr } = run('--', 'kubectl', 'get', 'nodes', 'simulated', 'absent')
  expect(stderr).toContain("no kube-controller-manager, so Setpoint's stand-in")
  expect(stdout).toMatch(/simulated +Ready/)
  expect(status).toBe(1)
  expect(leftovers()).toEqual([])
})

test('a missing binary or a wrong port gives one message and no stack trace', async () => {
  const { run } = await machineWith('etcd')
  for (const [{ status, stderr }, message] of [
    [run(), /error: Cannot start a local cluster: found no kube-apiserver/],
    [run('--port', 'http'), /Give a number up to 65535/],
  ]) {
    expect(status).toBe(1)
    expect(stderr).toMatch(message)
    expect(stderr).not.toMatch(/^\s+at /m)
  }
})
