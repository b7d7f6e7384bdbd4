import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { workspace } from '../schema/fixtures/workspace.ts'

const widget = readFileSync(new URL('../schema/fixtures/widget.yaml', import.meta.url), 'utf8')
const corpus = process.env.SETPOINT_CRD_CORPUS

test('exits 0 on a safe change, 1 on a breaking one, and 2 on bad input', () => {
  const { setpoint, write } = workspace()
  write('old crd.yaml', widget)
  const compare = (next: string) => setpoint(['compat', 'old crd.yaml', '-'], next)
  expect(compare(widget.replace('[fast,', '[slow, fast,'))).toMatchObject({
    status: 0,
    stdout: 'No breaking changes.\n',
  })
  expect(compare(widget.replace('[fast,', '['))).toMatchObject({
    status: 1,
    stdout: 'widgets.import.example.com v1 spec.mode: no longer allows "fast"\n',
  })
  expect(compare('apiVersion: v1\nkind: Pod')).toMatchObject({
    status: 2,
    stderr: 'error: There is no CustomResourceDefinition in standard input, only Pod.\n',
  })
  expect(setpoint(['compat', 'old crd.yaml'])).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('second file'),
  })
})

test("compares the source of a project in a repository's subfolder with a revision", () => {
  const { setpoint, write, run } = workspace()
  const source = (fields: string) =>
    write(
      'sites/src/operator.ts',
      `import { defineController, defineKind, defineOperator } from 'setpoint'
      import { z } from 'zod'
      const Site = defineKind({ group: 'example.com', version: 'v1', kind: 'Site', spec: z.object({ ${fields} }) })
      export default defineOperator({ name: 'sites', controllers: [defineController(Site, { reconcile() {} })] })`,
    )
  const commit = () => run('git', ['-c', 'user.name=a', '-c', 'user.email=a@example.com', 'commit', '--message', 'a'])
  const compare = (revision: string) => setpoint(['compat', revision, '--project', 'sites'])
  source('image: z.string()')
  run('git', ['init'])
  run('git', ['add', 'sites'])
  commit()
  expect(setpoint(['generate', '--project', 'sites'])).toMatchObject({ status: 0 })
  run('git', ['add', 'sites'])
  commit()
  source('image: z.string(), port: z.int().optional()')
  expect(compare('HEAD')).toMatchObject({ status: 0 })
  source('')
  expect(compare('HEAD')).toMatchObject({ status: 1, stdout: 'sites.example.com v1 spec.image: was removed\n' })
  expect(compare('HEAD~')).toMatchObject({ status: 2, stderr: expect.stringContaining('has no install/crds.yml') })
  expect(compare('absent')).toMatchObject({ status: 2, stderr: expect.stringContaining('no revision "absent"') })
})

test.skipIf(!corpus)('real CRDs do not break themselves', () => {
  const crds = join(corpus, 'crds')
  expect(workspace().setpoint(['compat', crds, crds])).toMatchObject({ status: 0, stdout: 'No breaking changes.\n' })
})

test('groups equal changes, puts lost data first and names every lost field, and lists all with --all', () => {
  const { setpoint, write } = workspace()
  const crd = (name, secret, own) => {
    const object = (properties) => ({ type: 'object', properties })
    const parts = Array.from({ length: 40 }, (_, index) => [`part${index}`, object({ secret: object(secret) })])
    const schema = { openAPIV3Schema: object({ spec: object({ ...Object.fromEntries(parts), ...own }) }) }
    const versions = [{ name: 'v1', served: true, storage: true, schema }]
    const spec = { group: 'a.io', scope: 'Cluster', names: { kind: 'A', plural: name }, versions }
    const metadata = { name: `${name}.a.io` }
    return JSON.stringify({ apiVersion: 'apiextensions.k8s.io/v1', kind: 'CustomResourceDefinition', metadata, spec })
  }
  const [text, defaulted] = [{ type: 'string' }, { type: 'string', default: '' }]
  const oldSecret = { name: text, key: text }
  write('old/a.json', crd('as', oldSecret, { name: text, image: text, port: text }))
  write('old/b.json', crd('bs', oldSecret, {}))
  write('new/a.json', crd('as', { name: defaulted }, { name: defaulted, port: { type: 'integer' } }))
  write('new/b.json', crd('bs', { name: defaulted, key: text }, {}))
  const grouped = setpoint(['compat', 'old', 'new'])
  expect(grouped).toMatchObject({ status: 1, stderr: expect.stringMatching(/123 breaking changes.*--all/s) })
  expect(grouped.stdout.trimEnd().split('\n')).toEqual([
    'was removed, in 41 places:',
    '  as.a.io v1 spec.part0.secret.key, and 39 more that end alike',
    '  as.a.io v1 spec.image',
    'default changed from none to "", in 81 places:',
    '  as.a.io v1 spec.name',
    '  as.a.io v1 spec.part0.secret.name',
    '  as.a.io v1 spec.part1.secret.name',
    '  and 78 more in 2 CRDs',
    'as.a.io v1 spec.port: type changed from string to integer',
  ])
  expect(setpoint(['compat', 'old', 'new', '--all']).stdout.trimEnd().split('\n')).toHaveLength(123)
})
