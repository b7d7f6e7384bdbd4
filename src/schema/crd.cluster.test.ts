import { beforeAll, expect, test } from 'vitest'
import { z } from 'zod'
import { toYaml } from '../documents/write.ts'
import { CustomResourceDefinition } from '../kinds/index.ts'
import { testCluster } from '../testing/cluster.ts'
import { serverIsAtLeast } from '../testing/fixtures/server-version.ts'
import { crdOf } from './crd.ts'
import { kindOf } from './fixtures/kinds.ts'
import { immutable, listMap, withRule } from './index.ts'
import { validateSpec } from './validate.ts'

const cluster = await testCluster()
const { client } = cluster
const namespace = await cluster.namespace()
const group = 'crd.example.com'

const range = z.object({ min: z.int().default(1), max: z.int().default(3) })
const Site = kindOf(
  z
    .object({
      replicas: z.int().default(1).describe('How many to run.'),
      range: withRule(range, { rule: 'self.min <= self.max', message: 'min is above max' }).default({} as never),
      zone: immutable(z.string()).optional(),
      disk: z.object({ class: immutable(z.string().optional()), size: z.int().optional() }).optional(),
      users: listMap(z.array(z.object({ name: z.string(), id: immutable(z.int()).optional() })), 'name').optional(),
      source: z
        .discriminatedUnion('type', [
          z.object({ type: z.literal('git').default('git'), url: z.string() }),
          z.object({ type: z.literal('none') }),
        ])
        .optional(),
    })
    .prefault({}),
  {
    group,
    kind: 'Site',
    status: z.object({ url: z.string(), replicas: z.int(), id: immutable(z.string()) }),
    name: { maxLength: 10, pattern: /^[a-z][^.]*$/ },
    shortNames: ['crdsite'],
    columns: [{ name: 'Replicas', jsonPath: '.spec.replicas' }],
    scale: { specReplicas: '.spec.replicas', statusReplicas: '.status.replicas' },
    rules: [{ rule: 'self.metadata.name != "reserved"', message: 'the name is reserved' }],
  },
)
const Needy = kindOf(z.object({}), { group, kind: 'Needy', scope: 'Cluster' })

const apply = (name: string, spec?: object) => client.apply(Site, { metadata: { name, namespace }, spec })

beforeAll(() => cluster.installCrds(Site, Needy))

test("an object with no spec is stored with the defaults inside an object's default", async () => {
  const site = await apply('defaults')
  expect(site.spec).toEqual({ replicas: 1, range: { min: 1, max: 3 } })
  expect(site.status).toEqual({ observedGeneration: -1 })
  expect(validateSpec(Site, site)).toBeUndefined()
})

test('a kind in a protected group installs with its metadata, is selected by field, and words its own refusals', async () => {
  const metadata = { labels: { team: 'a' }, annotations: { 'api-approved.kubernetes.io': 'unapproved, a test' } }
  const size = withRule(z.int(), { rule: 'self < 5', messageExpression: "'%d is too many'.format([self])" })
  const Shard = kindOf(z.object({ size }), {
    ...metadata,
    group: 'crd.k8s.io',
    kind: 'Shard',
    selectableFields: ['.spec.size'],
    rules: [
      { rule: 'self.spec.size != 3', messageExpression: "self.metadata.name + ' is odd'", fieldPath: '.spec.size' },
      { rule: 'self.spec.size != 4' },
    ],
  })
  await cluster.installCrds(Shard)
  expect(await client.get(CustomResourceDefinition, { name: 'shards.crd.k8s.io' })).toMatchObject({ metadata })
  const make = (size: number) => client.create(Shard, { metadata: { name: `s${size}`, namespace }, spec: { size } })
  await Promise.all([make(1), make(2)])
  if (await serverIsAtLeast('1.31'))
    expect(await client.list(Shard, { namespace, fields: 'spec.size=2' })).toMatchObject([{ metadata: { name: 's2' } }])
  await expect(make(3)).rejects.toThrow('s3 is odd')
  await expect(make(4)).rejects.toThrow('failed rule: self.spec.size != 4')
  await expect(make(7)).rejects.toThrow('7 is too many')
})

test('a spec with no default is required', async () => {
  await expect(client.apply(Needy, { metadata: { name: 'a' } })).rejects.toThrow('spec: Required value')
})

