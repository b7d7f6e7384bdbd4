import { describe, expect, onTestFinished, test } from 'vitest'
import { z } from 'zod'
import { ConfigMap, Secret } from '../../kinds/core.ts'
import { defineKind } from '../../resource/define-kind.ts'
import { eventually } from '../../testing/eventually.ts'
import { connect } from '../../client/connect.ts'
import { call } from '../fixtures/https.ts'
import { BY_URL, install, recordedLog, unique } from '../fixtures/installation.ts'
import { defineMutator, defineValidator, deny } from '../index.ts'

const Note = defineKind({
  group: `${unique('admission')}.test`,
  version: 'v1',
  kind: 'Note',
  spec: z.object({ text: z.string(), tags: z.array(z.string()).optional() }),
})
const note = (namespace, name, text) => ({ metadata: { name, namespace }, spec: { text } })
const noShouting = defineValidator(Note, {
  validate: ({ spec }) => (spec.text.endsWith('!') ? deny('No shouting.') : undefined),
})

describe.each([
  ['by Service', {}],
  ['by URL', BY_URL],
])('%s', (_, route) => {
  test('mutates, then validates, with the operation, user, old object, dry-run flag and warnings', async () => {
    const seen = []
    const { admin, namespace, start } = await install([
      defineMutator(Note, {
        mutate: (object) => ({
          ...object,
          metadata: { ...object.metadata, labels: { 'example.com/length': String(object.spec.text.length) } },
          spec: { ...object.spec, text: object.spec.text.trim() },
        }),
      }),
      defineValidator(Note, {
        operations: ['CREATE', 'UPDATE', 'DELETE'],
        validate({ spec }, { operation, user, old, dryRun, warn }) {
          seen.push([operation, user.username, old?.spec.text, spec.text, dryRun])
          if (spec.text === 'old') warn('Say "new".\nPlease.')
          if (operation === 'DELETE' && spec.text === 'keep') return deny('This one stays.')
        },
      }),
    ])
    const { registry } = await start(route)
    const { lines, log } = recordedLog()
    const client = await connect({ kubeconfig: process.env.SETPOINT_TEST_KUBECONFIG, log })

    const created = await client.create(Note, note(namespace, 'a', ' old '))
    await client.close()
    expect(created).toMatchObject({ metadata: { labels: { 'example.com/length': '5' } }, spec: { text: 'old' } })
    expect(JSON.stringify(lines)).toContain('Please.')
    await admin.patch(Note, created.metadata, { spec: { text: 'maybe' } }, { dryRun: true })
    await admin.patch(Note, created.metadata, { spec: { text: 'keep' } })
    await expect(admin.delete(Note, created.metadata)).rejects.toMatchObject({
      code: 403,
      message: expect.stringContaining('This one stays.'),
    })
    expect(seen).toEqual([
      ['CREATE', 'admin', undefined, 'old', false],
      ['UPDATE', 'admin', 'old', 'maybe', true],
      ['UPDATE', 'admin', 'old', 'keep', false],
      ['DELETE', 'admin', 'keep', 'keep', false],
    ])
    const metrics = await registry.metrics()
    expect(metrics).toContain('controller_runtime_webhook_requests_total{webhook="/validate/note",code="200"} 4')
    expect(metrics).toContain('setpoint_webhook_reviews_total{webhook="/validate/note",result="denied"} 1')
  })
})

test('a handler that throws, hangs or returns nonsense denies in time, even under Ignore, and leaks no Secret', async () => {
  let signal
  const { admin, namespace, start } = await install([
    defineValidator(Secret, {
      timeout: '4s',
      validate(secret, context) {
        const { name } = secret.metadata
        signal = context.signal
        if (name === 'throws') throw new Error(`cannot parse ${atob(secret.data.key)}`)
        if (name === 'logs') context.log.info({ value: secret.data.key }, atob(secret.data.key))
        return name === 'hangs' ? new Promise(() => {}) : name === 'false' ? false : undefined
      },
    }),
  ])
  const { lines } = await start()
  const create = (name) => admin.create(Secret, { metadata: { name, namespace }, stringData: { key: 'hunter22' } })

  await expect(create('throws')).rejects.toThrow('The validator "secret" failed: cannot parse (masked)')
  await expect(create('false')).rejects.toThrow('return nothing to allow, or deny(message)')
  await expect(create('hangs')).rejects.toThrow('did not finish within 3s')
  expect(signal.aborted).toBe(true)
  await create('logs')
  expect(JSON.stringify(lines)).not.toMatch(new RegExp(`hunter22|${btoa('hunter22')}`))
})

test('a mutator is spared wrong types, may fill in what is missing, and keeps large integers', async () => {
  const Box = defineKind({
    group: Note.group,
    version: 'v1',
    kind: 'Box',
    spec: z.object({ text: z.string(), size: z.string(), items: z.array(z.looseObject({})).optional() }),
  })
  const { admin, namespace, start } = await install([
    defineMutator(Box, {
      mutate({ spec }) {
        spec.size ??= spec.text.toUpperCase()
        spec.items?.reverse()
      },
    }),
  ])
  const { url } = await start()
  const create = (spec) => admin.create(Box, { metadata: { generateName: 'box-', namespace }, spec })

  expect((await create({ text: 'big' })).spec.size).toBe('BIG')
  await expect(create({ text: 5 })).rejects.toMatchObject({
    code: 422,
    message: expect.stringContaining('spec.text: must be of type string'),
  })
  await expect(create({})).rejects.toThrow('spec.text: Required value')
  await expect(create(undefined)).rejects.toThrow('spec: Required value')

  const object = `{"apiVersion":"${Box.apiVersion}","kind":"Box","metadata":{},"spec":{"text":"","size":"","items":[{"n":9007199254740993},{"m":9007199254740999}]}}`
  const body = `{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","request":{"uid":"1","operation":"CREATE","object":${object}}}`
  const { response } = JSON.parse((await call(`${url}/mutate/box`, { body })).body)
  expect(atob(response.patch)).toMatch(/900719925474099[39]/)
})

