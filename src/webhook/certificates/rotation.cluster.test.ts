import { X509Certificate } from 'node:crypto'
import { expect, test } from 'vitest'
import { z } from 'zod'
import { put, tempFolder } from '../../cli/fixtures/command.ts'
import { Secret } from '../../kinds/core.ts'
import { ValidatingWebhookConfiguration } from '../../kinds/extension.ts'
import { defineKind } from '../../resource/define-kind.ts'
import { eventually } from '../../testing/eventually.ts'
import { call } from '../fixtures/https.ts'
import { balance, BY_URL, certificateFiles, install, kubeconfigWith, unique } from '../fixtures/installation.ts'
import { certificatesIn } from './identity.ts'
import { defineValidator, deny } from '../index.ts'

const Key = defineKind({
  group: `${unique('rotation')}.test`,
  version: 'v1',
  kind: 'Key',
  spec: z.object({ ok: z.boolean() }),
})
const onlyOk = (options = {}) =>
  defineValidator(Key, { ...options, validate: ({ spec }) => (spec.ok ? undefined : deny('Not ok.')) })
const times = { warmUp: 1000, settle: 3000, grace: 3000 }

async function setUp(options = {}) {
  const site = await install([onlyOk(options)])
  const { admin, namespace, operator, home, validating } = site
  const servername = `${operator}-webhook-service.${home}.svc`
  const clientConfig = async () =>
    (await admin.get(ValidatingWebhookConfiguration, validating)).webhooks[0].clientConfig
  const bundle = async () => certificatesIn(atob((await clientConfig()).caBundle ?? ''))
  const attempt = (ok) =>
    admin.create(Key, { metadata: { name: 'a', namespace }, spec: { ok } }, { dryRun: true }).then(
      () => 'allowed',
      (error) => (error.message.includes('Not ok.') ? 'denied' : error.message),
    )
  const stored = async () => atob((await admin.get(Secret, site.secret)).data['tls.crt'])
  const serial = async ({ url }) => (await call(url)).serial
  return { ...site, servername, clientConfig, bundle, attempt, stored, serial }
}

// Under Ignore a failed call shows as a bad object let through, so one policy finds both kinds of fault.
test('fault 38: certificates rotate under load on two replicas, and no admission fails or is bypassed', async () => {
  const { admin, secret, servername, start, bundle, attempt, stored, serial } = await setUp({ failurePolicy: 'Ignore' })
  const replicas = await Promise.all([start({ times }), start({ times })])
  expect(replicas.flatMap(({ lines }) => lines).filter(({ msg }) => msg.startsWith('Issued'))).toHaveLength(1)

  const outcomes = []
  let loading = true
  const repeat = async (action) => {
    while (loading) outcomes.push(await action().catch((error) => error.message))
  }
  // The API server reuses connections, so each replica also faces new handshakes under the current caBundle.
  const handshake = async ({ url }) => (await call(url, { ca: await bundle(), servername }), 'denied')
  const load = [
    repeat(() => attempt(false)),
    repeat(() => attempt(false)),
    ...replicas.map((each) => repeat(() => handshake(each))),
  ]
  const rotated = async (from) => {
    const next = await eventually(async () => ((await stored()) === from ? null : stored()))
    const wanted = new X509Certificate(next).serialNumber
    await eventually(async () => (await Promise.all(replicas.map(serial))).every((each) => each === wanted))
    return next
  }
  try {
    const first = await stored()
    await admin.delete(Secret, secret)
    await rotated(first)

    const expiring = await certificateFiles(servername, {
      leaf: {
        notBefore: new Date(Date.now() - 110_000),
        notAfter: new Date(Date.now() + 61_000),
      },
    })
    await admin.patch(Secret, secret, { stringData: expiring })
    await rotated(expiring['tls.crt'])
    await eventually(async () => (await bundle()).length === 1)
  } finally {
    loading = false
    await Promise.all(load)
  }

  expect(new Set(outcomes)).toEqual(new Set(['denied']))
  for (const { registry } of replicas) expect(await registry.metrics()).toMatch(/result="denied"} [1-9]/)
})