test.each([
  ['a-very-long-name', {}, /metadata\.name: Too long/],
  ['1st', {}, /metadata\.name: Invalid value/],
  ['reserved', {}, /the name is reserved/],
  ['a', { range: { min: 5 } }, /spec\.range: .*min is above max/],
  ['a', { source: {} }, /spec\.source\.url: Required value: is required when type is "git"/],
  ['a', { source: { type: 'none', url: 'u' } }, /spec\.source\.url: Forbidden: may be set only when type is "git"/],
])('the refusal of %s with %j names the field', async (name, spec, message) => {
  await expect(apply(name, spec)).rejects.toThrow(message)
})

test('an immutable field cannot be changed, added or removed, even with its parent', async () => {
  const spec = { zone: 'a', disk: { class: 'b' }, users: [{ name: 'c', id: 1 }] }
  await apply('set', spec)
  await expect(apply('set', { ...spec, zone: 'b' })).rejects.toThrow(/spec\.zone: .*is immutable/)
  await expect(apply('set', { ...spec, zone: undefined })).rejects.toThrow(/spec\.zone: .*is immutable/)
  await expect(apply('set', { ...spec, disk: undefined })).rejects.toThrow(/spec\.disk\.class: .*is immutable/)
  await expect(apply('set', { ...spec, users: [{ name: 'c' }] })).rejects.toThrow(/spec\.users\[0\]\.id: .*immutable/)
  await apply('set', { ...spec, disk: { class: 'b', size: 2 }, users: [{ name: 'd', id: 2 }] })
  await apply('unset', {})
  await apply('unset', { disk: { size: 1 } })
  await expect(apply('unset', { zone: 'a' })).rejects.toThrow(/spec\.zone: .*is immutable/)
})

test('status is written piecemeal, and kubectl shows, waits, scales and explains', async () => {
  const { metadata } = await apply('shown')
  const ready = { type: 'Ready', status: 'True', reason: 'Up', message: '', lastTransitionTime: '2024-01-01T00:00:00Z' }
  const operatorStates = { mine: { lastEvaluation: '1', state: 'success', details: { a: { b: 1 } } } }
  const status = { id: 'x', observedGeneration: 1, conditions: [ready], operatorStates }
  expect((await client.patch(Site, metadata, { status }, { subresource: 'status' })).status).toEqual(status)
  const kubectl = (...args: string[]) => cluster.kubectl([...args, '--namespace', namespace])
  await kubectl('wait', `sites.${group}/shown`, '--for=condition=Ready')
  await kubectl('scale', `sites.${group}/shown`, '--replicas=4')
  expect(await kubectl('get', 'crdsite', 'shown')).toMatch(/^NAME +READY +REPLICAS +AGE\nshown +True +4 /)
  await expect.poll(() => kubectl('explain', 'sites.spec.replicas', `--api-version=${group}/v1`)).toContain('How many')
})

test('an object stored under an older CRD is reported by field, without its value', async () => {
  const [Old, New] = [z.string(), z.string().max(3)].map((word) => kindOf(z.object({ word }), { group, kind: 'Aged' }))
  await cluster.installCrds(Old)
  const object = await client.apply(Old, { metadata: { name: 'a', namespace }, spec: { word: 'hunter2' } })
  expect(validateSpec(New, object)).toBe('spec.word: Too big: expected string to have <=3 characters')
})

test('several versions are served, and a deprecated one is marked', async () => {
  const versions = [
    kindOf(z.object({}), { group, kind: 'Dual' }),
    kindOf(z.object({}), { group, kind: 'Dual', version: 'v1beta1', deprecated: 'Use v1.' }),
  ]
  await cluster.installCrds(crdOf(versions))
  const { spec, status } = await client.get(CustomResourceDefinition, { name: `duals.${group}` })
  expect(status.storedVersions).toEqual(['v1'])
  expect(spec.versions[1]).toMatchObject({ served: true, deprecated: true, deprecationWarning: 'Use v1.' })
})

test('fault 40: a CRD larger than the annotation limit installs', async () => {
  const fields = Array.from({ length: 300 }, (_, index) => [
    `f${index}`,
    z.int().optional().describe('word '.repeat(200)),
  ])
  const Large = kindOf(z.object(Object.fromEntries(fields)), { group, kind: 'Large' })
  const yaml = await toYaml([crdOf([Large])])
  await expect(cluster.kubectl(['apply', '--filename', '-'], yaml)).rejects.toThrow('262144')
  await cluster.installCrds(Large)
  await cluster.kubectl(['apply', '--server-side', '--filename', '-'], yaml)
  const object = await client.apply(Large, { metadata: { name: 'a', namespace }, spec: { f299: 1 } })
  expect(object.spec).toEqual({ f299: 1 })
})