test('a handler reads the kinds that it declares, under the RBAC derived from that', async () => {
  const { admin, namespace, start } = await install([
    defineValidator(Note, {
      reads: [ConfigMap],
      async validate({ spec }, { get, list }) {
        if (spec.text === 'secret') await get(Secret, 'any')
        if (!(await get(ConfigMap, spec.text)))
          return deny(
            `Choose from ${(await list(ConfigMap, { namespace, labels: { a: 'b' } })).map((each) => each.metadata.name).join()}.`,
          )
      },
    }),
  ])
  await start()
  await admin.create(ConfigMap, { metadata: { name: 'known', namespace, labels: { a: 'b' } } })
  await admin.create(Note, note(namespace, 'a', 'known'))
  await expect(admin.create(Note, note(namespace, 'b', 'other'))).rejects.toThrow('Choose from known.')
  await expect(admin.create(Note, note(namespace, 'c', 'secret'))).rejects.toThrow('cannot read secrets until')
})

test("a handler can read while the operator's own write, which awaits it, holds the only request slot", async () => {
  const reading = defineValidator(Note, {
    reads: [ConfigMap],
    async validate(_, { get, list }) {
      await Promise.all([get(ConfigMap, 'any'), list(ConfigMap, { namespace })])
    },
  })
  const { namespace, start } = await install([reading])
  const client = await connect({ kubeconfig: process.env.SETPOINT_TEST_KUBECONFIG, maxConcurrentRequests: 1 })
  onTestFinished(() => client.close())
  await start({ client })
  expect((await client.create(Note, note(namespace, 'a', 'hi'))).spec.text).toBe('hi')
})

test('answers a malformed or oversized review with a 4xx, and keeps serving', async () => {
  const { admin, namespace, start } = await install([noShouting])
  const { url, registry } = await start()
  const review = (request) => JSON.stringify({ apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview', request })
  const object = { apiVersion: Note.apiVersion, kind: 'Note', metadata: {}, spec: { text: '' } }
  const huge = 'x'.repeat(8 * 2 ** 20 + 1)
  const cases = [
    [400, { body: '' }],
    [400, { body: '{"apiVersion":' }],
    [400, { body: 'null' }],
    [400, { body: review(undefined) }],
    [400, { body: review({ uid: 1 }) }],
    [400, { body: review({ uid: '1', operation: 'CONNECT', object }) }],
    [400, { body: review({ uid: '1', operation: 'UPDATE', object }) }],
    [400, { body: review({ uid: '1', operation: 'CREATE', object: { ...object, kind: 'Pod' } }) }],
    [400, { body: review({ uid: '1', operation: 'CREATE', object: { ...object, metadata: [] } }) }],
    [405, {}],
    [413, { body: huge }],
    [413, { body: huge, headers: { 'transfer-encoding': 'chunked' } }],
    [415, { body: '{}', headers: { 'content-type': 'text/plain' } }],
    [200, { body: review({ uid: '1', operation: 'CREATE', object }) }],
  ]
  const codes = []
  for (const [, options] of cases) codes.push((await call(`${url}/validate/note`, options)).code)
  expect(codes).toEqual(cases.map(([code]) => code))
  expect((await call(`${url}/validate/other`, { body: '{}' })).code).toBe(404)

  await expect(admin.create(Note, note(namespace, 'a', 'hi!'))).rejects.toThrow('No shouting.')
  expect(await registry.metrics()).toContain(
    'controller_runtime_webhook_requests_in_flight{webhook="/validate/note"} 0',
  )
})

test('while down, it blocks only changes to the content of its own kinds', async () => {
  const refuseAll = defineValidator(ConfigMap, { labels: { checked: 'yes' }, validate: () => deny('No.') })
  const { admin, namespace, start } = await install([noShouting, refuseAll])
  const replica = await start()
  const { metadata } = await admin.create(Note, note(namespace, 'a', 'hi'))
  const checked = { metadata: { name: 'a', namespace, labels: { checked: 'yes' } } }
  await expect(admin.create(ConfigMap, checked)).rejects.toThrow('No.')
  await admin.create(ConfigMap, { metadata: { name: 'unchecked', namespace } })
  await replica.stop()

  await admin.create(ConfigMap, checked)
  for (const change of [
    { spec: { text: 'hi!' } },
    { metadata: { labels: { a: 'b' } } },
    { metadata: { annotations: { a: 'b' } } },
  ])
    await expect(admin.patch(Note, metadata, change)).rejects.toThrow('failed calling webhook')
  await admin.patch(Note, metadata, { metadata: { finalizers: ['example.com/hold'] } })
  await admin.delete(Note, metadata)
  await admin.patch(Note, metadata, { metadata: { finalizers: null } })
  await eventually(async () => !(await admin.find(Note, metadata)))
})

test('restarts although its own strict webhook refuses every Secret', async () => {
  const strict = defineValidator(Secret, { failurePolicy: 'Fail', validate: () => deny('No Secrets.') })
  const { admin, namespace, secret, start } = await install([strict], { atHome: true })
  await admin.delete(Secret, secret)
  await start()
  await expect(admin.create(Secret, { metadata: { name: 'a', namespace } })).rejects.toThrow('No Secrets.')
})
