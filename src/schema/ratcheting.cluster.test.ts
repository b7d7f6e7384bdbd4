import { expect, test } from 'vitest'
import { z } from 'zod'
import { testCluster } from '../testing/cluster.ts'
import { eventually } from '../testing/eventually.ts'
import { serverIsAtLeast } from '../testing/fixtures/server-version.ts'
import { stricterRules } from './compat/rules.ts'
import { crdOf } from './crd.ts'
import { kindOf } from './fixtures/kinds.ts'
import { listMap, withRule } from './index.ts'

const cluster = await testCluster()
const { client } = cluster
const namespace = await cluster.namespace()
const group = `ratcheting-${Date.now()}.example.com`
const fields = z.object({
  size: z.int(),
  notes: z.array(z.string()).optional(),
  extra: z.looseObject({}).optional(),
  values: z.looseObject({ known: z.string().optional() }).optional(),
  since: z.iso.datetime({ offset: true }).optional(),
  day: z.iso.date().optional(),
  owner: z.string().nullish(),
  anything: z.record(z.string(), z.unknown()).optional(),
  ports: listMap(z.array(z.looseObject({ name: z.string() })), 'name').optional(),
})
/** It breaks every rule below, and holds each sort of value that CEL compares in a way of its own. */
const stored = {
  size: 9,
  values: { known: 'a', free: { form: [1, null] } },
  since: '2020-01-01T00:00:00.5+02:00',
  day: '2020-01-01',
  // Before 1.34, the server's CEL finds an object that holds a null unequal to itself.
  owner: (await serverIsAtLeast('1.34')) ? null : 'someone',
  anything: { a: { b: 1 }, c: 'd' },
  ports: [{ name: 'http', more: 1 }],
}
const rule = (text) => ({ rule: text, message: 'breaks the rule' })
const rules = (text) => ({ rules: [rule(text)] })

test.each([
  ['Plain', fields, rules('self.spec.size <= 5')],
  ['Optional', fields.optional(), rules('!has(self.spec) || self.spec.size <= 5 // not "oldSelf"')],
  ['Erring', fields, rules('self.spec.size <= 5 || self.spec.notes[0] == "oldSelf"')],
  ['Transition', fields, rules('self.spec.size < oldSelf.spec.size')],
  ['Field', withRule(fields, rule('self.size < oldSelf.size')), {}],
])(
  'a new rule (%s) lets metadata and status change, and refuses edits of spec that break it',
  async (kind, spec, options) => {
    const [Before, After] = [kindOf(fields, { group, kind }), kindOf(spec, { group, kind, ...options })]
    await cluster.installCrds(Before)
    const key = { name: 'a', namespace }
    await client.create(Before, { metadata: { ...key, finalizers: ['example.com/hold'] }, spec: stored })
    await cluster.installCrds(After)
    const edit = (change) =>
      client.patch(After, key, { spec: change, metadata: { finalizers: null } }, { dryRun: true })
    await eventually(() => expect(edit({ size: 10 })).rejects.toThrow('breaks the rule'))
    await expect(edit({ extra: { unknown: 1 } })).rejects.toThrow('breaks the rule')
    await expect(edit({ day: null, notes: ['swapped'] })).rejects.toThrow('is invalid')
    await edit({ size: 5 })
    if (!['Transition', 'Field'].includes(kind))
      await expect(client.create(After, { metadata: { name: 'b', namespace }, spec: { size: 9 } })).rejects.toThrow(
        'breaks the rule',
      )

    await client.patch(After, key, { metadata: { labels: { a: 'b' }, annotations: { a: 'b' } } })
    await client.patch(After, key, { status: { observedGeneration: 1 } }, { subresource: 'status' })
    await client.delete(After, key)
    await client.patch(After, key, { metadata: { finalizers: null } })
    expect(await client.find(After, key)).toBeUndefined()
  },
)

test('a rule on the name holds for new objects only, even where CEL cannot see spec', async () => {
  const options = { group, kind: 'Named' }
  const Before = kindOf(z.unknown(), options)
  const After = kindOf(z.unknown(), { ...options, ...rules('self.metadata.name != "a"'), name: { pattern: /^[ab]$/ } })
  const create = (name, dryRun) => client.create(Before, { metadata: { name, namespace }, spec: {} }, { dryRun })
  await cluster.installCrds(Before)
  await eventually(() => create('c'))
  await cluster.installCrds(After)
  await eventually(() => expect(create('a', true)).rejects.toThrow('breaks the rule'))
  const { metadata } = await client.patch(After, { name: 'c', namespace }, { metadata: { labels: { a: 'b' } } })
  expect(metadata.labels).toEqual({ a: 'b' })
})

test('a transition rule in status judges only changes of its value', async () => {
  const Counted = kindOf(fields, {
    group,
    kind: 'Counted',
    status: z.object({ runs: withRule(z.int(), rule('self > oldSelf')) }),
  })
  await cluster.installCrds(Counted)
  const { metadata } = await client.create(Counted, {
    metadata: { name: 'a', namespace, finalizers: ['example.com/hold'] },
    spec: { size: 1 },
  })
  const count = (runs) => client.patch(Counted, metadata, { status: { runs } }, { subresource: 'status' })
  await count(2)
  await expect(count(1)).rejects.toThrow('breaks the rule')
  expect(
    (await client.patch(Counted, metadata, { metadata: { finalizers: null } })).metadata.finalizers,
  ).toBeUndefined()
})

test('compat does not take the guard for a change of the rule', () => {
  const rootOf = (text) => crdOf([kindOf(fields, rules(text))]).spec.versions[0].schema.openAPIV3Schema
  const unguarded = { ...rootOf('true'), 'x-kubernetes-validations': [rule('self.spec.size <= 5')] }
  expect(stricterRules(unguarded, rootOf('self.spec.size <= 5'))).toEqual([])
  expect(stricterRules(unguarded, rootOf('self.spec.size <= 4'))).toEqual([
    'has a new or changed rule: self.spec.size <= 4',
  ])
})
