import { expect, test } from 'vitest'
import { z } from 'zod'
import { defineKind } from '../index.ts'
import { testCluster } from '../testing/cluster.ts'
import { setpoint, tempFolder, unique } from './fixtures/command.ts'

test('exits as kubectl diff does, and prints a diff or JSON', async () => {
  const names = { group: `${unique('plan')}.example.com`, version: 'v1', kind: 'Note' }
  const project = tempFolder({
    'note.yaml': `{apiVersion: ${names.group}/v1, kind: Note, metadata: {name: demo}, spec: {text: hello}}`,
    'src/operator.ts': `
      import { defineController, defineKind, defineOperator } from 'setpoint'
      import { ConfigMap } from 'setpoint/kinds'
      import { z } from 'zod'
      const Note = defineKind({ ...${JSON.stringify(names)}, spec: z.object({ text: z.string() }) })
      const reconcile = async ({ spec }, { apply }) => void (await apply(ConfigMap, 'note', { data: spec }))
      export default defineOperator({ name: 'notes', controllers: [defineController(Note, { owns: [ConfigMap], reconcile })] })`,
  })
  const cluster = await testCluster()
  const namespace = await cluster.namespace()
  const plan = (...args) => setpoint(project, 'plan', '--kubeconfig', cluster.kubeconfig, '-n', namespace, ...args)

  expect(await plan()).toMatchObject({ code: 2, all: expect.stringContaining('Apply install/crds.yml first.') })
  await cluster.installCrds(defineKind({ ...names, spec: z.object({ text: z.string() }) }))
  expect(await plan()).toMatchObject({ code: 0, stdout: 'No changes for 0 objects.\n' })

  const diff = await plan('-f', 'note.yaml')
  expect(diff.code, diff.all).toBe(1)
  expect(diff.stdout).toContain(`create ConfigMap ${namespace}/note\n+ apiVersion: v1\n`)
  expect(diff.stdout).toContain('For 1 object: 2 to create.')
  const { changes } = JSON.parse((await plan('-f', 'note.yaml', '-o', 'json')).stdout)
  expect(changes).toMatchObject([
    { kind: 'Note' },
    { action: 'create', kind: 'ConfigMap', after: { data: { text: 'hello' } } },
  ])
})
