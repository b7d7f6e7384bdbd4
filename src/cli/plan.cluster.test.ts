import { expect, test } from 'vitest'
import { z } from 'zod'
import { defineKind } from '../index.ts'
import { testCluster } from '../testing/cluster.ts'
import { setpoint, tempFolder, unique } from './fixtures/command.ts'

test('takes settings from a module', async () => {
  const project = tempFolder({
    'src/services.ts': `
      import { defineService } from 'setpoint'
      import { z } from 'zod'
      export const greeting = defineService({ name: 'greeting', config: z.object({ text: z.string() }) })`,
    'src/local.ts': "import { greeting } from './services.ts'\nexport default [greeting.withSettings({ text: 'hi' })]",
    'src/operator.ts': `
      import { defineController, defineOperator } from 'setpoint'
      import { ConfigMap, ServiceAccount } from 'setpoint/kinds'
      import { greeting } from './services.ts'
      const reconcile = async (_, { apply, services }) => void (await apply(ConfigMap, 'note', { data: services.greeting }))
      const accounts = defineController(ServiceAccount, { owns: [ConfigMap], uses: { greeting }, reconcile })
      export default defineOperator({ name: 'greeter', controllers: [accounts] })`,
    'account.yaml': '{apiVersion: v1, kind: ServiceAccount, metadata: {name: demo}}',
  })
  const cluster = await testCluster()
  const args = ['--kubeconfig', cluster.kubeconfig, '-n', await cluster.namespace(), '-f', 'account.yaml']
  expect((await setpoint(project, 'plan', ...args, '--services', 'src/local.ts')).all).toContain('text: hi')
})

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
