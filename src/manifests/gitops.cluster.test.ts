/**
 * Other tools install the operator, and the operator writes its certificate into what they installed.
 * Argo CD and Flux cannot run here, so kubectl sends the requests that they send.
 */
import { once } from 'node:events'
import { get } from 'node:https'
import { expect, onTestFinished, test } from 'vitest'
import { put, succeed, tempFolder, unique } from '../cli/fixtures/command.ts'
import { untilAuthorized } from '../cluster/service-account.ts'
import { parseManifests } from '../documents/read.ts'
import { defineConversion, defineMutator, defineValidator } from '../index.ts'
import {
  CustomResourceDefinition,
  Deployment,
  MutatingWebhookConfiguration,
  Secret,
  ValidatingWebhookConfiguration,
} from '../kinds/index.ts'
import { resourceName } from '../resource/kind.ts'
import { eventually, testCluster } from '../testing/index.ts'
import { noteKind, notesOperator } from './fixtures/operator.ts'
import { installObjects } from './install.ts'
import { renderInstall, renderRelease } from './render.ts'

const cluster = await testCluster()
const { client, kubectl } = cluster
const helm = (...args) => succeed('helm', [...args, '--kubeconfig', cluster.kubeconfig])
const same = (object) => object

/** An operator with each type of webhook, and its install folder. Nothing answers on its Services. */
async function hooked(prefix) {
  const name = unique(prefix)
  const Note = noteKind(name)
  const webhooks = [
    defineValidator(Note, { failurePolicy: 'Ignore', timeoutSeconds: 1, validate() {} }),
    defineMutator(Note, { failurePolicy: 'Ignore', timeoutSeconds: 1, mutate() {} }),
    defineConversion(noteKind(name, { version: 'v1beta1' }), Note, { up: same, down: same }),
  ]
  const { operator } = notesOperator(name, { webhooks }, Note)
  const [home, namespace] = await Promise.all([cluster.namespace(), cluster.namespace()])
  const options = { namespace: home, watchNamespaces: [home, namespace] }
  const folder = tempFolder(Object.fromEntries((await renderInstall(operator, options, {})).files))
  put(folder, { 'all.yml': await renderRelease(operator, options) })
  const account = { name: `${name}-controller-manager`, namespace: home }
  const crd = { name: resourceName(Note) }
  const callers = [
    [ValidatingWebhookConfiguration, { name: `${name}-validating-webhook-configuration` }],
    [MutatingWebhookConfiguration, { name: `${name}-mutating-webhook-configuration` }],
    [CustomResourceDefinition, crd],
  ]
  let running
  onTestFinished(async () => {
    await running?.stop()
    // A CRD whose webhook is gone would hold up the garbage collector.
    await client.patch(CustomResourceDefinition, crd, { spec: { conversion: null } })
    for (const note of await client.list(Note, { namespace }))
      await client.patch(Note, note.metadata, { metadata: { finalizers: null } })
    for (const [kind, key] of callers) await client.delete(kind, key)
  })

  async function start(more = {}) {
    await untilAuthorized(client, installObjects(operator, options))
    const kubeconfig = await cluster.kubeconfigFor(account)
    const places = { namespaces: [namespace], operatorNamespace: home, webhookBindAddress: '127.0.0.1:0' }
    return (running = await operator.start({ kubeconfig, ...places, logLevel: 'silent', ...more }))
  }

  /** The certificate, and what each caller trusts, once all of them trust it. */
  const trust = () =>
    eventually(async () => {
      const { data } = await client.get(Secret, { name: `${name}-webhook-server-cert`, namespace: home })
      const stored = await Promise.all(callers.map(([kind, key]) => client.get(kind, key)))
      const bundles = stored.map((each) => (each.webhooks?.[0] ?? each.spec.conversion.webhook).clientConfig.caBundle)
      for (const bundle of bundles) expect(atob(bundle ?? '')).toContain(atob(data['ca.crt']))
      return { authority: data['ca.crt'], bundles, generations: stored.map(({ metadata }) => metadata.generation) }
    })
  return { name, Note, home, namespace, folder, account, all: `--filename=${folder}/all.yml`, start, trust }
}

const serverSide = (manager) => ['--server-side', '--force-conflicts', `--field-manager=${manager}`]

test("neither Argo CD's nor Flux's way of applying sees the caBundle as drift, or takes it away", async () => {
  const { all, start, trust } = await hooked('synced')
  await kubectl(['apply', all, '--field-manager=argocd-controller'])
  await start()
  const before = await trust()
  // Each takes over from the one before it, as when a team changes its tool.
  for (const way of [
    ['--field-manager=argocd-controller'],
    serverSide('argocd-controller'),
    serverSide('kustomize-controller'),
  ]) {
    await kubectl(['apply', all, ...way])
    // It fails if a dry run of the next sync would change anything, which is how Flux looks for drift.
    await kubectl(['diff', all, ...way])
    // The generations would show a caBundle that was removed and put back.
    expect(await trust()).toEqual(before)
  }
})

