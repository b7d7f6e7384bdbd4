import { randomBytes } from 'node:crypto'
import { expect, test } from 'vitest'
import { parse } from 'yaml'
import {
  defineController,
  defineConversion,
  defineMutator,
  defineOperator,
  defineValidator,
  reading,
} from '../../index.ts'
import { ConfigMap, Node, Pod, Secret, ValidatingWebhookConfiguration } from '../../kinds/index.ts'
import { isLabelValue } from '../../resource/names.ts'
import { noteKind, notesOperator } from '../fixtures/operator.ts'
import { renderBundle } from './bundle.ts'

const Note = noteKind('notes')
const reconcile = () => {}
const validator = (kind, options) => defineValidator(kind, { validate() {}, ...options })
const notes = (options) => notesOperator('notes', options, Note).operator

async function render(operator, about) {
  const { files, warnings } = await renderBundle(operator, { version: '1.2.3', ...about })
  const objects = [...files.values()].map((text) => parse(text))
  const { metadata, spec } = objects.find(({ kind }) => kind === 'ClusterServiceVersion')
  const modes = spec.installModes.filter(({ supported }) => supported).map(({ type }) => type)
  return { objects, warnings, metadata, spec, modes, ...spec.install.spec }
}
const resourcesOf = (permissions = []) => permissions.flatMap(({ rules }) => rules).flatMap((rule) => rule.resources)

test('a namespaced operator installs in every mode, with no right outside its targets but its own Lease', async () => {
  const { modes, permissions, clusterPermissions, objects } = await render(notes())
  expect(modes).toEqual(['OwnNamespace', 'SingleNamespace', 'MultiNamespace', 'AllNamespaces'])
  expect(clusterPermissions).toBeUndefined()
  expect(resourcesOf(permissions)).toEqual(expect.arrayContaining(['notes', 'configmaps']))
  expect(resourcesOf(permissions)).not.toContain('leases')
  expect(resourcesOf(objects.filter(({ kind }) => kind === 'Role'))).toEqual(['leases'])
  expect(objects.filter(({ metadata }) => metadata?.namespace)).toEqual([])
})

test.each([
  [
    'a cluster-scoped kind',
    defineController(noteKind('notes', { scope: 'Cluster' }), { reconcile }),
    'clusterPermissions',
  ],
  ['named namespaces', defineController(Note, { namespaces: ['a'], reconcile }), 'permissions'],
])('a controller of %s installs only for all namespaces', async (_, controller, field) => {
  const bundle = await render(defineOperator({ name: 'notes', controllers: [controller] }))
  expect(bundle.modes).toEqual(['AllNamespaces'])
  expect(resourcesOf(bundle[field])).toContain('notes')
})

test('a CRD keeps its conversion, so that an upgrade never serves unconverted objects', async () => {
  const same = (note) => note
  const conversion = defineConversion(noteKind('notes', { version: 'v1beta1' }), Note, { up: same, down: same })
  const { modes, objects, spec } = await render(notes({ webhooks: [conversion] }))
  expect(modes).toEqual(['AllNamespaces'])
  expect(objects.find(({ kind }) => kind === 'CustomResourceDefinition').spec.conversion.strategy).toBe('Webhook')
  expect(spec.webhookdefinitions).toMatchObject([{ conversionCRDs: ['notes.notes.example.com'] }])
  expect(spec.customresourcedefinitions.owned.map(({ version }) => version).sort()).toEqual(['v1', 'v1beta1'])
})

test('a right in a named namespace becomes cluster-wide only on request', async () => {
  const controller = defineController(Note, { reads: [reading(Secret, { namespaces: ['vault'] })], reconcile })
  const operator = defineOperator({ name: 'notes', controllers: [controller] })
  await expect(render(operator)).rejects.toThrow(/uses secrets in vault.*clusterWideAccess/)
  expect(resourcesOf((await render(operator, { clusterWideAccess: true })).clusterPermissions)).toEqual(['secrets'])
})

test("OLM's Service selects only this operator's pods, and a selector that no Service copies is kept", async () => {
  const deployment = ({ spec }) => void (spec.selector = { matchLabels: { 'control-plane': 'controller-manager' } })
  const selector = async (webhooks) => (await render(notes({ deployment, webhooks }))).deployments[0].spec.selector
  expect((await selector([validator(Note)])).matchLabels['app.kubernetes.io/name']).toBe('notes')
  expect(await selector([])).toEqual({ matchLabels: { 'control-plane': 'controller-manager' } })
})

test('mutators keep their order, under names that are label values', async () => {
  const webhooks = ['z', 'm'.repeat(63), 'a'].map((name) => defineMutator(Note, { name, mutate() {} }))
  const names = (await render(notes({ webhooks }))).spec.webhookdefinitions.map(({ generateName }) => generateName)
  expect(names.toSorted()).toEqual(names)
  expect(names.filter(isLabelValue)).toHaveLength(3)
})

test("a kind's mutator and validator get different names, since OLM fails a bundle that repeats one", async () => {
  const webhooks = [defineMutator(Note, { mutate() {} }), validator(Note), validator(Note, { name: 'm00-note' })]
  const { spec } = await render(notes({ webhooks }))
  expect(new Set(spec.webhookdefinitions.map(({ generateName }) => generateName)).size).toBe(3)
})

