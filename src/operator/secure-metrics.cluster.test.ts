import { expect, onTestFinished, test } from 'vitest'
import { put, tempFolder } from '../cli/fixtures/command.ts'
import { call } from '../webhook/fixtures/https.ts'
import { issueIdentity } from '../webhook/certificates/identity.ts'
import { tokenFor } from '../cluster/service-account.ts'
import { defineOperator } from '../index.ts'
import { ClusterRole, ClusterRoleBinding } from '../kinds/access.ts'
import { ServiceAccount } from '../kinds/core.ts'
import { testCluster } from '../testing/cluster.ts'

async function setUp(options = {}) {
  const { client, kubeconfig, namespace: fresh, kubeconfigFor } = await testCluster()
  const namespace = await fresh()
  const token = async (name) =>
    tokenFor(client, (await client.apply(ServiceAccount, { metadata: { name, namespace } })).metadata)
  const metadata = { name: `${namespace}-reader` }
  await client.create(ClusterRole, { metadata, rules: [{ nonResourceURLs: ['/metrics'], verbs: ['get'] }] })
  await client.create(ClusterRoleBinding, {
    metadata,
    roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', ...metadata },
    subjects: [{ kind: 'ServiceAccount', name: 'reader', namespace }],
  })
  const operator = await defineOperator({ name: 'secure' }).start({
    kubeconfig: options.powerless ? await kubeconfigFor({ name: 'powerless', namespace }) : kubeconfig,
    metricsBindAddress: '127.0.0.1:0',
    metricsSecure: true,
    metricsCertPath: options.certPath,
    logLevel: 'silent',
  })
  onTestFinished(() => operator.stop())
  const scrape = (token, more = {}) =>
    call(`${operator.urls.metrics}/metrics`, { headers: token ? { authorization: `Bearer ${token}` } : {}, ...more })
  return { scrape, reader: await token('reader'), stranger: await token('stranger') }
}

test('serves metrics only to a caller who may get /metrics, and asks the API server once for many scrapes', async () => {
  const { scrape, reader, stranger } = await setUp()
  await expect.poll(async () => (await scrape(reader)).code).toBe(200)
  const refused = await Promise.all([undefined, 'not-a-token', stranger].map((token) => scrape(token)))
  expect(refused.map(({ code }) => code)).toEqual([401, 401, 403])
  expect(refused.map(({ body }) => body).join()).not.toContain('process_')

  const reviews = async () => (await scrape(reader)).body.match(/^rest_client_requests_total{.*POST.*/gm)
  const before = await reviews()
  expect(before).not.toBeNull()
  expect(await reviews()).toEqual(before)
})

test('lets nobody in when it may not review tokens', async () => {
  const { scrape, reader } = await setUp({ powerless: true })
  expect((await scrape(reader)).code).toBe(503)
})

test('serves a mounted certificate, and follows its renewal', async () => {
  const certPath = tempFolder()
  const mount = async () => {
    const { cert, key, authorities } = await issueIdentity('metrics', ['127.0.0.1'])
    put(certPath, { 'tls.crt': cert, 'tls.key': key })
    return { ca: authorities }
  }
  const first = await mount()
  const { scrape, reader } = await setUp({ certPath })
  await expect.poll(async () => (await scrape(reader, first)).code).toBe(200)
  const second = await mount()
  await expect.poll(async () => (await scrape(reader, second)).code).toBe(200)
})
