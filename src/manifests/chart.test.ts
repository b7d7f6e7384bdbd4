import { expect, test } from 'vitest'
import { z } from 'zod'
import { succeed, tempFolder } from '../cli/fixtures/command.ts'
import { parseManifests } from '../documents/read.ts'
import { defineConversion, defineValidator, defineWatcher, watching } from '../index.ts'
import { Pod, Secret } from '../kinds/index.ts'
import { cloneJson } from '../resource/json.ts'
import { chartFiles } from './chart.ts'
import { crdsOf } from './crds.ts'
import { noteKind, notesOperator } from './fixtures/operator.ts'
import { installObjects, labelled } from './install.ts'
import { kept } from './kept.ts'

const TEXT = 'Use {{ .Values.x }}, {{- "y" -}} or {{{ `z` }}}.\n---\n{{/* $& */}} <no value>\n'
const Note = noteKind('notes', { spec: z.object({ text: z.string().default(TEXT).describe(TEXT) }) })
const Old = noteKind('notes', { version: 'v1beta1' })
const same = (object) => object
const { operator } = notesOperator(
  'notes',
  {
    watchers: [
      defineWatcher(Pod, { namespaces: ['no', '7', 'other'], watches: [watching(Secret, { namespaces: ['vault'] })] }),
    ],
    webhooks: [defineValidator(Pod, { validate() {} }), defineConversion(Old, Note, { up: same, down: same })],
    deployment({ metadata, spec }) {
      spec.replicas = 2
      spec.template.spec.containers[0].env = [
        { name: 'TEXT', value: TEXT },
        { name: 'PEER', value: `http://peer.${metadata.namespace}:80` },
      ]
    },
  },
  Note,
)
const image = 'localhost:5000/notes:1.10'
const chart = tempFolder(Object.fromEntries(await chartFiles(operator, { image }, { description: TEXT })))

async function render(namespace, ...settings) {
  const args = ['template', 'release', chart, '--namespace', namespace, ...settings.flatMap((each) => ['--set', each])]
  return (await parseManifests(await succeed('helm', args), 'chart')).map(({ object }) => object)
}

/** By kind and name, without the empty fields that values leave. */
function comparable(objects) {
  const isEmpty = (value) => value === '' || JSON.stringify(value) === '{}' || JSON.stringify(value) === '[]'
  const text = JSON.stringify(objects, (key, value) => (key === 'helm.sh/resource-policy' ? undefined : value))
  const cleaned = JSON.parse(text, (key, value) => (isEmpty(value) && !/^\d+$/.test(key) ? undefined : value))
  return Object.fromEntries(
    cleaned.map((each) => [`${each.kind} ${each.metadata.namespace}/${each.metadata.name}`, each]),
  )
}

test.each([
  ['ops', []],
  ['123', ['no', '7', 'team']],
])(
  "in namespace %j watching %j, it gives the plain install, with the author's text intact",
  async (namespace, watchNamespaces) => {
    const options = { image, namespace, watchNamespaces }
    const plain = [
      ...crdsOf(operator, options).map((crd) => kept(labelled('notes', crd))),
      ...installObjects(operator, options),
    ].filter(({ kind, metadata }) => kind !== 'Namespace' && !/metrics-(auth|reader)/.test(metadata.name))
    const rendered = await render(
      namespace,
      ...(watchNamespaces.length > 0 ? [`watchNamespaces={${watchNamespaces.join()}}`] : []),
    )
    expect(comparable(rendered)).toEqual(comparable(cloneJson(plain)))
  },
)

test('with a namespace selector, it gives the plain install, and refuses named namespaces beside it', async () => {
  const options = { image, namespace: 'ops', namespaceSelector: { managed: 'true' } }
  const isOwn = ({ kind, metadata }) =>
    !/^(Namespace|CustomResourceDefinition)$/.test(kind) && !/metrics-(auth|reader)/.test(metadata.name)
  const rendered = comparable((await render('ops', 'namespaceSelector.managed=true')).filter(isOwn))
  expect(rendered).toEqual(comparable(cloneJson(installObjects(operator, options).filter(isOwn))))
  for (const part of [
    '"--namespace-selector=managed=true"',
    '"matchLabels":{"managed":"true"}',
    '"resources":["namespaces"]',
  ])
    expect(JSON.stringify(rendered)).toContain(part)
  await expect(render('ops', 'namespaceSelector.a=b', 'watchNamespaces={c}')).rejects.toThrow('not both')
})

test.each([
  ['replicas=1', ['--max-old-space-size=192']],
  ['resources.limits.memory=1.5Gi', ['--max-old-space-size=1152']],
  ['resources.limits.memory=500M', ['--max-old-space-size=357']],
  ['resources.limits.memory=1073741824', ['--max-old-space-size=768']],
  ['resources.limits.memory=2e9', ['--max-old-space-size=1430']],
  ['resources.limits=null', []],
  ['resources=null', []],
  ['extraEnv[0].name=NODE_OPTIONS,extraEnv[0].value=--own', ['--own']],
])("with %s, Node's options are %j", async (setting, expected) => {
  const { spec } = (await render('ops', setting)).find(({ kind }) => kind === 'Deployment')
  const variables = spec.template.spec.containers[0].env.filter(({ name }) => name === 'NODE_OPTIONS')
  expect(variables.map(({ value }) => value)).toEqual(expected)
})

test("the plain install sizes the heap to the author's limit, and leaves the author's NODE_OPTIONS alone", () => {
  const envWith = (change) => {
    const deployment = ({ spec }) => void Object.assign(spec.template.spec.containers[0], change)
    const objects = installObjects(notesOperator('notes', { deployment }).operator, {})
    return objects.find(({ kind }) => kind === 'Deployment').spec.template.spec.containers[0].env
  }
  const env = [{ name: 'NODE_OPTIONS', value: '--max-old-space-size=768' }]
  expect(envWith({ resources: { limits: { memory: '1Gi' } } })).toEqual(env)
  expect(envWith({ env })).toEqual(env)
  expect(envWith({ resources: {} })).toBeUndefined()
})

test('its values reach the objects', async () => {
  const objects = await render(
    'ops',
    'image.repository=example.com/notes,image.tag=2,replicas=3,resources.limits.memory=1Gi,extraArgs={--shards=4}',
    'image.pullPolicy=Always,nodeSelector.disk=ssd',
    'metrics.secure=true,serviceMonitor.enabled=true,serviceMonitor.labels.release=prometheus,crds.install=false',
  )
  const find = (kind) => objects.find((object) => object.kind === kind)
  expect(find('Deployment').spec).toMatchObject({ replicas: 3, template: { spec: { nodeSelector: { disk: 'ssd' } } } })
  expect(find('Deployment').spec.template.spec.containers[0]).toMatchObject({
    image: 'example.com/notes:2',
    imagePullPolicy: 'Always',
    args: ['--leader-elect', '--metrics-secure', '--shards=4'],
    resources: { limits: { memory: '1Gi' }, requests: { memory: '128Mi' } },
  })
  expect(find('ServiceMonitor')).toMatchObject({
    metadata: { labels: { release: 'prometheus' } },
    spec: { endpoints: [{ port: 'metrics', scheme: 'https' }] },
  })
  expect(objects.map(({ metadata }) => metadata.name)).toContain('notes-metrics-auth-rolebinding')
  expect(find('CustomResourceDefinition')).toBeUndefined()
})