test("a controller of another's kind in named namespaces gets it everywhere only on request", async () => {
  const controllers = [defineController(Secret, { namespaces: ['shop'], reconcile })]
  const operator = defineOperator({ name: 'notes', controllers })
  await expect(render(operator)).rejects.toThrow(/uses secrets in shop.*clusterWideAccess/)
  expect(resourcesOf((await render(operator, { clusterWideAccess: true })).permissions)).toContain('secrets')
})

test('own permissions on cluster-scoped kinds hold in every install mode, and no other is widened', async () => {
  const permissions = [
    { apiGroups: ['', 'apps'], resources: ['nodes/proxy', 'pods', 'deployments'], verbs: ['get'] },
    { apiGroups: ['rbac.authorization.k8s.io'], resources: ['clusterroles'], resourceNames: ['view'], verbs: ['bind'] },
  ]
  const bundle = await render(notes({ permissions }))
  expect(bundle.clusterPermissions[0].rules).toEqual([{ apiGroups: [''], resources: ['nodes/proxy'], verbs: ['get'] }])
  expect(bundle.permissions[0].rules).toEqual(expect.arrayContaining(permissions))
})

test('a sample that was saved from a cluster is published without what tools stamped on it', async () => {
  const written = { name: 'n', labels: { team: 'a' } }
  const metadata = {
    ...written,
    namespace: 'acme-prod',
    finalizers: ['notes.setpoint.dev/finalizer'],
    labels: { ...written.labels, 'kustomize.toolkit.fluxcd.io/namespace': 'acme-prod' },
    annotations: {
      'kubectl.kubernetes.io/last-applied-configuration': '{"spec":{"text":"private"}}',
      'argocd.argoproj.io/tracking-id': 'prod:notes.example.com/Note:acme-prod/n',
      'meta.helm.sh/release-namespace': 'acme-prod',
      'notes.setpoint.dev/handled': 'private',
      'setpoint.dev/paused': 'true',
    },
  }
  const note = { apiVersion: Note.apiVersion, kind: 'Note', spec: { text: 'public' } }
  const bundle = await render(notes(), { samples: [{ ...note, metadata }] })
  expect(JSON.parse(bundle.metadata.annotations['alm-examples'])).toEqual([{ ...note, metadata: written }])
})

test('an operator of webhooks alone gets a ServiceAccount, and may read the labels that it selects by', async () => {
  const rights = async (options) =>
    resourcesOf(
      (await render(defineOperator({ name: 'guard', webhooks: [validator(Pod, options)] }))).clusterPermissions,
    )
  expect(await rights()).toEqual(['selfsubjectreviews'])
  expect(await rights({ namespaceLabels: { team: 'a' } })).toEqual(['namespaces'])
})

test('secure metrics get their reviews, and a role for those who scrape them', async () => {
  const deployment = ({ spec }) => void spec.template.spec.containers[0].args.push('--metrics-secure')
  const { clusterPermissions, objects } = await render(notes({ deployment }))
  expect(resourcesOf(clusterPermissions)).toEqual(['tokenreviews', 'subjectaccessreviews'])
  expect(objects.find(({ kind }) => kind === 'ClusterRole').rules[0].nonResourceURLs).toEqual(['/metrics'])
})

test('only samples of its own kinds are published, and a kind with none is named', async () => {
  const note = { apiVersion: Note.apiVersion, kind: 'Note', metadata: { name: 'n' }, spec: { text: 'no: "1"\n' } }
  const secret = { apiVersion: 'v1', kind: 'Secret', metadata: { name: 's' }, stringData: { key: 'hidden' } }
  const samples = [secret, { ...note, metadata: { name: 'n', namespace: 'mine' } }]
  const { metadata, warnings } = await render(notes(), { samples })
  expect([JSON.parse(metadata.annotations['alm-examples']), warnings]).toEqual([[note], []])
  expect((await render(notes())).warnings).toEqual([expect.stringContaining('no sample of Note notes.example.com/v1')])
})

const withArg = (arg) => ({ deployment: ({ spec }) => void spec.template.spec.containers[0].args.push(arg) })
test.each([
  [{ webhooks: [validator(Note, { matchConditions: { a: 'true' } })] }, {}, 'OLM has no matchConditions'],
  [{ webhooks: [validator(ConfigMap, { failurePolicy: 'Fail' })] }, {}, 'no ConfigMap could be written there'],
  [{ webhooks: [validator(ValidatingWebhookConfiguration)] }, {}, 'OLM allows no webhook on'],
  [{ webhooks: [validator(noteKind('x', { group: 'operators.coreos.com' }))] }, {}, 'OLM allows no webhook on'],
  [withArg('--namespace=a'), {}, 'deployment() sets --namespace,'],
  [withArg('--namespace-selector=a=b'), {}, 'deployment() sets --namespace-selector,'],
  [{}, { version: `1.0.0-${'a'.repeat(60)}` }, 'Cannot name an OLM bundle'],
  [{}, { samples: [{ apiVersion: Note.apiVersion, kind: 'Note', spec: 'é'.repeat(2 ** 17) }] }, 'room for 240 KiB'],
  [{}, { description: randomBytes(2 ** 20).toString('base64') }, 'OLM takes up to 1024 KiB'],
])('refuses what OLM would run wrongly or not at all (%#)', async (options, about, message) => {
  await expect(render(notes(options), about)).rejects.toThrow(message)
})

test('a webhook on a cluster-scoped kind may fail closed, since no namespace was left out', async () => {
  const { spec } = await render(notes({ webhooks: [validator(Node, { failurePolicy: 'Fail' })] }))
  expect(spec.webhookdefinitions).toMatchObject([{ failurePolicy: 'Fail' }])
})
