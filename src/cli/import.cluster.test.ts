import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { expect, onTestFinished, test } from 'vitest'
import { parseDocuments, readManifests } from '../documents/read.ts'
import { defineController, defineOperator } from '../index.ts'
import { ConfigMap } from '../kinds/index.ts'
import { workspace } from '../schema/fixtures/workspace.ts'
import { testCluster, testOperator } from '../testing/index.ts'

const file = fileURLToPath(new URL('../schema/fixtures/widget.yaml', import.meta.url))
const name = 'widgets.import.example.com'

test('a CRD gives the same module from its file, from kubectl get, and from the cluster by name or group', async () => {
  const cluster = await testCluster()
  const { setpoint, read } = workspace()
  const [{ object }] = await readManifests([file])
  await cluster.installCrds(object)
  const printed = await cluster.kubectl(['get', 'crd', name, '--output', 'yaml', '--show-managed-fields'])
  const fromCluster = (what: string, out: string) =>
    setpoint(['import', what, '--kubeconfig', cluster.kubeconfig, '--out', out])
  setpoint(['import', file, '--out', 'file'])
  setpoint(['import', '-', '--out', 'printed'], printed)
  fromCluster(name, 'name')
  fromCluster('import.example.com', 'group')
  for (const out of ['printed', 'name', 'group']) expect(read(`${out}/widget.ts`)).toBe(read('file/widget.ts'))
  expect(setpoint(['compat', '-', file], printed)).toMatchObject({ status: 0 })
  expect(fromCluster('absent.example.com', 'none').stderr).toContain('has no CRD or API group "absent.example.com"')
})

test('a body with nulls is stored as a plain create stores it, however it is written, and then rests', async () => {
  const cluster = await testCluster()
  const { setpoint, folder } = workspace()
  // No object of a kind that requires a status can be created.
  const crd = readFileSync(file, 'utf8')
    .replaceAll('import.example', 'nulls.example')
    .replace('[spec, status]', '[spec]')
  const [{ value }] = await parseDocuments(crd, file)
  await cluster.installCrds(value)
  setpoint(['import', '-', '--out', 'kinds'], crd)
  const { Widget } = await import(join(folder, 'kinds/widget.ts'))
  const spec = {
    size: 1,
    speed: null,
    empty: null,
    limits: { cpu: null, memory: 1 },
    notes: ['a', null],
    config: { unset: null, list: [{ unset: null }] },
    template: { apiVersion: 'v1', kind: 'Pod', metadata: { name: 'a', labels: null }, spec: { unset: null } },
    pod: { metadata: { name: null, creationTimestamp: null }, owner: null },
  }
  const metadata = { creationTimestamp: null, labels: null }
  const owner = defineController(ConfigMap, {
    owns: [Widget],
    labels: { owner: 'yes' },
    async reconcile(_, { apply }) {
      await apply(Widget, 'child', { metadata, spec })
    },
  })
  const t = await testOperator(defineOperator({ name: 'null-widgets', controllers: [owner] }))
  onTestFinished(() => t.close())
  const named = (name) => ({ metadata: { ...metadata, name, namespace: t.namespace }, spec })
  const plain = JSON.stringify({ apiVersion: Widget.apiVersion, kind: 'Widget', ...named('plain') })
  const expected = JSON.parse(
    await cluster.kubectl(['create', '-f', '-', '--validate=false', '-o', 'json'], plain),
  ).spec
  expect(expected).toMatchObject({ speed: 1, config: spec.config, pod: { owner: null } })

  expect((await cluster.client.create(Widget, named('created'))).spec).toEqual(expected)
  expect((await cluster.client.apply(Widget, named('applied'))).spec).toEqual(expected)
  await t.apply(ConfigMap, 'parent', { metadata: { labels: { owner: 'yes' } } })
  await t.settled()
  expect((await t.get(Widget, 'child')).spec).toEqual(expected)
  t.proxy.clear()
  await t.patch(ConfigMap, 'parent', { data: { again: 'yes' } })
  await t.settled()
  expect(t.writes.filter(({ path }) => path.includes('/widgets'))).toEqual([])
})
