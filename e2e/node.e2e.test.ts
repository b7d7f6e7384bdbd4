import { readlinkSync } from 'node:fs'
import { networkInterfaces } from 'node:os'
import { testCluster } from 'setpoint/testing'
import { expect, test } from 'vitest'
import { onNode, run } from './fixtures/commands.ts'
import { startPod } from './fixtures/pods.ts'

const cluster = await testCluster()

test('a pod runs a real process, which kubectl can read and enter', async () => {
  const namespace = await cluster.namespace()
  await startPod(cluster, namespace, 'shell', ['sh', '-c', 'echo started on $(hostname); sleep 600'])
  const kubectl = (...args) => cluster.kubectl([`--namespace=${namespace}`, ...args])
  expect(await kubectl('exec', 'shell', '--', 'node', '-p', '6 * 7')).toBe('42\n')
  await expect.poll(() => kubectl('logs', 'shell')).toBe('started on shell\n')
})

test('the kubelet has namespaces of its own, is not root outside them, and has no network that leads out', async () => {
  const pid = (await onNode(['busybox', 'pidof', 'kubelet'])).trim()
  for (const kind of ['mnt', 'pid', 'uts', 'ipc'])
    expect((await onNode(['readlink', `/proc/${pid}/ns/${kind}`])).trim()).not.toBe(
      readlinkSync(`/proc/self/ns/${kind}`),
    )
  expect(await onNode(['cat', `/proc/${pid}/uid_map`])).toMatch(/^\s*0\s+[1-9]/)
  expect(Object.keys(networkInterfaces()).filter((name) => !/^(lo|pods|veth)/.test(name))).toEqual([])
  expect(await onNode(['busybox', 'ip', 'route'])).not.toContain('default')
})

test('the command says why and fails where it cannot make the namespaces', async () => {
  await expect(run('env', ['PATH=/absent', process.execPath, 'e2e/run.js'])).rejects.toMatchObject({
    code: 1,
    message: expect.stringMatching(/error: Cannot make the private namespaces for the kubelet: spawn unshare ENOENT/),
  })
})
