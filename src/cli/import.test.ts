import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { parseDocuments, readManifests } from '../documents/read.ts'
import { workspace } from '../schema/fixtures/workspace.ts'

const widget = readFileSync(new URL('../schema/fixtures/widget.yaml', import.meta.url), 'utf8')
const corpus = process.env.SETPOINT_CRD_CORPUS
const fromStdin = ['import', '-', '--out', 'kinds']

test('imported kinds can be owned, watched and reconciled, with exact types', () => {
  const { setpoint, write, read, typeErrors } = workspace()
  const result = setpoint(
    fromStdin,
    `${widget}---\n${widget.replaceAll('Widget', 'Object').replaceAll('widget', 'object')}`,
  )
  expect(result).toMatchObject({
    status: 0,
    stdout: 'kinds/object.ts: Object, ObjectV1beta1\nkinds/widget.ts: Widget, WidgetV1beta1\n',
  })
  expect(read('kinds/widget.ts')).toContain('   * How fast it turns.\n   * @defaultValue `1`\n   */\n  speed?: number')
  write(
    'use.ts',
    `import { defineController, type BodyOf, type ObjectOf } from 'setpoint'
    import { ConfigMap } from 'setpoint/kinds'
    import { Widget, WidgetV1beta1 } from './kinds/widget.ts'
    type Spec = BodyOf<typeof Widget>['spec']
    export const old: BodyOf<typeof WidgetV1beta1> = { anything: 1 }
    export const good: Spec = {
      size: '1Gi', limits: { cpu: 1 }, mode: "it's", notes: [null], empty: {}, config: [1],
      template: { apiVersion: 'v1', kind: 'Pod', spec: {} }, 'a-b': { first: '' }, a_b: { second: '' },
    }
    export const withNulls: BodyOf<typeof Widget> = {
      metadata: { name: 'a', creationTimestamp: null, labels: null, annotations: null },
      spec: { size: 1, speed: null, limits: { cpu: null }, notes: null, pod: { metadata: { creationTimestamp: null } } },
      status: null,
    }
    export const neverReadAsNull = ({ spec }: ObjectOf<typeof Widget>): number | undefined => spec.speed
    // @ts-expect-error
    export const requiredIsNull: Spec = { size: null }
    // @ts-expect-error
    export const misspeltMetadata: Spec = { size: 1, pod: { metadata: { nam: 'a' } } }
    // @ts-expect-error
    export const misspelt: Spec = { size: 1, sped: 1 }
    // @ts-expect-error
    export const missing: Spec = {}
    // @ts-expect-error
    export const outsideEnum: Spec = { size: 1, mode: 'slow' }
    // @ts-expect-error
    export const notEmpty: Spec = { size: 1, empty: { a: 1 } }
    export const owner = defineController(ConfigMap, {
      owns: [Widget],
      async reconcile(_, { apply }) {
        await apply(Widget, 'a', { spec: good })
        await apply(Widget, 'b', withNulls)
      },
    })
    export const widgets = defineController(Widget, {
      async reconcile(widget, { setStatus }) {
        await setStatus({ phase: String(widget.spec.size) })
      },
    })`,
  )
  expect(typeErrors()).toBe('')
})

test('input as people have it gives the same module as a clean file', async () => {
  const { setpoint, write, read } = workspace()
  const [{ value }] = await parseDocuments(widget, 'widget.yaml')
  const served = { ...value, metadata: { ...value.metadata, creationTimestamp: null }, status: { conditions: null } }
  const list = { apiVersion: 'v1', kind: 'List', items: [{ apiVersion: 'v1', kind: 'Namespace' }, served] }
  write(
    'from power shell.json',
    Buffer.from(`\uFEFF${JSON.stringify(list, null, 2).replaceAll('\n', '\r\n')}`, 'utf16le'),
  )
  setpoint(fromStdin, widget)
  setpoint(['import', 'from power shell.json', 'from power shell.json', '--out', 'other kinds'])
  expect(read('other kinds/widget.ts')).toBe(read('kinds/widget.ts'))
})

test.each([
  ['a v1beta1 CRD', widget.replace('k8s.io/v1', 'k8s.io/v1beta1'), /bad\.yaml:1: .*v1beta1/],
  ['a template', widget.replace('  scope', '  {{- if .Values.x }}\n  scope'), /bad\.yaml:7: .*unrendered template/],
  [
    'a quoted template',
    widget.replace('group: import', 'group: x{{ .Values.x }}'),
    /bad\.yaml:1: .*unrendered template/,
  ],
  [
    'a wrong schema',
    widget.replace('type: boolean', 'type: bool'),
    /bad\.yaml:1: .*spec\.versions\[1\]\.schema.*\.type/,
  ],
  ['a kind that is a path', widget.replace('kind: Widget', 'kind: ../Widget'), /bad\.yaml:1: .*spec\.names\.kind/],
  ['two different copies', widget.replace('default: 1', 'default: 2'), /bad\.yaml:1: .*also at good\.yaml:1/],
])('refuses %s, and writes nothing', (_, content, message) => {
  const { setpoint, write, list } = workspace()
  write('good.yaml', widget)
  write('bad.yaml', content)
  const { status, stderr } = setpoint(['import', 'good.yaml', 'bad.yaml', '--out', 'kinds'])
  expect([status, stderr]).toEqual([1, expect.stringMatching(message)])
  expect(stderr).not.toMatch(/^\s+at /m)
  expect(list('.')).not.toContain('kinds')
})

test("replaces only its own earlier output: not another group's kind, and not a person's file", () => {
  const { setpoint, write, read, list } = workspace()
  const other = widget.replaceAll('import.example', 'other.example')
  for (const input of [widget, other, `${other}---\n${widget}`]) expect(setpoint(fromStdin, input).status).toBe(0)
  expect(list('kinds')).toEqual(['widget.other.example.com.ts', 'widget.ts'])
  write('kinds/widget.ts', 'mine')
  expect(setpoint(fromStdin, widget).stderr).toContain('kinds/widget.ts exists and is not an import')
  expect(read('kinds/widget.ts')).toBe('mine')
})

test.skipIf(!corpus)('real CRDs compile, their samples type-check, and a misspelt field does not', async () => {
  const { setpoint, write, typeErrors } = workspace()
  const { status, stdout } = setpoint(['import', join(corpus, 'crds'), '--out', 'kinds'])
  expect(status).toBe(0)
  const samples = await readManifests([join(corpus, 'crd-samples')])
  expect(samples.length).toBeGreaterThan(0)
  for (const [index, { object }] of samples.entries()) {
    const { apiVersion: _, kind, ...body } = object
    const [, path] = new RegExp(`^(.*): ${kind}\\b`, 'm').exec(stdout)
    write(
      `sample-${index}.ts`,
      `import type { BodyOf } from 'setpoint'
      import type { ${kind} } from './${path}'
      export const sample: BodyOf<typeof ${kind}> = ${JSON.stringify(body)}
      // @ts-expect-error
      export const misspelt: BodyOf<typeof ${kind}> = ${JSON.stringify({ spec: { ...body.spec, misspelt: 1 } })}`,
    )
  }
  expect(typeErrors()).toBe('')
})