test('fault 38: replicas are replaced under load, and no admission fails', async () => {
  const { start, attempt } = await setUp()
  const old = await start()
  const outcomes = new Set()
  let loading = true
  const load = [true, false].map(async (ok) => {
    while (loading) outcomes.add(`${ok} ${await attempt(ok)}`)
  })
  const fresh = await start()
  await old.stop()
  await eventually(async () => /result="denied"} [1-9]/.test(await fresh.registry.metrics())).finally(
    () => (loading = false),
  )
  await Promise.all(load)
  expect(outcomes).toEqual(new Set(['true allowed', 'false denied']))
})

test('keeps its certificate when the manifests are applied again, and repairs a wiped caBundle or a damaged Secret', async () => {
  const { admin, secret, validating, start, applyManifests, bundle, attempt, stored } = await setUp()
  await start({ times })
  const before = [await stored(), await bundle()]
  await applyManifests()
  expect([await stored(), await bundle()]).toEqual(before)

  await admin.patch(ValidatingWebhookConfiguration, validating, [
    { op: 'remove', path: '/webhooks/0/clientConfig/caBundle' },
  ])
  await expect.poll(bundle).toEqual(before[1])
  await admin.patch(Secret, secret, { stringData: { 'tls.crt': 'damaged' } })
  await expect.poll(stored).toContain('BEGIN CERTIFICATE')
  await expect.poll(() => attempt(false)).toBe('denied')
})

test('listens while the API server is unreachable, says why it is not ready, and recovers', async () => {
  const { admin, start, attempt } = await setUp()
  let backends = []
  const port = await balance('127.0.0.1', () => backends)
  const from = await kubeconfigWith(undefined, `https://127.0.0.1:${port}`)
  const replica = await start({ from, ready: false })
  await expect.poll(() => replica.problems()[0]).toMatch(/not in place yet: Cannot get secrets/)
  backends = [{ url: admin.server }]
  await expect.poll(replica.problems).toEqual([])
  expect(await attempt(false)).toBe('denied')
  expect(replica.lines.filter(({ level }) => level === 'warn')).toHaveLength(1)
})

test('serves mounted certificates, publishes their authority, and follows their renewal', async () => {
  const { admin, secret, servername, start, attempt, serial } = await setUp()
  const certPath = tempFolder()
  await expect(start({ certPath })).rejects.toThrow('The folder needs tls.crt and tls.key')
  const mount = async () => {
    const files = await certificateFiles(servername)
    put(certPath, files)
    return new X509Certificate(files['tls.crt']).serialNumber
  }
  await mount()
  const replica = await start({ certPath, times })
  expect(await attempt(false)).toBe('denied')
  const renewed = await mount()
  await expect.poll(() => serial(replica)).toBe(renewed)
  expect(await attempt(false)).toBe('denied')
  expect((await admin.get(Secret, secret)).data).toBeUndefined()
})

test('points back at the Service when it next starts in the cluster', async () => {
  const { start, clientConfig, validating, admin } = await setUp()
  const outside = await start(BY_URL)
  expect((await clientConfig()).url).toBe(`${outside.url}/validate/key`)
  await outside.stop()
  await start()
  expect(await clientConfig()).toMatchObject({ service: { path: '/validate/key', port: 443 } })
  expect((await admin.get(ValidatingWebhookConfiguration, validating)).metadata.annotations).toBeUndefined()
})

test('with only its CRD installed it is ready and warns, and with a URL it installs its own configuration', async () => {
  const { admin, validating, start, attempt } = await setUp()
  await admin.delete(ValidatingWebhookConfiguration, validating)
  const bare = { from: process.env.SETPOINT_TEST_KUBECONFIG, namespace: unique('absent') }
  const silent = await start(bare)
  expect(silent.lines.map(({ msg }) => msg)).toContainEqual(expect.stringContaining('is not installed'))
  await silent.stop()
  await start({ ...bare, ...BY_URL })
  expect(await attempt(false)).toBe('denied')
})

test.each(['http://localhost', 'localhost:9443', 'https://a:b@localhost', 'https://localhost/?a'])(
  'refuses the URL %s',
  async (url) => {
    await expect(onlyOk().serve({ url })).rejects.toThrow('give an https URL')
  },
)
