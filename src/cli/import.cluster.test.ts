import { fileURLToPath } from 'node:url'
import { expect, test } from 'vitest'
import { readManifests } from '../documents/read.ts'
import { workspace } from '../schema/fixtures/workspace.ts'
import { testCluster } from '../testing/cluster.ts'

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
