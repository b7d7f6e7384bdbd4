import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { delimiter, join } from 'node:path'
import { expect, onTestFinished, test } from 'vitest'
import { toolsPath } from './tools.mjs'

/** A PATH with the control plane and these programs. Its micromamba only records what it was asked for. */
function machineWith(...names) {
  const root = mkdtempSync(join(tmpdir(), 'tools-'))
  onTestFinished(() => rmSync(root, { recursive: true }))
  const PATH = join(root, 'bin')
  const script = `#!/bin/sh\n/bin/mkdir -p "$5/bin"; echo "$9" >> "${root}/asked"\n`
  mkdirSync(PATH)
  for (const name of ['etcd', 'kube-apiserver', ...names]) writeFileSync(join(PATH, name), script, { mode: 0o755 })
  return {
    env: { PATH, SETPOINT_CACHE_DIR: join(root, 'cache'), SETPOINT_OFFLINE: '1' },
    asked: () => readFileSync(join(root, 'asked'), 'utf8').trim().split('\n'),
  }
}

test('installs once what PATH lacks, and puts another Node first', async () => {
  const { env, asked } = machineWith('micromamba', 'kubectl', 'crane', 'etcdctl', 'lua', 'actionlint', 'shellcheck')
  const path = await toolsPath({ env, node: 99 })
  expect(await toolsPath({ env, node: 99 })).toBe(path)
  expect(asked()).toEqual(['kubernetes-helm', 'prometheus', 'postgresql', 'nodejs=99'])
  expect(path.split(delimiter)).toEqual([
    expect.stringContaining('nodejs-99'),
    env.PATH,
    expect.stringContaining('kubernetes-helm'),
    expect.stringContaining('prometheus'),
    expect.stringContaining('postgresql'),
  ])
})

test('names the missing tool and the remedy when there is no conda', async () => {
  await expect(toolsPath({ env: machineWith().env, tools: ['crane'] })).rejects.toThrow(/crane.*install micromamba/)
})
