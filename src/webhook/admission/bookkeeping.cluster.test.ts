import { expect, test } from 'vitest'
import { Widget } from '../../controller/fixtures/widget.ts'
import { defineController, defineMutator, defineOperator, defineValidator, deny } from '../../index.ts'
import { ConfigMap, Secret } from '../../kinds/index.ts'
import { eventually, testOperator } from '../../testing/index.ts'
import { bookkeepingCheck } from './bookkeeping.ts'
import { exactStringify } from '../server/review.ts'

const strict = { operations: ['UPDATE'], matchConditions: {}, failurePolicy: 'Fail' }
const refuse = (kind, options) => defineValidator(kind, { ...strict, ...options, validate: () => deny('Frozen.') })
const untilRefused = (t, kind, name, message) =>
  eventually(() =>
    expect(t.patch(kind, name, { metadata: { labels: { probe: String(Math.random()) } } })).rejects.toThrow(message),
  )

test("webhooks that refuse or rewrite every update leave the operator's bookkeeping alone", async () => {
  const controller = defineController(Widget, {
    owns: [Secret],
    finalizer: 'example.com/widget',
    async reconcile(_, { ensure, setStatus }) {
      await ensure(Secret, 'key', () => ({}))
      await setStatus({ echo: 'seen' }, { ready: true })
    },
    finalize() {},
  })
  const rewrite = defineMutator(Widget, { ...strict, mutate: (widget) => ({ ...widget, spec: { size: 1 } }) })
  const webhooks = [refuse(Widget, { subresources: ['status'] }), refuse(Secret), rewrite]
  await using t = await testOperator(defineOperator({ name: 'widgets', controllers: [controller], webhooks }))
  await t.client.create(Secret, { metadata: { name: 'key' } })
  await untilRefused(t, Secret, 'key', 'Frozen.')

  await t.apply(Widget, 'w', {})
  expect(await t.ready(Widget, 'w')).toMatchObject({
    metadata: { finalizers: expect.arrayContaining(['example.com/widget']) },
    spec: { size: 0 },
  })
  expect(Object.keys((await t.get(Secret, 'key')).metadata.labels)).toContain('widgets.setpoint.dev/child')
  const forged = t.client.patch(Widget, { name: 'w' }, { status: { echo: 'forged' } }, { subresource: 'status' })
  await expect(forged).rejects.toThrow('Frozen.')
  await t.delete(Widget, 'w')
  await t.gone(Widget, 'w')
  expect(t.writes.filter(({ code }) => code === 403)).toEqual([])
})

test('others may remove a finalizer, even while the webhook is down, and change nothing along with it', async () => {
  await using t = await testOperator(defineOperator({ name: 'guard', webhooks: [refuse(ConfigMap)] }))
  const owner = await t.client.create(Secret, { metadata: { name: 'owner' } })
  const ownerReferences = [{ apiVersion: 'v1', kind: 'Secret', name: 'owner', uid: owner.metadata.uid }]
  const finalizers = ['example.com/a', 'example.com/b']
  await t.client.create(ConfigMap, { metadata: { name: 'c', finalizers, ownerReferences }, data: { a: 'b' } })
  const fewer = { finalizers: ['example.com/a'] }
  const edits = [
    { metadata: fewer, data: { a: 'c' } },
    { metadata: fewer, data: null },
    { metadata: fewer, immutable: true },
    { metadata: { ...fewer, annotations: { a: 'b' } } },
    { metadata: { ...fewer, ownerReferences: [{ ...ownerReferences[0], controller: true }] } },
    { metadata: { finalizers: ['example.com/other'] } },
    { metadata: { labels: { 'guard.setpoint.dev/child': 'applied' } } },
  ]

  await untilRefused(t, ConfigMap, 'c', 'Frozen.')
  for (const edit of edits) await expect(t.patch(ConfigMap, 'c', edit)).rejects.toThrow('Frozen.')
  await t.client.patch(ConfigMap, { name: 'c' }, { metadata: { ownerReferences: null } }, { dryRun: true })

  await t.stop()
  for (const edit of edits) await expect(t.patch(ConfigMap, 'c', edit)).rejects.toThrow('failed calling webhook')
  await t.patch(ConfigMap, 'c', { metadata: fewer })
  await t.delete(ConfigMap, 'c')
  await t.patch(ConfigMap, 'c', { metadata: { finalizers: null } })
  await t.gone(ConfigMap, 'c')
})

test.each([
  [true, '{"metadata":{"labels":{"op.setpoint.dev/a":"b"}},"n":9007199254740992}'],
  [false, '{"metadata":{},"n":9007199254740993}'],
  [false, '{"metadata":{"labels":{"other.op.setpoint.dev/a":"b"}},"n":9007199254740992}'],
  [false, '{"metadata":{"labels":{"op.setpoint.dev/a":"b"}},"n":1}'],
])("bookkeeping is %s of the operator's own write %s", async (expected, object) => {
  const text = `{"object":${object},"old":{"metadata":{"finalizers":["a"]},"n":9007199254740992}}`
  const client = { create: async () => ({ status: { userInfo: { username: 'me' } } }) }
  const request = { ...JSON.parse(text), operation: 'UPDATE', user: { username: 'me' } }
  expect(await bookkeepingCheck({ client, operator: 'op' })(request, { stringify: exactStringify(text) })).toBe(
    expected,
  )
})