test("the operator restores the certificate and each caBundle that Argo CD's Replace=true erases", async () => {
  const { all, start, trust } = await hooked('replaced')
  await kubectl(['create', all])
  await start()
  const before = await trust()
  // kubectl reads each object and then writes it, and so can lose a race with the operator.
  await eventually(() => kubectl(['replace', all, '--field-manager=argocd-controller']))
  expect((await trust()).authority).not.toBe(before.authority)
})

test.for([
  { from: 'kubectl apply -k', install: ['--server-side=false'] },
  { from: 'kubectl apply --server-side', apply: ['--server-side'], install: ['--server-side=false'] },
  { from: 'kubectl apply -k, by force', upgrade: ['--force-conflicts'] },
])(
  'Helm takes over from $from, and keeps objects and certificates',
  async ({ apply = [], install = [], upgrade = [] }) => {
    const { name, Note, home, namespace, folder, account, start, trust } = await hooked('moved')
    await kubectl(['apply', '-k', folder, ...apply])
    await start()
    const before = await trust()
    const key = { name: 'first', namespace }
    const { uid } = (await eventually(() => client.apply(Note, { metadata: key, spec: { text: 'Hello' } }))).metadata
    const template = async () => (await client.get(Deployment, account)).spec.template
    const pods = await template()

    const release = [name, `${folder}/chart`, '--namespace', home]
    await helm('install', ...release, '--take-ownership', ...install)
    expect(await template()).toEqual(pods)
    await helm('upgrade', ...release, '--set=image.tag=next', ...upgrade)
    expect((await template()).spec.containers[0].image).toBe(`${name}:next`)
    expect(await trust()).toEqual(before)

    await helm('uninstall', name, '--namespace', home)
    expect((await client.get(Note, key)).metadata).toMatchObject({ uid })
    expect(
      (await client.get(CustomResourceDefinition, { name: resourceName(Note) })).metadata.deletionTimestamp,
    ).toBeUndefined()
  },
)

test("the secure ServiceMonitor reads no file, and its Secret's token may read metrics and nothing else", async () => {
  const { name, home, folder, start } = await hooked('scraped')
  const values = '--set=metrics.secure=true,serviceMonitor.enabled=true'
  const text = await helm('template', name, `${folder}/chart`, '--namespace', home, values)
  const objects = (await parseManifests(text, 'chart')).map(({ object }) => object)
  const items = objects.filter(({ kind }) => kind !== 'ServiceMonitor')
  await kubectl(['apply', '-f', '-'], JSON.stringify({ apiVersion: 'v1', kind: 'List', items }))
  const [endpoint] = objects.find(({ kind }) => kind === 'ServiceMonitor').spec.endpoints
  expect(JSON.stringify(endpoint)).not.toMatch(/File/)

  const { urls } = await start({ metricsSecure: true, metricsBindAddress: '127.0.0.1:0' })
  const { name: secret, key } = endpoint.authorization.credentials
  const token = await eventually(async () =>
    atob((await client.get(Secret, { name: secret, namespace: home })).data[key]),
  )
  async function scrape(headers) {
    const options = { headers, rejectUnauthorized: !endpoint.tlsConfig.insecureSkipVerify, agent: false }
    const [response] = await once(get(new URL(endpoint.path, urls.metrics), options), 'response')
    return response.resume().statusCode
  }
  await eventually(async () => expect(await scrape({ authorization: `Bearer ${token}` })).toBe(200))
  expect(await scrape({})).toBe(401)
  const as = `--as=system:serviceaccount:${home}:${secret}`
  await expect(kubectl(['get', 'secrets', '--namespace', home, as])).rejects.toThrow('Forbidden')
})

test('Argo CD and Flux are told not to prune what holds data, and may prune the rest', async () => {
  const text = await renderRelease(notesOperator('notes').operator, {})
  const marked = (await parseManifests(text, 'release'))
    .map(({ object }) => object)
    .filter(({ metadata }) => metadata.annotations)
  const annotations = {
    'argocd.argoproj.io/sync-options': 'Prune=false,Delete=false',
    'kustomize.toolkit.fluxcd.io/prune': 'disabled',
  }
  expect(marked).toMatchObject([
    { kind: 'CustomResourceDefinition', metadata: { annotations } },
    { kind: 'Namespace', metadata: { annotations } },
  ])
})
