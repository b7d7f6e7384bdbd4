import { existsSync } from 'node:fs'
import { expect, test } from 'vitest'
import { edit, newProject, put, read, setpoint, snapshot } from './fixtures/command.ts'

test('--check passes on a new project, fails once a declaration changes, and writes nothing', async () => {
  const project = await newProject('checked')
  put(project, { 'install/crds.yml': read(project, 'install/crds.yml').replaceAll('\n', '\r\n') })
  expect((await setpoint(project, 'generate', '--check')).code).toBe(0)

  edit(project, 'src/site.ts', 'max(100)', 'max(7)')
  const before = snapshot(project)
  expect(await setpoint(project, 'generate', '--check')).toMatchObject({
    code: 1,
    stderr: 'error: Out of date: install/crds.yml. Run `setpoint generate`.\n',
  })
  expect(snapshot(project)).toEqual(before)
  expect((await setpoint(project, 'generate')).stdout).toBe('Wrote install/crds.yml\n')
  expect(read(project, 'install/crds.yml')).toContain('maximum: 7')
})

test('remembers its choices, and undoes them without touching what people added', async () => {
  const project = await newProject('chosen')
  const flags = ['--image', 'example.com/chosen:1', '--namespace', 'ops', '--watch-namespace', 'b,a', '--helm']
  await setpoint(project, 'generate', ...flags)
  expect(JSON.parse(read(project, 'package.json')).setpoint).toEqual({
    image: 'example.com/chosen:1',
    namespace: 'ops',
    watchNamespaces: ['a', 'b'],
    helm: true,
  })
  expect(read(project, 'install/operator.yml')).toContain('image: example.com/chosen:1')
  expect(read(project, 'install/operator.yml')).not.toContain('ClusterRole')
  expect((await setpoint(project, 'generate', '--check')).code).toBe(0)

  put(project, { 'install/chart/templates/mine.yaml': '# Mine\n' })
  const { stderr } = await setpoint(project, 'generate', '--no-helm', '--all-namespaces')
  expect(stderr).toContain('kubectl delete rolebinding chosen-manager-rolebinding --namespace a\n')
  expect(stderr).not.toMatch(/delete (namespace|deployment)/)
  expect(snapshot(`${project}/install/chart`)).toEqual({ 'templates/mine.yaml': '# Mine\n' })
  expect(read(project, 'install/operator.yml')).toContain('ClusterRole')
})

test('names the required settings that the Deployment lacks', async () => {
  const project = await newProject('unset')
  const declare = (deployment) => `
    import { defineOperator, defineService, defineTask } from 'setpoint'
    import { z } from 'zod'
    const config = z.object({ url: z.url(), urlPrefix: z.string(), token: z.string(), tries: z.int().default(1) })
    const dns = defineService({ config, secrets: ['token'] })
    export default defineOperator({
      name: 'unset',
      tasks: [defineTask({ name: 'sweep', uses: { dns }, run() {} })],
      deployment({ spec }) {
        const [manager] = spec.template.spec.containers
        ${deployment}
      },
    })`
  const unset = async (deployment) => {
    put(project, { 'src/operator.ts': declare(deployment) })
    const { code, stderr } = await setpoint(project, 'generate')
    expect(code, stderr).toBe(0)
    return stderr.match(/UNSET_\w+/g)
  }
  expect(await unset(`manager.args.push('--dns-url-prefix=a')`)).toEqual(['UNSET_DNS_URL', 'UNSET_DNS_TOKEN'])
  const env = ['URL', 'URL_PREFIX', 'TOKEN_FILE'].map((name) => ({ name: `UNSET_DNS_${name}`, value: 'a' }))
  expect(await unset(`manager.env = ${JSON.stringify(env)}`)).toBeNull()
})

test('refuses a bad choice by name, from a flag or from package.json', async () => {
  const project = await newProject('refused')
  expect((await setpoint(project, 'generate', '--helm', '--namespace', 'Ops')).stderr).toMatch(
    /--namespace must be .*"Ops"/,
  )
  edit(project, 'package.json', '{', '{ "setpoint": { "imgae": "x" },')
  expect((await setpoint(project, 'generate', '--helm')).stderr).toMatch(
    /"setpoint.imgae" in .*package.json is not a setting/,
  )
  expect(existsSync(`${project}/install/chart`)).toBe(false)
})
