import { expect, test } from 'vitest'
import { BIN, launch, tempFolder, unique } from './fixtures/command.ts'
import { testCluster } from '../testing/cluster.ts'

const group = `${unique('verify')}.example.com`

/** Its metric is in prom-client's global registry, which refuses a second one of that name. */
const source = (call) => `
import { randomBytes } from 'node:crypto'
import { Counter } from 'prom-client'
import { defineController, defineKind, defineOperator } from 'setpoint'
import { Secret } from 'setpoint/kinds'
import { z } from 'zod'

export const Vault = defineKind({ group: '${group}', version: 'v1', kind: 'Vault', spec: z.object({}) })
const reconciles = new Counter({ name: 'reconciles_total', help: 'Reconciles.' })
const body = { stringData: { password: 'hunter2-' + randomBytes(8).toString('hex') } }
const vaults = defineController(Vault, { owns: [Secret], reconcile: async (_, { apply, ensure }) => void (await ${call}) })
export default defineOperator({ name: 'vaults', controllers: [vaults], metrics: [reconciles] })
`
const samples = { 'samples/vault.yaml': `{apiVersion: ${group}/v1, kind: Vault, metadata: {name: demo}, spec: {}}` }

async function setpoint(cwd, ...args) {
  const { kubeconfig } = await testCluster()
  return launch(process.execPath, [BIN, ...args], { cwd, env: { SETPOINT_TEST_KUBECONFIG: kubeconfig } }).done
}

test('finds state kept in a module, exits with 1, and prints a command that replays it', async () => {
  const project = tempFolder({ ...samples, 'src/operator.ts': source("apply(Secret, 'demo', body)") })
  const { code, stdout, all } = await setpoint(project, 'verify', '--only', 'quiet', '--seed', '7')
  expect(code, all).toBe(1)
  expect(stdout).toContain('1. Apply Vault demo.\n  2. Restart the operator.')
  expect(stdout).toMatch(/\+ data\.password: "\(masked \w+\)"/)
  expect(all).not.toMatch(/hunter2|aHVudGVyM/)

  const [, replay] = /Replay: setpoint (.*)/.exec(stdout)
  expect(replay).toBe('verify --seed 7 --only quiet/samples')
  const again = await setpoint(project, ...replay.split(' '), '--json')
  expect(JSON.parse(again.stdout)).toMatchObject({ seed: 7, findings: [{ check: 'quiet' }] })
})

test('passes the mended operator, with the scenarios of src/verify.ts', async () => {
  const project = tempFolder({
    ...samples,
    'src/operator.ts': source("ensure(Secret, 'demo', () => body)"),
    'src/verify.ts': `
      import { defineVerification } from 'setpoint/testing'
      import { Vault } from './operator.ts'
      export default defineVerification({ scenarios: { earlier: { before: (t) => t.apply(Vault, 'old', { spec: {} }) } } })`,
  })
  const { code, stdout, all } = await setpoint(project, 'verify', '--only', 'quiet/earlier')
  expect(code, all).toBe(0)
  expect(stdout).toMatch(/No findings in 1 case, with seed \d+\./)
})

test('exits with 2 when it cannot run', async () => {
  const project = tempFolder({ 'src/operator.ts': source('0') })
  expect(await setpoint(project, 'verify')).toMatchObject({ code: 2, all: expect.stringContaining('in samples/') })
  expect(await setpoint(project, 'verify', '--seed', 'x')).toMatchObject({ code: 2 })
})
