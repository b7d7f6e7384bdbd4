import { execFile } from 'node:child_process'
import { existsSync } from 'node:fs'
import { dirname, resolve } from 'node:path'
import { promisify } from 'node:util'
import { expect, test } from 'vitest'
import { eventually } from './eventually.ts'

const cwd = resolve(import.meta.dirname, 'fixtures/project')
const vitest = resolve(import.meta.dirname, '../../node_modules/vitest/vitest.mjs')
const inherited = Object.entries(process.env).filter(([name]) => !/^(VITEST|SETPOINT_TEST_)/.test(name))

test.for([
  ['node:test', ['--test', '--test-concurrency=2', 'first.test.mjs', 'second.test.mjs']],
  ['vitest', [vitest, 'run', '--maxWorkers=2', '--no-cache']],
])('under %s, with no set-up, test files share one cluster that ends with the run', async ([RUNNER, args]) => {
  const env = { ...Object.fromEntries(inherited), RUNNER, KUBECONFIG: 'never-read', NO_COLOR: '1' }
  const { stdout } = await promisify(execFile)(process.execPath, args, { cwd, env })
  const [first, ...others] = stdout.match(/(?<=cluster=).*kubeconfig/g)
  expect(others).toEqual([first])
  await eventually(() => !existsSync(dirname(first)))
})
