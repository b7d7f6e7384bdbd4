import { expect, test } from 'vitest'
import { bundle } from '../cli/bundle.ts'
import { launch, tempFolder } from '../cli/fixtures/command.ts'

function built(uses) {
  const source = `
    import { defineController, defineOperator, defineService } from 'setpoint'
    import { ConfigMap } from 'setpoint/kinds'
    import { z } from 'zod'
    const controllers = [defineController(ConfigMap, { uses: ${uses}, reconcile() {} })]
    export default defineOperator({ name: 'stores', controllers })`
  return bundle(tempFolder({ 'src/operator.ts': source }))
}

test('a built operator lists its settings, and refuses a bad one in one line before it looks for a cluster', async () => {
  const code = await built('{ backend: defineService({ config: z.object({ endpoint: z.url() }) }) }')
  const cwd = tempFolder({ 'operator.mjs': code })
  const run = (...args) => launch(process.execPath, ['operator.mjs', '--kubeconfig=absent', ...args], { cwd }).done
  expect((await run('--help')).stdout).toMatch(/--backend-endpoint <url> +Required. Variable STORES_BACKEND_ENDPOINT/)
  expect(await run('--backend-endpoint=db')).toMatchObject({
    code: 1,
    stderr: 'Cannot use "db" as --backend-endpoint: Invalid URL.\n',
  })
  expect(code).toContain('setpoint_service_ready')
  expect(code).not.toContain('setpoint_task_active')
})

test('an operator without services bundles none of their code', async () => {
  expect(await built('{}')).not.toMatch(/setpoint_service_ready|needs its setting|Settings of/)
})
