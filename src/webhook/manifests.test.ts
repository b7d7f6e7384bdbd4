import { expect, test } from 'vitest'
import { Pod } from '../kinds/core.ts'
import { groupVersions } from './conversion/conversion.ts'
import { sites } from './fixtures/sites.ts'
import { defineConversion, defineMutator, defineValidator } from './index.ts'
import { webhookManifests, webhookPermissions } from './manifests.ts'

const { Alpha, Beta, Site, conversions } = sites('example.com')
const install = (...webhooks) => ({ operator: 'sites', namespace: 'sites-system', webhooks })
const validate = () => {}
const functions = { up: validate, down: validate }

test('an operator without webhooks gets nothing', () => {
  expect(webhookManifests(install())).toEqual([])
  expect(webhookPermissions(install())).toEqual({ cluster: [], own: [], reads: [] })
})

test("a webhook on someone else's kind fails open, and never sees the operator's or the system's namespaces", () => {
  const [{ failurePolicy, namespaceSelector }] = webhookManifests(install(defineMutator(Pod, { mutate: validate }))).at(
    -1,
  ).webhooks
  expect(failurePolicy).toBe('Ignore')
  expect(namespaceSelector.matchExpressions).toEqual([
    {
      key: 'kubernetes.io/metadata.name',
      operator: 'NotIn',
      values: ['sites-system', 'kube-node-lease', 'kube-system'],
    },
  ])
})

test('every permission is limited by name, and no call reaches an unready pod', () => {
  const all = install(defineValidator(Site, { validate }), defineMutator(Site, { mutate: validate }), ...conversions)
  const { cluster, own } = webhookPermissions(all)
  expect([...cluster, ...own].map(({ resourceNames }) => resourceNames)).toEqual([
    ['sites-mutating-webhook-configuration'],
    ['sites-validating-webhook-configuration'],
    ['sites.example.com'],
    ['sites-webhook-server-cert'],
  ])
  const services = webhookManifests(all).filter(({ kind }) => kind === 'Service')
  expect(services.map(({ metadata, spec }) => [metadata.name, spec.publishNotReadyAddresses])).toEqual([
    ['sites-webhook-service', undefined],
    ['sites-conversion-service', undefined],
  ])
})

test('the version at the upper end of the conversions is stored, whatever the order', () => {
  const [plan] = groupVersions([Alpha, Pod], conversions)
  expect(plan.versions.map(({ version }) => version)).toEqual(['v1', 'v1alpha1', 'v1beta1'])
})

test.each([
  ['nothing converts between them', () => groupVersions([Site], conversions.slice(0, 1))],
  ['circle back', () => groupVersions([], [...conversions, defineConversion(Site, Alpha, functions)])],
  [
    'two conversions lead up from v1alpha1',
    () => groupVersions([], [...conversions, defineConversion(Alpha, Site, functions)]),
  ],
  ['their versions must differ', () => defineConversion(Beta, Beta, functions)],
  ['same group', () => defineConversion(Beta, sites('other.com').Site, functions)],
  ['must come from defineKind', () => defineConversion(Pod, Site, functions)],
  [
    'Two validators are named "site"',
    () => webhookManifests(install(defineValidator(Site, { validate }), defineValidator(Beta, { validate }))),
  ],
  ['whole seconds', () => defineValidator(Site, { validate, timeout: '1m' })],
  ['namespaces must not be empty', () => defineValidator(Site, { validate, namespaces: [] })],
  ['lower-case letters', () => defineValidator(Site, { validate, name: 'No/Good' })],
  ['needs a mutate function', () => defineMutator(Site, {})],
])('refuses with "%s"', (message, action) => {
  expect(action).toThrow(message)
})
