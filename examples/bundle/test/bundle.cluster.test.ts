import { execFileSync } from 'node:child_process'
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { ConfigMap, Deployment, Service, ServiceAccount } from 'setpoint/kinds'
import { testOperator } from 'setpoint/testing'
import { expect, onTestFinished, test } from 'vitest'
import operator, { Bundle } from '../src/operator.ts'

const chart = join(import.meta.dirname, '..', 'chart')
const helm = (...args: string[]) =>
  execFileSync('helm', args, { encoding: 'utf8', env: { ...process.env, KUBECONFIG: join(chart, 'none') } })
const source = (manifests: string) => ({ data: { 'all.yaml': manifests } })

test('keeps a rendered chart applied, follows its values, and survives the loss of its source', async () => {
  await using t = await testOperator(operator)
  await t.apply(ConfigMap, 'source', source(helm('template', 'hello', chart)))
  await t.apply(Bundle, 'hello', { spec: { configMap: 'source' } })
  expect((await t.ready(Bundle, 'hello')).status?.objects).toBe(3)
  expect((await t.get(Deployment, 'hello')).spec?.template.spec?.volumes?.[0]?.configMap?.defaultMode).toBe(0o444)

  await t.apply(ConfigMap, 'source', source(helm('template', 'hello', chart, '--set', 'greeting=Hi,service=false')))
  await t.gone(Service, 'hello')
  expect((await t.get(ConfigMap, 'hello-pages')).data).toEqual({ 'index.html': 'Hi' })

  await t.delete(ConfigMap, 'source')
  await t.waitFor(Bundle, 'hello', ({ status }) => status?.conditions?.some(({ reason }) => reason === 'NoManifests'))
  await t.get(Deployment, 'hello')
  await t.delete(Bundle, 'hello')
  await t.gone(Deployment, 'hello')
})

test("runs Helm's own starter chart, and names a kind that it may not manage", async () => {
  const folder = mkdtempSync(join(tmpdir(), 'bundle-'))
  onTestFinished(() => rmSync(folder, { recursive: true }))
  const starter = join(folder, 'web')
  helm('create', starter)
  await using t = await testOperator(operator)
  await t.apply(ConfigMap, 'source', source(helm('template', 'web', starter, '--set=autoscaling.enabled=true')))
  await t.apply(Bundle, 'web', { spec: { configMap: 'source' } })
  await t.waitFor(Bundle, 'web', ({ status }) =>
    status?.conditions?.some(({ message }) => message.includes('may not manage HorizontalPodAutoscaler')),
  )

  await t.apply(ConfigMap, 'source', source(helm('template', 'web', starter)))
  await t.ready(Bundle, 'web')
  await t.get(ServiceAccount, 'web')
  await t.settled()
  t.clear()
  await t.restart()
  await t.settled()
  expect(t.writes).toEqual([])
})
