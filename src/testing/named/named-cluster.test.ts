import { mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { afterAll, afterEach, expect, test, vi } from 'vitest'
import { runningLocalKubeconfig, testCluster } from '../cluster.ts'
import { namedCluster } from './named-cluster.ts'

const folder = mkdtempSync(join(tmpdir(), 'setpoint-named-'))
const kubeconfig = join(folder, 'config')
const clusters = [{ name: 'mine', cluster: { server: 'https://127.0.0.1:1' } }]
const contexts = [{ name: 'mine', context: { cluster: 'mine' } }]
writeFileSync(kubeconfig, JSON.stringify({ 'current-context': 'mine', clusters, contexts }))
afterAll(() => rmSync(folder, { recursive: true }))
afterEach(() => vi.unstubAllEnvs())

test('takes neither the kubeconfig nor the context by default', async () => {
  vi.stubEnv('KUBECONFIG', kubeconfig)
  await expect(namedCluster({ context: 'mine' })).rejects.toThrow('never chooses either')
  await expect(namedCluster({ kubeconfig })).rejects.toThrow('never chooses either')

  vi.stubEnv('SETPOINT_TEST_KUBECONFIG', '')
  vi.stubEnv('SETPOINT_TEST_CONTEXT', 'mine')
  await expect(testCluster()).rejects.toThrow('never chooses either')
  vi.stubEnv('SETPOINT_TEST_KUBECONFIG', kubeconfig)
  expect(runningLocalKubeconfig()).toBeUndefined()
  vi.stubEnv('SETPOINT_TEST_CONTEXT', '')
  await expect(testCluster()).rejects.toThrow('also name its context')
})

test('names a missing file or context', async () => {
  await expect(namedCluster({ kubeconfig: join(folder, 'absent'), context: 'mine' })).rejects.toThrow('no such file')
  await expect(namedCluster({ kubeconfig, context: 'other' })).rejects.toThrow('"other"')
})
