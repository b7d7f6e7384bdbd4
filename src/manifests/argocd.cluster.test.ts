import { spawnSync } from 'node:child_process'
import { expect, test } from 'vitest'
import { parse } from 'yaml'
import { tempFolder, unique } from '../cli/fixtures/command.ts'
import { defineController, defineOperator, defineWatcher, TerminalError } from '../index.ts'
import { ConfigMap, Deployment } from '../kinds/index.ts'
import { eventually, testCluster, testOperator } from '../testing/index.ts'
import { argoHealthChecks } from './argocd.ts'
import { noteKind } from './fixtures/operator.ts'
import { renderInstall } from './render.ts'

function toLua(value) {
  if (value === null) return 'nil'
  if (typeof value === 'string') return `"${[...Buffer.from(value)].map((byte) => `\\${byte}`).join('')}"`
  if (typeof value !== 'object') return String(value)
  const entries = Object.entries(value).map(
    ([key, each]) => (Array.isArray(value) ? '' : `[${toLua(key)}]=`) + toLua(each),
  )
  return `{${entries.join()}}`
}

/** Runs a check under Lua 5.1 with less than Argo CD gives it, and as there, with no methods on strings. */
function runCheck(script, object) {
  const input = `
    local script, env = ${toLua(script)}, { obj = ${toLua(object)}, ipairs = ipairs }
    -- A developer may have a later Lua on PATH, which has no setfenv.
    local check = setfenv and setfenv(assert(loadstring(script)), env) or assert(load(script, "check", "t", env))
    getmetatable("").__index = nil
    local health = check()
    io.write(health.status, ": ", health.message)`
  const { stdout, stderr } = spawnSync('lua', ['-'], { input, encoding: 'utf8' })
  expect(stderr).toBe('')
  return stdout
}

const name = unique('health')
const Note = noteKind(name)
const KEY = `resource.customizations.health.${name}.example.com_Note`
const WAITING = 'Progressing: The operator has not reconciled this spec yet.'
const operator = defineOperator({
  name,
  controllers: [
    defineController(Note, {
      async reconcile({ spec: { text } }, { setStatus }) {
        if (text === 'stall') throw new TerminalError('No "such" ]] café')
        if (text === 'throw') throw new Error('Try again')
        const conditions = { Suspended: text === 'suspend' ? { status: true, reason: 'Stopped' } : undefined }
        await setStatus({}, { ready: !['wait', 'suspend'].includes(text), conditions })
      },
      finalize() {},
    }),
    defineController(Note, {
      name: 'backup',
      reconcile({ spec }) {
        if (spec.text === 'no backup') throw new Error('The disk is full')
      },
    }),
  ],
})
const { files } = await renderInstall(operator, {})

test('the check follows an object through every state that the operator gives it', async () => {
  await using t = await testOperator(operator, { start: false })
  const key = { name: 'first', namespace: t.namespace }
  const script = parse(files.get('argocd-health.yml')).data[KEY]
  const becomes = (health) =>
    eventually(async () => expect(runCheck(script, await t.client.get(Note, key))).toMatch(health))
  const edit = async (text) => runCheck(script, await t.client.patch(Note, key, { spec: { text } }))
  const pause = (value) => t.client.patch(Note, key, { metadata: { annotations: { 'setpoint.dev/paused': value } } })

  expect(runCheck(script, await t.apply(Note, 'first', { spec: { text: 'fine' } }))).toBe(WAITING)
  await t.start()
  await becomes('Healthy: Reconciled')
  for (const [text, health] of [
    ['stall', 'Degraded: No "such" ]] café'],
    ['wait', 'Progressing: Progressing'],
    ['throw', /^Progressing: .*Try again/],
    ['suspend', 'Suspended: Stopped'],
    ['no backup', /^Progressing: .*The disk is full/],
    ['fine', 'Healthy: Reconciled'],
  ]) {
    // The reply to the edit still has the status of the spec before it.
    expect(await edit(text)).toBe(WAITING)
    await becomes(health)
  }

  await pause('true')
  await becomes('Suspended: The object is paused.')
  await edit('edited while paused')
  await becomes('Suspended: The object is paused.')
  await pause(null)
  await becomes('Healthy: Reconciled')

  await pause('true')
  await t.client.delete(Note, key)
  await becomes('Progressing: It is being deleted.')
  await pause(null)
})

test("the file patches Argo CD's ConfigMap and keeps its other settings, and cannot be applied over them", async () => {
  const { client, kubectl, namespace } = await testCluster()
  const metadata = { name: 'argocd-cm', namespace: await namespace() }
  const file = `${tempFolder(Object.fromEntries(files))}/argocd-health.yml`
  await client.create(ConfigMap, { metadata, data: { url: 'https://argo.example.com' } })
  await kubectl(['patch', 'configmap', 'argocd-cm', '--namespace', metadata.namespace, '--patch-file', file])
  expect((await client.get(ConfigMap, metadata)).data).toEqual({
    url: 'https://argo.example.com',
    [KEY]: argoHealthChecks(operator)[KEY],
  })
  await expect(kubectl(['apply', '--namespace', metadata.namespace, '-f', file])).rejects.toThrow(/kind not set|Kind/)
})

test('only a custom kind whose Ready the operator keeps has a check', () => {
  const [Watched, Silent, Listed] = ['watched', 'silent', 'listed'].map((each) => noteKind(each))
  const checks = argoHealthChecks(
    defineOperator({
      name: 'mixed',
      kinds: [Listed],
      watchers: [defineWatcher(Watched, {})],
      controllers: [
        defineController(Silent, { name: 'silent', conditions: false, reconcile() {} }),
        defineController(Deployment, { conditions: true, reconcile() {} }),
      ],
    }),
  )
  expect(Object.keys(checks)).toEqual(['resource.customizations.health.watched.example.com_Note'])
  expect(runCheck(Object.values(checks)[0], { metadata: { generation: 1 } })).toBe(WAITING)
})
